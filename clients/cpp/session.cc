#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cpp/calls.h"
#include "clients/cpp/client.h"

namespace pullback::client {
namespace {

// A destructor must not hang on a server that has gone silent.
constexpr std::chrono::seconds kCloseTimeout{5};

void ReadSummary(const v1::RolloutSummary& summary, RolloutResult& result) {
  result.tape_id = summary.tape_id();
  result.state_version = summary.state_version();
  result.member_statuses = ToVector(summary.member_statuses());
  result.report = summary.report();
}

// Puts the frames of a rollout's responses in their places in whole outputs.
class RolloutAssembler {
 public:
  absl::Status Add(const v1::RolloutResponse& response) {
    absl::Status status = response.has_header() ? AddHeader(response.header()) : absl::OkStatus();
    for (const v1::Frame& frame : response.frames()) {
      if (status.ok()) status = AddFrame(frame);
    }
    if (status.ok() && response.has_summary()) status = AddSummary(response.summary());
    return status;
  }

  absl::StatusOr<RolloutResult> Finish() && {
    if (!has_summary_ || frames_received_ != result_.steps.size()) return BadResponse("it ends early");
    for (const auto& [name, whole] : result_.outputs) {
      if (values_received_[name] != whole.values.size())
        return BadResponse(name + " does not fit its header");
    }
    return std::move(result_);
  }

 private:
  absl::Status AddHeader(const v1::RolloutHeader& header) {
    if (header.frames() < 0) return BadResponse("its frame count is negative");
    members_ = static_cast<size_t>(std::max<int64_t>(header.members(), 1));
    result_.steps.resize(header.frames());
    for (const auto& [name, layout] : header.outputs()) {
      int64_t count = 1;
      for (const int64_t size : layout.shape()) {
        if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
          return BadResponse(name + " has an impossible shape");
        }
      }
      result_.outputs[name] = {
          {layout.shape().begin(), layout.shape().end()}, std::vector<double>(count), layout.dtype()};
    }
    return absl::OkStatus();
  }

  absl::Status AddFrame(const v1::Frame& frame) {
    const size_t frames = result_.steps.size();
    const auto index = static_cast<size_t>(frame.index());
    if (index >= frames) return BadResponse("a frame's index is out of range");
    result_.steps[index] = frame.step();
    ++frames_received_;
    return Place(frame.outputs(), index, frames);
  }

  absl::Status AddSummary(const v1::RolloutSummary& summary) {
    has_summary_ = true;
    ReadSummary(summary, result_);
    // An output with no frame axis lies in memory like one with a single frame.
    return Place(summary.outputs(), 0, 1);
  }

  absl::Status Place(const Tensors& tensors, size_t index, size_t frames) {
    Arrays parts;
    if (absl::Status status = Unpack(tensors, parts); !status.ok()) return status;
    for (const auto& [name, part] : parts) {
      const auto whole = result_.outputs.find(name);
      if (whole == result_.outputs.end() || part.values.size() * frames != whole->second.values.size()) {
        return BadResponse(name + " does not fit its header");
      }
      const size_t member_size = part.values.size() / members_;
      for (size_t member = 0; member < members_; ++member) {
        std::copy_n(part.values.data() + member * member_size, member_size,
                    whole->second.values.data() + (member * frames + index) * member_size);
      }
      values_received_[name] += part.values.size();
    }
    return absl::OkStatus();
  }

  RolloutResult result_;
  std::map<std::string, size_t> values_received_;
  size_t members_ = 1;
  size_t frames_received_ = 0;
  bool has_summary_ = false;
};

}  // namespace

Session::Session(std::shared_ptr<Connection> connection, std::string id)
    : connection_(std::move(connection)), id_(std::move(id)) {}

// `other` keeps its connection, and so fails as a closed session does.
Session::Session(Session&& other) noexcept : Session(other.connection_, std::exchange(other.id_, {})) {}

Session& Session::operator=(Session&& other) noexcept {
  Session taken(std::move(other));
  std::swap(connection_, taken.connection_);
  std::swap(id_, taken.id_);
  return *this;
}

Session::~Session() { Close().IgnoreError(); }

absl::Status Session::Close() {
  if (id_.empty()) return absl::OkStatus();
  v1::DeleteSessionRequest request;
  request.set_session_id(std::exchange(id_, {}));
  return CallUnary(*connection_, &Stub::DeleteSession, request, {.timeout = kCloseTimeout}).status();
}

std::string Session::Release() { return std::exchange(id_, {}); }

absl::StatusOr<std::string> Session::Export(const CallOptions& options) const {
  v1::ExportSessionRequest request;
  request.set_session_id(id_);
  Context context(*connection_, options);
  const auto stream = connection_->stub.ExportSession(&context, request);
  std::string snapshot;
  for (v1::ExportSessionResponse response; stream->Read(&response);) snapshot += response.chunk();
  if (const grpc::Status status = stream->Finish(); !status.ok()) return FromGrpc(status);
  return snapshot;
}

absl::StatusOr<v1::Session> Session::Describe(const CallOptions& options) const {
  const auto response = GetSession(*connection_, id_, {}, options);
  if (!response.ok()) return response.status();
  return response->session();
}

absl::StatusOr<Arrays> Session::ReadInputs(const std::vector<std::string>& names,
                                           const CallOptions& options) const {
  v1::GetSessionRequest request;
  request.mutable_inputs()->Add(names.begin(), names.end());
  const auto response = GetSession(*connection_, id_, std::move(request), options);
  if (!response.ok()) return response.status();
  return FromTensors(response->inputs());
}

absl::StatusOr<v1::SceneChanges> Session::CurrentState(const CallOptions& options) const {
  v1::GetSessionRequest request;
  request.set_current_state(true);
  auto response = GetSession(*connection_, id_, std::move(request), options);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_current_state());
}

absl::StatusOr<v1::Session> Session::Update(v1::UpdateSessionRequest request, const CallOptions& options) {
  request.set_session_id(id_);
  const auto response = CallChunked(*connection_, &Stub::UpdateSession, std::move(request), options);
  if (!response.ok()) return response.status();
  return response->session();
}

absl::StatusOr<v1::EstimateResponse> Session::Estimate(v1::EstimateRequest request,
                                                       const CallOptions& options) const {
  request.set_session_id(id_);
  return CallChunked(*connection_, &Stub::Estimate, std::move(request), options);
}

absl::StatusOr<RolloutResult> Session::Rollout(v1::RolloutRequest request, const CallOptions& options) {
  request.set_session_id(id_);
  RolloutAssembler assembler;
  absl::Status status =
      CallStreamed(*connection_, &Stub::Rollout, std::move(request), options,
                   [&](const v1::RolloutResponse& response) { return assembler.Add(response); });
  if (!status.ok()) return status;
  return std::move(assembler).Finish();
}

absl::StatusOr<RolloutResult> Session::Frames(v1::RolloutRequest request, const FrameCallback& on_frame,
                                              const CallOptions& options) {
  request.set_session_id(id_);
  RolloutResult result;
  bool has_summary = false;
  const auto receive = [&](const v1::RolloutResponse& response) {
    result.tape_id = response.summary().tape_id();
    for (const v1::Frame& message : response.frames()) {
      Frame frame{.index = message.index(), .step = message.step()};
      if (absl::Status status = Unpack(message.outputs(), frame.outputs); !status.ok()) return status;
      result.steps.push_back(frame.step);
      if (on_frame && !on_frame(frame))
        return absl::CancelledError("the frame callback cancelled the rollout");
    }
    if (!response.has_summary()) return absl::OkStatus();
    has_summary = true;
    ReadSummary(response.summary(), result);
    return Unpack(response.summary().outputs(), result.outputs);
  };
  absl::Status status = CallStreamed(*connection_, &Stub::Rollout, std::move(request), options, receive);
  // The last frames come with the tape's id, which the caller will never learn.
  if (!status.ok() && !result.tape_id.empty()) DeleteTape(result.tape_id).IgnoreError();
  if (!status.ok()) return status;
  if (!has_summary) return BadResponse("it ends early");
  return result;
}

absl::StatusOr<VjpResult> Session::Vjp(const std::string& tape_id, const Arrays& cotangents,
                                       const std::vector<std::string>& wrt, bool by_member) const {
  v1::VjpRequest request;
  request.set_tape_id(tape_id);
  *request.mutable_cotangents() = ToTensors(cotangents);
  request.mutable_wrt()->Add(wrt.begin(), wrt.end());
  request.set_by_member(by_member);
  return Vjp(std::move(request));
}

absl::StatusOr<VjpResult> Session::Vjp(v1::VjpRequest request, const CallOptions& options) const {
  request.set_session_id(id_);
  const auto response = CallChunked(*connection_, &Stub::Vjp, std::move(request), options);
  if (!response.ok()) return response.status();
  VjpResult result{.member_statuses = ToVector(response->member_statuses())};
  absl::Status status = Unpack(response->gradients(), result.gradients);
  status.Update(UnpackNorms(*response, result.adjoint_norms));
  if (!status.ok()) return status;
  return result;
}

absl::StatusOr<Drive> Session::Drive(v1::StepOpen open, const CallOptions& options) {
  open.set_session_id(id_);
  v1::StepRequest request;
  *request.mutable_open() = std::move(open);
  client::Drive drive(connection_, options);
  if (absl::Status status = drive.Exchange(std::move(request)).status(); !status.ok()) return status;
  return drive;
}

absl::StatusOr<JvpResult> Session::Jvp(const std::string& tape_id, const Arrays& tangents) const {
  v1::JvpRequest request;
  request.set_tape_id(tape_id);
  *request.mutable_tangents() = ToTensors(tangents);
  return Jvp(std::move(request));
}

absl::StatusOr<JvpResult> Session::Jvp(v1::JvpRequest request, const CallOptions& options) const {
  request.set_session_id(id_);
  const auto response = CallChunked(*connection_, &Stub::Jvp, std::move(request), options);
  if (!response.ok()) return response.status();
  JvpResult result{.member_statuses = ToVector(response->member_statuses())};
  if (absl::Status status = Unpack(response->tangents(), result.tangents); !status.ok()) return status;
  return result;
}

absl::StatusOr<JacobianResult> Session::Jacobian(v1::JacobianRequest request,
                                                 const CallOptions& options) const {
  request.set_session_id(id_);
  return CallJacobian(*connection_, std::move(request), options);
}

absl::StatusOr<Progress> Session::Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress,
                                           const CallOptions& options) const {
  request.set_session_id(id_);
  return CallOptimize(*connection_, std::move(request), on_progress, options);
}

absl::StatusOr<v1::CheckGradientResponse> Session::CheckGradient(v1::CheckGradientRequest request,
                                                                 const CallOptions& options) const {
  request.set_session_id(id_);
  return CallChunked(*connection_, &Stub::CheckGradient, std::move(request), options);
}

absl::Status Session::DeleteTape(const std::string& tape_id, const CallOptions& options) {
  v1::DeleteTapeRequest request;
  request.set_session_id(id_);
  request.set_tape_id(tape_id);
  return CallUnary(*connection_, &Stub::DeleteTape, request, options).status();
}

}  // namespace pullback::client
