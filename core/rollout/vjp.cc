#include "core/rollout/vjp.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback {

absl::Status CheckVjpRequest(const Problem& problem, const std::vector<Probe>& probes,
                             const VjpRequest& request) {
  for (const std::string& name : request.wrt) {
    ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput("wrt", name));
    RETURN_IF_ERROR(CheckSize("the gradient of " + name, problem.WithMembers(input->full_shape)));
  }
  std::map<std::string, Shape> shapes;
  for (const Probe& probe : probes) shapes[probe.key] = probe.ResultShape(problem);
  for (const auto& [key, cotangent] : request.cotangents) {
    if (!shapes.contains(key))
      return UnknownName("cotangents", key, "result of this rollout", KeysOf(shapes));
    RETURN_IF_ERROR(CheckShape("cotangents." + key, cotangent, shapes[key]));
    RETURN_IF_ERROR(CheckFinite("cotangents." + key, cotangent, problem.dtype()));
  }
  return absl::OkStatus();
}

absl::Status RequireAllMembers(const std::vector<absl::Status>& statuses, const std::string& sum) {
  const auto failed = std::ranges::find_if_not(statuses, &absl::Status::ok);
  if (failed == statuses.end()) return absl::OkStatus();
  return Prefixed(
      *failed,
      absl::StrCat(sum, " sums over all members, but member ", failed - statuses.begin(), " failed: "),
      reason::kMemberFailed);
}

absl::StatusOr<std::unique_ptr<Vjp>> Vjp::Start(std::shared_ptr<const Tape> tape, VjpRequest request) {
  RETURN_IF_ERROR(CheckVjpRequest(tape->simulation, tape->probes, request));
  std::unique_ptr<Vjp> vjp(new Vjp);
  vjp->tape_ = std::move(tape);
  vjp->request_ = std::move(request);
  RETURN_IF_ERROR(vjp->Prepare());
  return vjp;
}

absl::Status Vjp::Prepare() {
  const Simulation& problem = tape_->simulation;
  const CheckpointPlan& plan = tape_->plan;
  member_statuses_ = tape_->member_statuses;
  const Derivatives derivatives{Mode::kVjp, {request_.wrt.begin(), request_.wrt.end()}};
  ASSIGN_OR_RETURN(stepper_, problem.simulator->NewStepper(problem, derivatives, *tape_->runtime.resident));
  RETURN_IF_ERROR(UpdateStatuses());

  visits_ = ScheduleVisits(tape_->probes);
  std::erase_if(visits_, [&](const Visit& visit) {
    return !request_.cotangents.contains(tape_->probes[visit.probe].key);
  });
  // The adjoint is zero after the last cotangent.
  step_ = visits_.empty() ? 0 : visits_.back().step;
  if (plan.keeps_traces) return absl::OkStatus();

  Device& device = tape_->runtime.device();
  ASSIGN_OR_RETURN(window_,
                   StepStore::Allocate(device, stepper_->footprint(), plan.window, plan.window, "the VJP"));
  ASSIGN_OR_RETURN(spares_, StepStore::Allocate(device, stepper_->footprint(), plan.spare, 0, "the VJP"));
  for (int64_t i = 0; i * plan.spacing < step_; ++i) {
    checkpoints_.push_back({i * plan.spacing, tape_->store.state(i), false});
  }
  return absl::OkStatus();
}

absl::Status Vjp::UpdateStatuses() {
  const Simulation& problem = tape_->simulation;
  ASSIGN_OR_RETURN(const std::vector<absl::Status> latest, stepper_->MemberStatuses());
  for (size_t member = 0; member < latest.size(); ++member) member_statuses_[member].Update(latest[member]);
  if (!problem.batched) return member_statuses_[0];
  for (const std::string& name : request_.wrt) {
    if (request_.by_member || problem.inputs.at(name).batched) continue;
    RETURN_IF_ERROR(RequireAllMembers(member_statuses_, "without by_member, the gradient of " + name));
  }
  // A rollout stops when no member is left, and then its tape is not whole.
  if (std::ranges::none_of(member_statuses_, &absl::Status::ok)) done_ = true;
  return absl::OkStatus();
}

absl::Status Vjp::AddCotangent(const Visit& visit, const std::byte* state) {
  const Simulation& problem = tape_->simulation;
  const Probe& probe = tape_->probes[visit.probe];
  const std::vector<double>& given = request_.cotangents.at(probe.key).values();
  const int64_t each = ElementCount(probe.pick.shape());
  std::vector<double> frame;
  for (int64_t member = 0; member < problem.members; ++member) {
    const auto first = given.begin() + (member * std::ssize(probe.frames) + visit.frame) * each;
    frame.insert(frame.end(), first, first + each);
  }
  const Shape shape = Concat({problem.members}, problem.outputs.at(probe.output).shape);
  return stepper_->AddCotangent(probe.output,
                                Tensor(shape, probe.pick.ApplyTranspose(frame, problem.members)), state);
}

// Those of `step_`. An output that is not state has a derivative that depends on the state.
absl::Status Vjp::AddCotangents(const std::byte* state) {
  for (; !visits_.empty() && visits_.back().step == step_; visits_.pop_back())
    RETURN_IF_ERROR(AddCotangent(visits_.back(), state));
  return absl::OkStatus();
}

absl::Status Vjp::Reverse(std::byte* from, std::byte* to, std::byte* trace) {
  RETURN_IF_ERROR(AddCotangents(to));
  stepper_->Reverse(--step_, from, to, trace);
  return absl::OkStatus();
}

void Vjp::PlanNextRun() {
  const CheckpointPlan& plan = tape_->plan;
  run_step_ = checkpoints_.back().step;
  const int64_t windows = (step_ - run_step_ + plan.window - 1) / plan.window;
  run_end_ = windows == 1
                 ? step_
                 : run_step_ + plan.window * WindowsToNextCheckpoint(windows, plan.spare - spares_used_);
  in_run_ = true;
}

// Recomputes one step or reverses one.
absl::Status Vjp::TakeStep() {
  const StepStore& kept = tape_->store;
  if (tape_->plan.keeps_traces)
    return Reverse(kept.state(step_ - 1), kept.state(step_), kept.trace(step_ - 1));
  if (!in_run_) PlanNextRun();
  const Checkpoint start = checkpoints_.back();
  if (run_end_ < step_) {
    // Alternates between two states so as to end in the spare one.
    const auto state_at = [&](int64_t step) {
      if (step == start.step) return start.state;
      return (run_end_ - step) % 2 == 0 ? spares_.state(spares_used_) : window_.state(0);
    };
    stepper_->Advance(run_step_, state_at(run_step_), state_at(run_step_ + 1), window_.trace(0));
    in_run_ = ++run_step_ < run_end_;
    if (!in_run_) checkpoints_.push_back({run_end_, spares_.state(spares_used_++), true});
    return absl::OkStatus();
  }
  const bool filling = run_step_ < run_end_;
  const int64_t step = filling ? run_step_++ : step_ - 1;
  const int64_t slot = step - start.step;
  std::byte* const from = slot == 0 ? start.state : window_.state(slot - 1);
  if (filling) {
    stepper_->Advance(step, from, window_.state(slot), window_.trace(slot));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(Reverse(from, window_.state(slot), window_.trace(slot)));
  if (slot > 0) return absl::OkStatus();
  if (start.spare) --spares_used_;
  checkpoints_.pop_back();
  in_run_ = false;
  return absl::OkStatus();
}

absl::Status Vjp::RunSlice(const Pacer& pacer) {
  stepper_->SetPacer(pacer);
  for (int64_t left = StepsPerSlice(stepper_->footprint(), tape_->runtime.device()); !done_ && left > 0;
       --left) {
    if (step_ > 0) {
      RETURN_IF_ERROR(TakeStep());
    } else {
      RETURN_IF_ERROR(AddCotangents(tape_->store.state(0)));
      done_ = true;
    }
  }
  return UpdateStatuses();
}

absl::StatusOr<Tensor> Vjp::Gradient(const std::string& name) {
  const Simulation& problem = tape_->simulation;
  const BoundInput& input = problem.inputs.at(name);
  const bool by_member = problem.batched && (input.batched || request_.by_member);
  const Shape shape = by_member ? problem.WithMembers(input.shape) : input.shape;
  const int64_t given = ElementCount(input.shape);
  const int64_t full = ElementCount(input.full_shape);
  ASSIGN_OR_RETURN(const Tensor whole, stepper_->Gradient(name));
  // The transpose of repeating an input is a sum.
  std::vector<double> sums(ElementCount(shape));
  for (int64_t member = 0; member < problem.members; ++member) {
    if (!member_statuses_[member].ok()) continue;
    const std::span<double> sum = std::span(sums).subspan(by_member ? member * given : 0, given);
    for (int64_t first = 0; first < full; first += given) {
      for (int64_t i = 0; i < given; ++i) sum[i] += whole[member * full + first + i];
    }
    if (std::ranges::all_of(sum,
                            [dtype = problem.dtype()](double x) { return std::isfinite(RoundTo(dtype, x)); }))
      continue;
    absl::Status error = Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                               "step 0: the gradient of " + name + " is not finite");
    if (!by_member) return error;
    member_statuses_[member] = error;
  }
  return Tensor(shape, std::move(sums), problem.dtype());
}

absl::StatusOr<TensorMap> Vjp::Gradients() {
  // A member may fail on its last gradient, and then its earlier ones must be made again as zeros.
  while (true) {
    const auto sound = std::ranges::count_if(member_statuses_, &absl::Status::ok);
    TensorMap gradients;
    for (const std::string& name : request_.wrt) {
      if (gradients.contains(name)) continue;
      ASSIGN_OR_RETURN(gradients[name], Gradient(name));
    }
    if (std::ranges::count_if(member_statuses_, &absl::Status::ok) == sound) return gradients;
    RETURN_IF_ERROR(UpdateStatuses());
  }
}

}  // namespace pullback
