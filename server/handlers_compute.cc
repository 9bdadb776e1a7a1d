// The calls that run simulations.

#include <algorithm>
#include <utility>

#include "core/simulators/registry.h"
#include "core/study/evaluate.h"
#include "core/study/jacobian.h"
#include "proto/attachment.h"
#include "server/handlers.h"
#include "server/wire.h"

namespace pullback {
namespace {

// Packs a rollout's readings into responses, a whole frame at a time. Those with no frame axis wait for the
// summary.
class FrameStream {
 public:
  FrameStream(Rollout& rollout, Call<v1::RolloutResponse>& call) : rollout_(rollout), call_(call) {
    const Simulation& simulation = rollout.simulation();
    v1::RolloutHeader& header = *response_.mutable_header();
    for (const Probe& probe : rollout.probes()) {
      (*header.mutable_outputs())[probe.key] = wire::Write(probe.dtype, probe.ResultShape(simulation));
      if (probe.frameless) continue;
      header.set_frames(std::ssize(probe.frames));
      ++outputs_in_frame_;
    }
    header.set_members(simulation.batched ? simulation.members : 0);
  }

  // The last frames wait for the summary, so that a short rollout takes one message. Large ones do not, so
  // that the client takes them in while the final state is read.
  absl::Status Run() {
    while (!rollout_.done()) {
      RETURN_IF_ERROR(call_.pacer());
      const absl::Status status = rollout_.RunSlice(call_.pacer);
      for (const Reading& reading : rollout_.TakeReadings()) Add(reading);
      // The frames before a failure are sound, and show what led to it.
      const bool waits = status.ok() && rollout_.done() && response_.ByteSizeLong() <= kMaxChunkBytes;
      if (response_.frames_size() > 0 && !waits) {
        RETURN_IF_ERROR(call_.send(std::exchange(response_, {})));
      }
      RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  absl::Status Finish(v1::RolloutSummary summary) {
    wire::Write(frameless_, *summary.mutable_outputs());
    *response_.mutable_summary() = std::move(summary);
    return call_.send(std::move(response_));
  }

 private:
  void Add(const Reading& reading) {
    const Probe& probe = rollout_.probes()[reading.visit.probe];
    if (probe.frameless) {
      frameless_[probe.key] = reading.values;
      return;
    }
    frame_.set_index(reading.visit.frame);
    frame_.set_step(reading.visit.step);
    (*frame_.mutable_outputs())[probe.key] = wire::Write(reading.values);
    if (frame_.outputs().size() == outputs_in_frame_) *response_.add_frames() = std::exchange(frame_, {});
  }

  Rollout& rollout_;
  Call<v1::RolloutResponse>& call_;
  v1::RolloutResponse response_;
  v1::Frame frame_;
  size_t outputs_in_frame_ = 0;
  TensorMap frameless_;
};

template <class Request>
absl::StatusOr<std::shared_ptr<const Tape>> TapeOf(const Request& request, const Sessions& sessions) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions.Find(request.session_id()));
  return session->FindTape(request.tape_id());
}

template <class Request>
absl::StatusOr<VjpRequest> ReadVjp(const Request& request, wire::RequestReader& reader) {
  ASSIGN_OR_RETURN(TensorMap cotangents, reader.ReadTensors("cotangents", request.cotangents()));
  return VjpRequest{std::move(cotangents),
                    {request.wrt().begin(), request.wrt().end()},
                    request.by_member(),
                    request.adjoint_norms(),
                    request.truncate()};
}

}  // namespace

absl::Status Handlers::Handle(const v1::RolloutRequest& request, Call<v1::RolloutResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, sessions_.Find(request.session_id()));
  ASSIGN_OR_RETURN(const SceneValues changes, wire::RequestReader().ReadChanges(request.changes()));
  ASSIGN_OR_RETURN(const Session::Departure start,
                   session->Depart(changes, request.resume(), wire::ExpectedVersion(request)));
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(start.snapshot.scene));
  ASSIGN_OR_RETURN(std::vector<Probe> probes,
                   MakeProbes(simulation, wire::ReadSelection(request.selection())));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Rollout> rollout,
      Rollout::Start(simulation, std::move(probes), session->runtime(), {.keep_tape = request.keep_tape()}));
  FrameStream frames(*rollout, call);
  RETURN_IF_ERROR(frames.Run());

  ASSIGN_OR_RETURN(const Report report, rollout->MakeReport());
  std::optional<SceneValues> state;
  if (std::ranges::all_of(rollout->member_statuses(), &absl::Status::ok)) {
    ASSIGN_OR_RETURN(state, rollout->FinalState());
  }
  RETURN_IF_ERROR(call.pacer());
  ASSIGN_OR_RETURN(const uint64_t version, session->MoveState(start, std::move(state)));
  const std::string tape_id = request.keep_tape() ? session->AddTape(rollout->tape()) : "";
  v1::RolloutSummary summary;
  summary.set_tape_id(tape_id);
  summary.set_state_version(version);
  wire::Write(simulation, rollout->member_statuses(), *summary.mutable_member_statuses());
  *summary.mutable_report() = wire::Write(report);
  absl::Status sent = frames.Finish(std::move(summary));
  // A client that never learnt the tape's id cannot free it.
  if (!sent.ok()) session->DeleteTape(tape_id).IgnoreError();
  return sent;
}

absl::Status Handlers::Handle(const v1::VjpRequest& request, Call<v1::VjpResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Tape> tape, TapeOf(request, sessions_));
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(VjpRequest vjp, ReadVjp(request, reader));
  if (vjp.wrt.empty()) return MissingField("wrt");
  ASSIGN_OR_RETURN(const Evaluation evaluation, request.directions() == 0
                                                    ? RunVjp(tape, std::move(vjp), call.pacer)
                                                    : RunVjps(tape, vjp, request.directions(), call.pacer));
  if (request.delete_tape()) {
    // Another call may have freed either meanwhile.
    const auto session = sessions_.Find(request.session_id());
    if (session.ok()) (*session)->DeleteTape(request.tape_id()).IgnoreError();
  }
  v1::VjpResponse response;
  if (evaluation.adjoint_norms) *response.mutable_adjoint_norms() = wire::Write(*evaluation.adjoint_norms);
  wire::Write(evaluation.gradients, *response.mutable_gradients());
  wire::Write(tape->simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::JvpRequest& request, Call<v1::JvpResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Tape> tape, TapeOf(request, sessions_));
  ASSIGN_OR_RETURN(const TensorMap tangents,
                   wire::RequestReader().ReadTensors("tangents", request.tangents()));
  ASSIGN_OR_RETURN(const Evaluation evaluation,
                   request.directions() == 0
                       ? RunJvp(tape->simulation, tape->probes, tangents, tape->runtime, call.pacer)
                       : RunJvps(*tape, tangents, request.directions(), call.pacer));
  v1::JvpResponse response;
  wire::Write(evaluation.outputs, *response.mutable_tangents());
  wire::Write(tape->simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::JacobianRequest& request, Call<v1::JacobianResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(request, reader));
  ASSIGN_OR_RETURN(const SceneValues changes, reader.ReadChanges(request.changes()));
  placed.scene.Apply(changes);
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(placed.scene));
  ASSIGN_OR_RETURN(const std::vector<Probe> probes,
                   MakeProbes(simulation, wire::ReadSelection(request.selection())));
  ASSIGN_OR_RETURN(const JacobianMode mode, wire::ReadMode(request.mode()));
  ASSIGN_OR_RETURN(const Jacobians result,
                   RunJacobians(simulation, probes, {request.wrt().begin(), request.wrt().end()}, mode,
                                placed.runtime, call.pacer));
  v1::JacobianResponse response;
  wire::Write(result.rollout.outputs, *response.mutable_outputs());
  for (const auto& [key, blocks] : result.blocks)
    wire::Write(blocks, *(*response.mutable_jacobians())[key].mutable_by_input());
  wire::Write(simulation, result.rollout.member_statuses, *response.mutable_member_statuses());
  *response.mutable_report() = wire::Write(result.rollout.report);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::EvaluateRequest& request, Call<v1::EvaluateResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(const Scene scene, reader.ReadScene(request.scene()));
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  ASSIGN_OR_RETURN(std::vector<Probe> probes,
                   MakeProbes(simulation, wire::ReadSelection(request.selection())));
  ASSIGN_OR_RETURN(VjpRequest vjp, ReadVjp(request, reader));
  std::optional<Objective> objective;
  if (!request.objective().empty()) {
    ASSIGN_OR_RETURN(const std::vector<Term> terms,
                     reader.ReadObjective(request.objective(), request.batch_mean()));
    ASSIGN_OR_RETURN(objective, Objective::Make(simulation, terms));
  }
  ASSIGN_OR_RETURN(const Evaluation evaluation,
                   Evaluate(simulation, std::move(probes), std::move(vjp), objective ? &*objective : nullptr,
                            NewRuntime(*simulation.schema), call.pacer));
  v1::EvaluateResponse response;
  wire::Write(evaluation.outputs, *response.mutable_outputs());
  wire::Write(evaluation.gradients, *response.mutable_gradients());
  wire::Write(simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  *response.mutable_report() = wire::Write(evaluation.report);
  if (evaluation.adjoint_norms) *response.mutable_adjoint_norms() = wire::Write(*evaluation.adjoint_norms);
  if (evaluation.objective) response.set_loss(evaluation.objective->loss);
  return call.send(std::move(response));
}

absl::Status Handlers::Handle(const v1::OptimizeRequest& request, Call<v1::OptimizeResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(const PlacedScene placed, SceneOf(request, reader));
  ASSIGN_OR_RETURN(Optimization optimization, reader.ReadOptimization(request));
  optimization.draws = placed.draws;
  return Optimize(placed.scene, optimization, placed.runtime, call.pacer, [&](const Progress& progress) {
    v1::OptimizeResponse response;
    *response.mutable_progress() = wire::Write(progress);
    return call.send(std::move(response));
  });
}

absl::Status Handlers::Handle(const v1::CheckGradientRequest& request,
                              Call<v1::CheckGradientResponse>& call) {
  wire::RequestReader reader;
  ASSIGN_OR_RETURN(const PlacedScene placed, SceneOf(request, reader));
  ASSIGN_OR_RETURN(const GradientCheck check, reader.ReadGradientCheck(request));
  Report report;
  ASSIGN_OR_RETURN(const std::vector<GradientComparison> comparisons,
                   CheckGradient(placed.scene, check, placed.runtime, call.pacer, &report));
  v1::CheckGradientResponse response;
  *response.mutable_report() = wire::Write(report);
  response.set_passed(std::ranges::all_of(comparisons, &GradientComparison::passed));
  for (const GradientComparison& comparison : comparisons)
    *response.add_comparisons() = wire::Write(comparison);
  return call.send(std::move(response));
}

}  // namespace pullback
