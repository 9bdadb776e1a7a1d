#include "clients/cpp/drive.h"

#include <utility>

#include "clients/cpp/connection.h"
#include "proto/attachment.h"

namespace pullback::client {

class Drive::Stream {
 public:
  Stream(std::shared_ptr<Connection> connection, const CallOptions& options)
      : connection_(std::move(connection)),
        context_(*connection_, options),
        stream_(connection_->stub.Step(&context_)) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  ~Stream() {
    if (stream_ == nullptr) return;
    context_.TryCancel();
    Finish().IgnoreError();
  }

  absl::StatusOr<v1::StepResponse> Exchange(v1::StepRequest request) {
    if (stream_ == nullptr) return absl::FailedPreconditionError("the Step call has ended");
    v1::StepResponse response;
    absl::StatusOr<bool> received = false;
    if (WriteMessage(*stream_, std::move(request))) received = ReadMessage(*stream_, response);
    if (received.value_or(false)) return response;
    // An attachment that is cut short is only the symptom of a call that failed.
    if (absl::Status status = Finish(); !status.ok()) return status;
    return BadResponse(received.ok() ? "it ends early" : received.status().message());
  }

  absl::Status Finish() {
    stream_->WritesDone();
    for (v1::StepResponse unwanted; stream_->Read(&unwanted);) continue;
    return FromGrpc(std::exchange(stream_, nullptr)->Finish());
  }

 private:
  std::shared_ptr<Connection> connection_;
  Context context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
};

Drive::Drive(std::shared_ptr<Connection> connection, const CallOptions& options)
    : stream_(std::make_unique<Stream>(std::move(connection), options)) {}
Drive::Drive(Drive&& other) noexcept = default;
Drive& Drive::operator=(Drive&& other) noexcept = default;
Drive::~Drive() = default;

absl::StatusOr<Arrays> Drive::Exchange(v1::StepRequest request) {
  const bool opens = request.has_open();
  const bool brings_frame = opens || request.has_forward();
  const bool is_last = request.has_back() && step_ == 0;
  const absl::StatusOr<v1::StepResponse> response = stream_->Exchange(std::move(request));
  if (!response.ok()) return response.status();
  step_ = response->step();
  if (opens) steps_ = response->steps();
  if (response->has_summary()) summary_ = response->summary();
  member_statuses_ = ToVector(response->member_statuses());
  Arrays frameless;
  Arrays gradients;
  absl::Status status = brings_frame ? Unpack(response->outputs(), frame_) : absl::OkStatus();
  status.Update(Unpack(response->summary().outputs(), frameless));
  status.Update(Unpack(response->gradients(), gradients));
  if (is_last) status.Update(stream_->Finish());
  if (!status.ok()) return status;
  frame_.merge(frameless);
  return gradients;
}

absl::StatusOr<Arrays> Drive::Step(const Arrays& inputs) {
  v1::StepRequest request;
  *request.mutable_forward()->mutable_inputs() = ToTensors(inputs);
  if (absl::Status status = Exchange(std::move(request)).status(); !status.ok()) return status;
  return frame_;
}

absl::Status Drive::Stop() {
  if (summary_) return absl::OkStatus();
  v1::StepRequest request;
  request.mutable_stop();
  return Exchange(std::move(request)).status();
}

absl::StatusOr<Arrays> Drive::Back(const Arrays& cotangents) {
  v1::StepRequest request;
  *request.mutable_back()->mutable_cotangents() = ToTensors(cotangents);
  return Exchange(std::move(request));
}

}  // namespace pullback::client
