// The calls that roll a session out, and differentiate its tapes.

#include <algorithm>
#include <utility>

#include "core/study/evaluate.h"
#include "core/study/jacobian.h"
#include "proto/attachment.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"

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
      RETURN_IF_ERROR(call_.yield());
      const absl::Status status = rollout_.RunSlice(call_.yield);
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

// The core refuses a count that is out of range, and a reply that is too large, in its own words.
Demand DemandOfPasses(int64_t directions, double numbers_in_each) {
  const double passes = directions >= 1 && directions <= kMaxDirections ? static_cast<double>(directions) : 1;
  const double numbers = passes * numbers_in_each;
  return {.passes = passes, .reply_numbers = numbers > kMaxValues ? 0 : numbers};
}

}  // namespace

absl::Status Handlers::Handle(const v1::RolloutRequest& request, Call<v1::RolloutResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(call.caller, request.session_id()));
  ASSIGN_OR_RETURN(const SceneValues changes, NewReader(call.caller).ReadChanges(request.changes()));
  ASSIGN_OR_RETURN(const Session::Departure start,
                   session->Depart(changes, request.resume(), wire::ExpectedVersion(request)));
  ASSIGN_OR_RETURN(const std::shared_ptr<const Simulation> bound, BindOnce(call.caller, start.contents));
  const Simulation& simulation = *bound;
  ASSIGN_OR_RETURN(std::vector<Probe> probes,
                   MakeProbes(simulation, wire::ReadSelection(request.selection())));
  ASSIGN_OR_RETURN(
      const Runtime runtime,
      Admit(call.caller, simulation, {.probes = {probes}, .streams = true, .records = request.keep_tape()},
            session->placement()));
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Rollout> rollout,
      Rollout::Start(simulation, std::move(probes), runtime, {.keep_tape = request.keep_tape()}));
  FrameStream frames(*rollout, call);
  RETURN_IF_ERROR(frames.Run());

  ASSIGN_OR_RETURN(const Report report, rollout->MakeReport());
  std::optional<SceneValues> state;
  if (std::ranges::all_of(rollout->member_statuses(), &absl::Status::ok)) {
    ASSIGN_OR_RETURN(state, rollout->FinalState());
  }
  RETURN_IF_ERROR(call.yield());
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
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(call.caller, request.session_id()));
  ASSIGN_OR_RETURN(const std::shared_ptr<const Tape> tape, session->FindTape(request.tape_id()));
  ASSIGN_OR_RETURN(VjpRequest vjp, NewReader(call.caller).ReadVjp(request));
  if (vjp.wrt.empty()) return MissingField("wrt");
  RETURN_IF_ERROR(tape->simulation.RequireEffect("wrt", vjp.wrt));
  Demand demand = DemandOfPasses(request.directions(), GradientNumbers(tape->simulation, vjp));
  demand.probes = {tape->probes};
  demand.streams = true;
  demand.reverses = tape.get();
  demand.moving = vjp.wrt;
  RETURN_IF_ERROR(Admit(call.caller, tape->simulation, demand, tape->runtime).status());
  ASSIGN_OR_RETURN(const Evaluation evaluation, request.directions() == 0
                                                    ? RunVjp(tape, std::move(vjp), call.yield)
                                                    : RunVjps(tape, vjp, request.directions(), call.yield));
  RETURN_IF_ERROR(call.yield());
  v1::VjpResponse response;
  if (evaluation.adjoint_norms) *response.mutable_adjoint_norms() = wire::Write(*evaluation.adjoint_norms);
  wire::Write(evaluation.gradients, *response.mutable_gradients());
  wire::Write(tape->simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  RETURN_IF_ERROR(call.send(std::move(response)));
  // Another call may have freed it meanwhile.
  if (request.delete_tape()) session->DeleteTape(request.tape_id()).IgnoreError();
  return absl::OkStatus();
}

absl::Status Handlers::Handle(const v1::JvpRequest& request, Call<v1::JvpResponse>& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(call.caller, request.session_id()));
  ASSIGN_OR_RETURN(const std::shared_ptr<const Tape> tape, session->FindTape(request.tape_id()));
  ASSIGN_OR_RETURN(const TensorMap tangents,
                   NewReader(call.caller).ReadTensors("tangents", request.tangents()));
  Demand demand = DemandOfPasses(request.directions(), ResultNumbers(tape->simulation, tape->probes));
  demand.probes = {tape->probes};
  demand.streams = true;
  demand.moving = KeysOf(tangents);
  RETURN_IF_ERROR(Admit(call.caller, tape->simulation, demand, tape->runtime).status());
  ASSIGN_OR_RETURN(const Evaluation evaluation,
                   request.directions() == 0
                       ? RunJvp(tape->simulation, tape->probes, tangents, tape->runtime, call.yield)
                       : RunJvps(*tape, tangents, request.directions(), call.yield));
  v1::JvpResponse response;
  wire::Write(evaluation.outputs, *response.mutable_tangents());
  wire::Write(tape->simulation, evaluation.member_statuses, *response.mutable_member_statuses());
  return call.send(std::move(response));
}

}  // namespace pullback
