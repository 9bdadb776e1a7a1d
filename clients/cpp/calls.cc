#include "clients/cpp/calls.h"

namespace pullback::client {
namespace {

absl::Status Advance(const v1::Progress& message, Progress& progress) {
  progress.iteration = message.iteration();
  progress.loss = message.loss();
  progress.gradient_norm = message.gradient_norm();
  progress.best_iteration = message.best_iteration();
  progress.best_loss = message.best_loss();
  progress.stop_reason = message.stop_reason();
  progress.report = message.report();
  if (progress.best_iteration == progress.iteration) progress.best_report = progress.report;
  if (message.best_inputs().empty() && message.best_batch().empty()) return absl::OkStatus();
  absl::Status status = Unpack(message.best_inputs(), progress.best_inputs);
  status.Update(Unpack(message.best_batch(), progress.best_batch));
  return status;
}

}  // namespace

absl::StatusOr<v1::GetSessionResponse> GetSession(Connection& connection, const std::string& id,
                                                  v1::GetSessionRequest request, const CallOptions& options) {
  request.set_session_id(id);
  Context context(connection, options);
  return ReceiveOne<v1::GetSessionResponse>(context, *connection.stub.GetSession(&context, request));
}

absl::StatusOr<JacobianResult> CallJacobian(Connection& connection, v1::JacobianRequest request,
                                            const CallOptions& options) {
  const auto response = CallChunked(connection, &Stub::Jacobian, std::move(request), options);
  if (!response.ok()) return response.status();
  JacobianResult result{.member_statuses = ToVector(response->member_statuses()),
                        .report = response->report()};
  absl::Status status = Unpack(response->outputs(), result.outputs);
  for (const auto& [output, jacobians] : response->jacobians()) {
    status.Update(Unpack(jacobians.by_input(), result.jacobians[output]));
  }
  if (!status.ok()) return status;
  return result;
}

absl::StatusOr<Progress> CallOptimize(Connection& connection, v1::OptimizeRequest request,
                                      const ProgressCallback& on_progress, const CallOptions& options) {
  Progress progress;
  const auto receive = [&](const v1::OptimizeResponse& response) {
    absl::Status advanced = Advance(response.progress(), progress);
    if (!advanced.ok() || !on_progress || on_progress(progress)) return advanced;
    return absl::CancelledError("the progress callback cancelled the optimisation");
  };
  absl::Status status = CallStreamed(connection, &Stub::Optimize, std::move(request), options, receive);
  if (!status.ok()) return status;
  if (progress.stop_reason.empty()) return BadResponse("it ends early");
  return progress;
}

}  // namespace pullback::client
