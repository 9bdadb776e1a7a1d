#include "core/rollout/rollout.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/exec/step_error.h"
#include "core/rollout/duration.h"

namespace pullback {
namespace {

constexpr int64_t kValuesPerSlice = int64_t{1} << 17;

}  // namespace

absl::StatusOr<CheckpointPlan> PlanTape(int64_t steps, const Footprint& footprint, const Runtime& runtime) {
  const MemoryPool& memory = runtime.device().memory();
  const int64_t room = std::max((memory.limit() - memory.used()) / 2, LeastTapeBytes(steps, footprint));
  return PlanCheckpoints(steps, footprint, std::min(runtime.tape_memory, room));
}

absl::StatusOr<std::unique_ptr<Rollout>> Rollout::Start(const Simulation& simulation,
                                                        std::vector<Probe> probes, const Runtime& runtime,
                                                        const Options& options) {
  std::unique_ptr<Rollout> rollout(new Rollout);
  rollout->visits_ = ScheduleVisits(probes);
  rollout->tape_ =
      std::make_shared<Tape>(Tape{simulation, std::move(probes), runtime, simulation.member_statuses});
  rollout->keeps_tape_ = options.keep_tape;
  rollout->reads_tangents_ = options.tangents.has_value();
  rollout->stability_.emplace(rollout->simulation(), rollout->tape_->runtime, !options.driven.empty());
  RETURN_IF_ERROR(rollout->Prepare(options));
  return rollout;
}

absl::Status Rollout::Prepare(const Options& options) {
  const Simulation& problem = simulation();
  Derivatives derivatives{.mode = reads_tangents_ ? Mode::kJvp : Mode::kValue, .driven = options.driven};
  std::map<std::string, BoundInput> tangents;
  for (const auto& [name, values] : options.tangents.value_or(TensorMap{})) {
    ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput("tangents", name));
    RETURN_IF_ERROR(problem.RequireEffect("tangents", {name}));
    RETURN_IF_ERROR(CheckSize("the tangent of " + name, input->full_shape));
    RETURN_IF_ERROR(CheckShape("tangents." + name, values, input->GivenShape()));
    RETURN_IF_ERROR(CheckFinite("tangents." + name, values, problem.dtype()));
    derivatives.inputs.insert(name);
    (tangents[name] = *input).values = values;
  }
  for (const std::string& name : KeysOf(tangents)) {
    for (const std::string& follower : problem.FollowersOf(name)) {
      BoundInput tangent = tangents.at(name).InFull();
      if (tangents.contains(follower))
        tangent.values = AddScaled(tangent.values, 1, tangents.at(follower).values);
      derivatives.inputs.insert(follower);
      tangents[follower] = tangent;
    }
  }
  const Runtime& runtime = tape_->runtime;
  if (const std::string& kind = runtime.device().traits().kind;
      std::ranges::count(problem.schema->devices, kind) == 0) {
    return Violates(reason::kInvalidValue, "simulator", problem.schema->name,
                    "it does not run on this server's " + kind);
  }
  ASSIGN_OR_RETURN(stepper_, problem.simulator->NewStepper(problem, derivatives, *runtime.resident));
  const Footprint footprint = stepper_->footprint();
  CheckpointPlan& plan = tape_->plan;
  if (keeps_tape_) {
    ASSIGN_OR_RETURN(plan, PlanTape(problem.steps(), footprint, runtime));
    ASSIGN_OR_RETURN(tape_->store,
                     StepStore::Allocate(runtime.device(), footprint, plan.kept,
                                         plan.keeps_residuals ? problem.steps() : 0, "the tape"));
  }
  if (!plan.keeps_residuals) {
    ASSIGN_OR_RETURN(working_, StepStore::Allocate(runtime.device(), footprint, 2, 1, "the scene's state"));
  }
  for (const auto& [name, tangent] : tangents) RETURN_IF_ERROR(stepper_->SetTangent(name, tangent));
  return stepper_->WriteInitialState(StateAt(0));
}

std::byte* Rollout::StateAt(int64_t step) const {
  const CheckpointPlan& plan = tape_->plan;
  const bool kept = step % plan.spacing == 0 && step / plan.spacing < plan.kept;
  return kept ? tape_->store.state(step / plan.spacing) : working_.state(step % 2);
}

absl::StatusOr<Report> Rollout::MakeReport() {
  ASSIGN_OR_RETURN(Report report, stepper_->MakeReport());
  ReportSteps(simulation(), report);
  return report;
}

absl::Status Rollout::NoteStatuses() {
  any_member_left_ = std::ranges::any_of(tape_->member_statuses, &absl::Status::ok);
  return simulation().batched ? absl::OkStatus() : tape_->member_statuses[0];
}

absl::Status Rollout::Begin(const YieldCallback& yield) {
  stepper_->SetYieldCallback(yield);
  if (std::exchange(begun_, true) || !stability_->applies()) return absl::OkStatus();
  RETURN_IF_ERROR(stability_->CheckStart(yield, tape_->member_statuses));
  return NoteStatuses();
}

absl::Status Rollout::CheckEnd(const YieldCallback& yield) {
  if (!stability_->applies() || !any_member_left_) return absl::OkStatus();
  TensorMap velocities;
  for (const std::string& name : stability_->velocities()) {
    ASSIGN_OR_RETURN(velocities[name], FinalOutput(name));
  }
  const std::vector<int64_t> suspects = stability_->Reversed(last_velocities_, velocities);
  if (suspects.empty() && !stability_->WatchesEnergy()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const SceneValues state, FinalState());
  RETURN_IF_ERROR(stability_->CheckEnd(state, suspects, yield, tape_->member_statuses));
  return NoteStatuses();
}

absl::Status Rollout::AskForStatuses() {
  return backlog_.Add(stepper_->MemberStatuses(), [this](const std::vector<absl::Status>& latest) {
    std::vector<absl::Status>& statuses = tape_->member_statuses;
    for (int64_t member = 0; member < std::ssize(statuses); ++member) {
      if (statuses[member].ok() && !latest[member].ok())
        statuses[member] = stability_->Explained(latest[member], member);
    }
    return NoteStatuses();
  });
}

absl::Status Rollout::StartReading(const Probe& probe, std::function<void(Tensor)> use) {
  // To compute an output may fail a member, so the statuses are asked for after it, and settled before it.
  const bool in_place = !probe.pick.is_whole() && stepper_->PicksInPlace(probe.output);
  Future<Tensor> output = in_place
                              ? stepper_->Picked(probe.output, probe.pick, StateAt(step_), reads_tangents_)
                          : reads_tangents_ ? stepper_->OutputTangent(probe.output, StateAt(step_))
                                            : stepper_->Output(probe.output, StateAt(step_));
  RETURN_IF_ERROR(AskForStatuses());
  return backlog_.Add(std::move(output), [this, &probe, in_place, step = step_,
                                          use = std::move(use)](const Tensor& read) {
    ASSIGN_OR_RETURN(Tensor values, in_place ? Checked(probe, step, read.values()) : Pick(probe, step, read));
    use(std::move(values));
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> Rollout::Read(const Probe& probe, const YieldCallback& yield) {
  RETURN_IF_ERROR(Begin(yield));
  Tensor result;
  RETURN_IF_ERROR(StartReading(probe, [&](Tensor values) { result = std::move(values); }));
  RETURN_IF_ERROR(backlog_.Settle());
  return result;
}

absl::StatusOr<Tensor> Rollout::Pick(const Probe& probe, int64_t step, const Tensor& whole) {
  const Simulation& problem = simulation();
  if (step == problem.steps() && !reads_tangents_ && problem.inputs.contains(probe.output))
    last_outputs_[probe.output] = whole;
  const bool sound = std::ranges::all_of(tape_->member_statuses, &absl::Status::ok);
  if (sound && probe.pick.is_whole() && whole.IsFinite(probe.dtype))
    return whole.Reshaped(problem.WithMembers(probe.pick.shape())).As(probe.dtype);
  return Checked(probe, step, probe.pick.Apply(whole.values(), problem.members));
}

// Fails the members whose values are not finite, and zeroes those of all that have failed.
absl::StatusOr<Tensor> Rollout::Checked(const Probe& probe, int64_t step, std::vector<double> values) {
  const Simulation& problem = simulation();
  const int64_t each = ElementCount(probe.pick.shape());
  for (int64_t member = 0; member < problem.members; ++member) {
    const std::span<double> own = std::span(values).subspan(member * each, each);
    absl::Status& status = tape_->member_statuses[member];
    if (!AllFinite(own, probe.dtype)) {
      const std::string what = absl::StrCat(reads_tangents_ ? "the tangent of " : "", probe.output);
      status.Update(
          stability_->Explained(StepError(reason::kNotFinite, step, what + " is not finite"), member));
    }
    if (!status.ok() && !problem.batched) return status;
    if (!status.ok()) std::ranges::fill(own, 0);
  }
  return Tensor(problem.WithMembers(probe.pick.shape()), std::move(values), probe.dtype);
}

absl::Status Rollout::Advance() {
  if (step_ + 1 == simulation().steps() && stability_->applies()) {
    for (const std::string& name : stability_->velocities()) {
      RETURN_IF_ERROR(backlog_.Add(stepper_->Output(name, StateAt(step_)), [this, name](Tensor values) {
        last_velocities_[name] = std::move(values);
        return absl::OkStatus();
      }));
    }
  }
  std::byte* const residuals =
      tape_->plan.keeps_residuals ? tape_->store.residuals(step_) : working_.residuals(0);
  stepper_->Advance(step_, StateAt(step_), StateAt(step_ + 1), residuals);
  ++step_;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Rollout::AdvanceBy(int64_t most) {
  if (!stepper_->footprint().fuses_steps) {
    RETURN_IF_ERROR(Advance());
    return 1;
  }
  const CheckpointPlan& plan = tape_->plan;
  int64_t end = std::min(step_ + most, simulation().steps());
  if (next_visit_ < visits_.size()) end = std::min(end, visits_[next_visit_].step);
  if (step_ / plan.spacing + 1 < plan.kept) end = std::min(end, (step_ / plan.spacing + 1) * plan.spacing);
  stepper_->AdvanceFused(step_, end - step_, StateAt(step_), StateAt(end));
  return end - std::exchange(step_, end);
}

absl::Status Rollout::TakeStep(const TensorMap& rows, const YieldCallback& yield) {
  RETURN_IF_ERROR(Begin(yield));
  if (!any_member_left_) return absl::OkStatus();
  for (const auto& [name, values] : rows) RETURN_IF_ERROR(stepper_->SetInputAt(name, step_, values));
  RETURN_IF_ERROR(Advance());
  tape_->runtime.CountSteps(simulation().members);
  RETURN_IF_ERROR(AskForStatuses());
  RETURN_IF_ERROR(backlog_.Settle());
  return step_ == simulation().steps() ? CheckEnd(yield) : absl::OkStatus();
}

absl::Status Rollout::RunSlice(const YieldCallback& yield) {
  RETURN_IF_ERROR(Begin(yield));
  const int64_t steps = simulation().steps();
  int64_t steps_left = StepsPerSlice(stepper_->footprint(), tape_->runtime.device());
  int64_t values_left = kValuesPerSlice;
  const int64_t first_step = step_;
  while (!done_ && steps_left > 0 && values_left > 0) {
    // With no member left, only the zero readings remain to be made.
    if (next_visit_ < visits_.size() && (visits_[next_visit_].step == step_ || !any_member_left_)) {
      const Visit& visit = visits_[next_visit_++];
      const Probe& probe = probes()[visit.probe];
      RETURN_IF_ERROR(StartReading(
          probe, [this, visit](Tensor values) { readings_.push_back({visit, std::move(values)}); }));
      // A mean is small but costs as much to read as the whole output.
      const int64_t members = simulation().members;
      const int64_t whole = members * ElementCount(simulation().outputs.at(probe.output).shape);
      values_left -= std::max(members * ElementCount(probe.pick.shape()), whole / 16) + 16;
    } else if (step_ < steps && any_member_left_) {
      ASSIGN_OR_RETURN(const int64_t taken, AdvanceBy(steps_left));
      steps_left -= taken;
    } else {
      done_ = true;
    }
  }
  tape_->runtime.CountSteps((step_ - first_step) * simulation().members);
  RETURN_IF_ERROR(AskForStatuses());
  if (!done_) return backlog_.EndSlice();
  RETURN_IF_ERROR(backlog_.Settle());
  return CheckEnd(yield);
}

absl::StatusOr<Tensor> Rollout::FinalOutput(const std::string& name) {
  if (!last_outputs_.contains(name)) {
    ASSIGN_OR_RETURN(last_outputs_[name], stepper_->Output(name, StateAt(step_)).Get());
  }
  return last_outputs_.at(name);
}

absl::StatusOr<SceneValues> Rollout::FinalState() {
  const Simulation& problem = simulation();
  SceneValues state;
  if (problem.has_time()) state.settings["start_step"] = static_cast<double>(problem.start_step() + step_);
  for (const auto& [name, input] : problem.inputs) {
    if (!input.spec->state) continue;
    ASSIGN_OR_RETURN(const Tensor values, FinalOutput(name));
    (problem.batched ? state.batch : state.inputs)[name] =
        values.Reshaped(problem.WithMembers(input.full_shape));
  }
  return state;
}

absl::StatusOr<TensorMap> CollectResults(Rollout& rollout, const YieldCallback& yield) {
  const Simulation& problem = rollout.simulation();
  const std::vector<Probe>& probes = rollout.probes();
  RETURN_IF_ERROR(CheckResultsFit(problem, probes));
  std::vector<std::vector<double>> values;
  values.reserve(probes.size());
  // A result of one frame is its reading, and is not copied.
  for (const Probe& probe : probes)
    values.emplace_back(probe.frames.size() == 1 ? 0 : ElementCount(probe.ResultShape(problem)));
  TensorMap results;

  const auto store = [&] {
    for (const auto& [visit, reading] : rollout.TakeReadings()) {
      const int64_t each = reading.size() / problem.members;
      const int64_t frames = std::ssize(probes[visit.probe].frames);
      if (frames == 1)
        results[probes[visit.probe].key] = reading.Reshaped(probes[visit.probe].ResultShape(problem));
      for (int64_t member = 0; frames > 1 && member < problem.members; ++member) {
        const auto to = values[visit.probe].begin() + (member * frames + visit.frame) * each;
        reading.Visit([&](const auto held) { std::copy_n(held.begin() + member * each, each, to); });
      }
    }
  };
  RETURN_IF_ERROR(RunToEnd(rollout, [&] {
    store();
    return yield ? yield() : absl::OkStatus();
  }));
  store();

  for (size_t i = 0; i < probes.size(); ++i) {
    results.try_emplace(probes[i].key, probes[i].ResultShape(problem), std::move(values[i]), probes[i].dtype);
  }
  return results;
}

}  // namespace pullback
