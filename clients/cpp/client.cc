#include "clients/cpp/client.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cpp/calls.h"

namespace pullback::client {

absl::StatusOr<Client> Client::Connect(const std::string& address, const ConnectOptions& options) {
  absl::StatusOr<std::shared_ptr<Connection>> connection = OpenConnection(address, options);
  if (!connection.ok()) return connection.status();
  Client client(*std::move(connection));
  // Unlike waiting for the channel, a call fails as soon as the connection is refused.
  absl::Status status = client.GetServerInfo({options.timeout, options.stop}).status();
  if (status.ok()) return client;
  if (ErrorDetails(status)) return status;
  std::string cause = absl::IsDeadlineExceeded(status)
                          ? absl::StrCat("no answer in ", options.timeout.count(), " ms")
                      : absl::IsUnimplemented(status) ? "another service is there"
                                                      : std::string(status.message());
  return absl::UnavailableError(absl::StrCat("cannot reach a Pullback server at ", address, ": ",
                                             WithAdvice(std::move(cause), options)));
}

absl::StatusOr<Client> Client::Connect(const std::string& address, std::chrono::milliseconds timeout) {
  return Connect(address, ConnectOptions{.timeout = timeout});
}

Client::Client(const std::shared_ptr<grpc::Channel>& channel)
    : connection_(std::make_shared<Connection>(channel)) {}

bool Client::WaitForServer(std::chrono::milliseconds timeout) const {
  return connection_->channel->WaitForConnected(std::chrono::system_clock::now() + timeout);
}

absl::StatusOr<std::vector<v1::Simulator>> Client::ListSimulators(const CallOptions& options) const {
  const auto response = CallUnary(*connection_, &Stub::ListSimulators, v1::ListSimulatorsRequest(), options);
  if (!response.ok()) return response.status();
  return ToVector(response->simulators());
}

absl::StatusOr<v1::Simulator> Client::DescribeSimulator(const std::string& name,
                                                        const CallOptions& options) const {
  v1::DescribeSimulatorRequest request;
  request.set_name(name);
  return DescribeSimulator(request, options);
}

absl::StatusOr<v1::Simulator> Client::DescribeSimulator(const v1::DescribeSimulatorRequest& request,
                                                        const CallOptions& options) const {
  const auto response = CallUnary(*connection_, &Stub::DescribeSimulator, request, options);
  if (!response.ok()) return response.status();
  return response->simulator();
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const CallOptions& options) const {
  return CallUnary(*connection_, &Stub::GetServerInfo, v1::GetServerInfoRequest(), options);
}

absl::StatusOr<v1::EstimateResponse> Client::Estimate(v1::Scene scene, v1::Selection selection) const {
  v1::EstimateRequest request;
  *request.mutable_scene() = std::move(scene);
  *request.mutable_selection() = std::move(selection);
  return Estimate(std::move(request));
}

absl::StatusOr<v1::EstimateResponse> Client::Estimate(v1::EstimateRequest request,
                                                      const CallOptions& options) const {
  return CallChunked(*connection_, &Stub::Estimate, std::move(request), options);
}

absl::StatusOr<Session> Client::CreateSession(v1::Scene scene, const CallOptions& options) const {
  v1::CreateSessionRequest request;
  *request.mutable_scene() = std::move(scene);
  const auto response = CallChunked(*connection_, &Stub::CreateSession, std::move(request), options);
  if (!response.ok()) return response.status();
  return Session(connection_, response->session().id());
}

absl::StatusOr<Session> Client::ImportSession(std::string_view snapshot, const CallOptions& options) const {
  Context context(*connection_, options);
  v1::ImportSessionResponse response;
  const auto stream = connection_->stub.ImportSession(&context, &response);
  v1::ImportSessionRequest request;
  do {
    request.set_chunk(std::string(snapshot.substr(0, kMaxChunkBytes)));
    snapshot.remove_prefix(request.chunk().size());
  } while (stream->Write(request) && !snapshot.empty());
  stream->WritesDone();
  if (const grpc::Status status = stream->Finish(); !status.ok()) return FromGrpc(status);
  return Session(connection_, response.session().id());
}

absl::StatusOr<Session> Client::AttachSession(const std::string& id, const CallOptions& options) const {
  if (absl::Status status = GetSession(*connection_, id, {}, options).status(); !status.ok()) return status;
  return Session(connection_, id);
}

absl::StatusOr<std::vector<v1::Session>> Client::ListSessions(const CallOptions& options) const {
  const auto response = CallUnary(*connection_, &Stub::ListSessions, v1::ListSessionsRequest(), options);
  if (!response.ok()) return response.status();
  return ToVector(response->sessions());
}

absl::StatusOr<EvaluateResult> Client::Evaluate(v1::EvaluateRequest request,
                                                const CallOptions& options) const {
  const auto response = CallChunked(*connection_, &Stub::Evaluate, std::move(request), options);
  if (!response.ok()) return response.status();
  EvaluateResult result{.member_statuses = ToVector(response->member_statuses()),
                        .report = response->report()};
  if (response->has_loss()) result.loss = response->loss();
  absl::Status status = Unpack(response->outputs(), result.outputs);
  status.Update(Unpack(response->gradients(), result.gradients));
  status.Update(UnpackNorms(*response, result.adjoint_norms));
  if (!status.ok()) return status;
  return result;
}

absl::StatusOr<JacobianResult> Client::Jacobian(v1::JacobianRequest request,
                                                const CallOptions& options) const {
  return CallJacobian(*connection_, std::move(request), options);
}

absl::StatusOr<Progress> Client::Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress,
                                          const std::stop_token& stop) const {
  return Optimize(std::move(request), on_progress, CallOptions{.stop = stop});
}

absl::StatusOr<Progress> Client::Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress,
                                          const CallOptions& options) const {
  return CallOptimize(*connection_, std::move(request), on_progress, options);
}

absl::StatusOr<v1::CheckGradientResponse> Client::CheckGradient(v1::CheckGradientRequest request,
                                                                const CallOptions& options) const {
  return CallChunked(*connection_, &Stub::CheckGradient, std::move(request), options);
}

absl::StatusOr<Sweep> Client::Sweep(v1::SweepOpen open, const CallOptions& options) const {
  return client::Sweep::Open(connection_, std::move(open), options);
}

std::optional<v1::Status> ErrorDetails(const absl::Status& status) {
  const auto payload = status.GetPayload(kDetailsPayload);
  v1::Status details;
  if (!payload || !details.ParseFromString(std::string(*payload))) return std::nullopt;
  return details;
}

}  // namespace pullback::client
