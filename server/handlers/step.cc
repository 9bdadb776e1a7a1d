// The call in which a client drives a session.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/rollout/drive.h"
#include "core/rollout/step_rows.h"
#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"
#include "server/sessions/held_bytes.h"

namespace pullback {
namespace {

// Turns each request after the first into the work of a Drive, and that into a response.
class Steps {
 public:
  Steps(Session& session, const Session::Departure& start, const Simulation& simulation, Drive& drive,
        Caller& caller)
      : session_(session),
        start_(start),
        simulation_(simulation),
        drive_(drive),
        caller_(caller),
        yield_(caller.yield()) {}

  // Of the inputs that the last request gave, which a tape keeps.
  double given_bytes() const { return given_bytes_; }

  absl::StatusOr<v1::StepResponse> Open() {
    response_.set_steps(simulation_.steps());
    RETURN_IF_ERROR(ReadFrame());
    return TakeResponse();
  }

  absl::StatusOr<v1::StepResponse> Answer(const v1::StepRequest& request) {
    given_bytes_ = 0;
    RETURN_IF_ERROR(Act(request));
    return TakeResponse();
  }

 private:
  absl::Status Act(const v1::StepRequest& request) {
    if (request.has_forward()) return Forward(request.forward());
    if (request.has_stop()) return Stop();
    if (request.has_back()) return Back(request.back());
    if (request.has_open())
      return Violates(reason::kInvalidValue, "open", "given", "the call is open already");
    return MissingField("action", ": forward, stop or back");
  }

  absl::Status ReadFrame() {
    ASSIGN_OR_RETURN(const TensorMap frame, drive_.Frame(yield_));
    wire::Write(frame, *response_.mutable_outputs());
    return drive_.step() == simulation_.steps() ? Stop() : absl::OkStatus();
  }

  absl::Status Forward(const v1::StepForward& forward) {
    ASSIGN_OR_RETURN(TensorMap inputs, NewReader(caller_).ReadTensors("inputs", forward.inputs()));
    given_bytes_ = HeldBytes(inputs);
    RETURN_IF_ERROR(caller_.Reserve("the inputs of the steps so far", given_bytes_));
    RETURN_IF_ERROR(drive_.Forward(std::move(inputs), yield_));
    return ReadFrame();
  }

  absl::Status Stop() {
    ASSIGN_OR_RETURN(Drive::Ending ending, drive_.Stop());
    RETURN_IF_ERROR(yield_());
    ASSIGN_OR_RETURN(const uint64_t version, session_.MoveState(start_, std::move(ending.state)));
    v1::RolloutSummary& summary = *response_.mutable_summary();
    summary.set_state_version(version);
    wire::Write(ending.frameless, *summary.mutable_outputs());
    *summary.mutable_report() = wire::Write(ending.report);
    return absl::OkStatus();
  }

  absl::Status Back(const v1::StepBack& back) {
    ASSIGN_OR_RETURN(TensorMap cotangents, NewReader(caller_).ReadTensors("cotangents", back.cotangents()));
    if (!drive_.stopped()) {
      RETURN_IF_ERROR(drive_.CheckBack(cotangents));
      RETURN_IF_ERROR(Stop());
    }
    ASSIGN_OR_RETURN(const TensorMap gradients, drive_.Back(std::move(cotangents), yield_));
    wire::Write(gradients, *response_.mutable_gradients());
    return absl::OkStatus();
  }

  v1::StepResponse TakeResponse() {
    response_.set_step(drive_.step());
    if (!std::ranges::all_of(drive_.member_statuses(), &absl::Status::ok))
      wire::Write(simulation_, drive_.member_statuses(), *response_.mutable_member_statuses());
    return std::exchange(response_, {});
  }

  Session& session_;
  const Session::Departure& start_;
  const Simulation& simulation_;
  Drive& drive_;
  Caller& caller_;
  const YieldCallback& yield_;
  double given_bytes_ = 0;
  v1::StepResponse response_;
};

Drive::Options ReadOptions(const v1::StepOpen& open) {
  return {.outputs = wire::ReadOutputs(open.outputs()),
          .driven = {open.driven().begin(), open.driven().end()},
          .keep_tape = open.keep_tape(),
          .wrt = {open.wrt().begin(), open.wrt().end()},
          .by_member = open.by_member()};
}

// The call's demand, which the probes must outlive.
Demand DemandOf(const Problem& problem, const Drive::Options& options, const std::vector<Probe>& probes) {
  Demand demand{
      .probes = {probes},
      .records = options.keep_tape || !options.wrt.empty(),
      .moving = options.wrt,
      .passes = 0,  // The client sets the pace, and may stop at any step.
      .reply_numbers = GradientNumbers(problem, {.wrt = options.wrt, .by_member = options.by_member})};
  for (const auto& [name, input] : problem.inputs) {
    if (options.driven.empty() ? HasStepRows(input) : std::ranges::count(options.driven, name) > 0)
      demand.moving.push_back(name);
  }
  return demand;
}

}  // namespace

absl::Status Handlers::Handle(const v1::StepRequest& first,
                              Dialogue<v1::StepRequest, v1::StepResponse>& call) {
  if (!first.has_open()) return MissingField("open", " as the first request");
  const v1::StepOpen& open = first.open();
  Caller& caller = call.caller;
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Use(caller, open.session_id()));
  ASSIGN_OR_RETURN(const SceneValues changes, NewReader(caller).ReadChanges(open.changes()));
  ASSIGN_OR_RETURN(const Session::Departure start,
                   session->Depart(changes, open.resume(), wire::ExpectedVersion(open)));
  ASSIGN_OR_RETURN(const Simulation simulation, BindFor(caller, start.contents.scene));
  const Drive::Options options = ReadOptions(open);
  ASSIGN_OR_RETURN(const std::vector<Probe> probes, MakeProbes(simulation, {options.outputs}));
  const Demand demand = DemandOf(simulation, options, probes);
  ASSIGN_OR_RETURN(const Runtime runtime, Admit(caller, simulation, demand, session->placement()));
  ASSIGN_OR_RETURN(Drive drive, Drive::Start(simulation, options, runtime));
  Steps steps(*session, start, simulation, drive, caller);
  Bytes kept = caller.held();
  ASSIGN_OR_RETURN(v1::StepResponse response, steps.Open());
  while (true) {
    if (open.plain_numbers()) RETURN_IF_ERROR(wire::UsePlainNumbers(response));
    RETURN_IF_ERROR(call.send(std::exchange(response, {})));
    if (drive.done()) return absl::OkStatus();
    if (demand.records) kept.host += steps.given_bytes();
    caller.KeepOnly(kept);
    caller.turn().Restart();
    v1::StepRequest request;
    ASSIGN_OR_RETURN(const bool received, call.receive(request));
    RETURN_IF_ERROR(call.yield());
    if (!received) break;
    ASSIGN_OR_RETURN(response, steps.Answer(request));
  }
  if (drive.stopped()) return absl::OkStatus();
  return MissingField("stop",
                      " before the requests end, unless every step is taken; the session has not changed");
}

}  // namespace pullback
