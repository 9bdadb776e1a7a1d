#include "core/rollout/vjp.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/exec/sizes.h"
#include "core/exec/step_error.h"

namespace pullback {

absl::Status CheckVjpRequest(const Problem& problem, const std::vector<Probe>& probes,
                             const VjpRequest& request) {
  for (const std::string& name : request.wrt) {
    ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput("wrt", name));
    RETURN_IF_ERROR(CheckSize("the gradient of " + name, problem.WithMembers(input->full_shape)));
  }
  if (request.truncate < 0)
    return InvalidValue("truncate", static_cast<double>(request.truncate), kNotNegative.Rule());
  if (request.adjoint_norms)
    RETURN_IF_ERROR(CheckSize("adjoint_norms", problem.WithMembers({problem.steps() + 1})));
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
  std::vector<Visit> visits = ScheduleVisits(tape->probes);
  std::erase_if(visits, [&](const Visit& visit) {
    return !request.cotangents.contains(tape->probes[visit.probe].key);
  });
  // The adjoint is zero after the last cotangent.
  const int64_t last = visits.empty() ? 0 : visits.back().step;
  ASSIGN_OR_RETURN(std::unique_ptr<Vjp> vjp, StartAt(std::move(tape), std::move(request), last, {}));
  vjp->visits_ = std::move(visits);
  return vjp;
}

absl::StatusOr<std::unique_ptr<Vjp>> Vjp::StartAt(std::shared_ptr<const Tape> tape, VjpRequest request,
                                                  int64_t step, const std::set<std::string>& driven) {
  std::unique_ptr<Vjp> vjp(new Vjp);
  vjp->tape_ = std::move(tape);
  vjp->request_ = std::move(request);
  vjp->step_ = step;
  RETURN_IF_ERROR(vjp->Prepare(driven));
  return vjp;
}

absl::Status Vjp::Prepare(const std::set<std::string>& driven) {
  const Simulation& problem = tape_->simulation;
  const CheckpointPlan& plan = tape_->plan;
  member_statuses_ = tape_->member_statuses;
  if (request_.adjoint_norms) norms_.emplace(problem);
  Derivatives derivatives{Mode::kVjp, driven, driven};
  derivatives.inputs.insert(request_.wrt.begin(), request_.wrt.end());
  for (const std::string& name : request_.wrt) {
    for (const std::string& follower : problem.FollowersOf(name)) derivatives.inputs.insert(follower);
  }
  if (request_.adjoint_norms || request_.truncate > 0) {
    for (const std::string& name : RealStateNames(problem)) derivatives.inputs.insert(name);
  }
  ASSIGN_OR_RETURN(stepper_, problem.simulator->NewStepper(problem, derivatives, *tape_->runtime.resident));
  RETURN_IF_ERROR(UpdateStatuses());
  if (plan.keeps_residuals) return absl::OkStatus();

  for (int64_t i = 0; i * plan.spacing < step_; ++i) {
    checkpoints_.push_back({i * plan.spacing, tape_->store.state(i), false});
  }
  // A linear VJP may never need it.
  return stepper_->is_linear() ? absl::OkStatus() : TakeWindow();
}

absl::Status Vjp::TakeWindow() {
  const CheckpointPlan& plan = tape_->plan;
  Device& device = tape_->runtime.device();
  ASSIGN_OR_RETURN(window_,
                   StepStore::Allocate(device, stepper_->footprint(), plan.window, plan.window, "the VJP"));
  ASSIGN_OR_RETURN(spares_, StepStore::Allocate(device, stepper_->footprint(), plan.spare, 0, "the VJP"));
  has_window_ = true;
  return absl::OkStatus();
}

absl::Status Vjp::AskForStatuses() {
  return backlog_.Add(stepper_->MemberStatuses(),
                      [this](const std::vector<absl::Status>& latest) { return TakeStatuses(latest); });
}

absl::Status Vjp::UpdateStatuses() {
  RETURN_IF_ERROR(AskForStatuses());
  return backlog_.Settle();
}

absl::Status Vjp::TakeStatuses(const std::vector<absl::Status>& latest) {
  const Simulation& problem = tape_->simulation;
  for (int64_t member = 0; member < problem.members; ++member) {
    if (latest[member].ok() || !member_statuses_[member].ok()) continue;
    member_statuses_[member] = norms_ ? norms_->Explain(member, latest[member]) : latest[member];
  }
  if (!problem.batched) return member_statuses_[0];
  for (const std::string& name : request_.wrt) {
    if (request_.by_member || problem.inputs.at(name).batched) continue;
    RETURN_IF_ERROR(RequireAllMembers(member_statuses_, "without by_member, the gradient of " + name));
  }
  // A rollout stops when no member is left, and then its tape is not whole.
  if (std::ranges::none_of(member_statuses_, &absl::Status::ok)) done_ = true;
  return absl::OkStatus();
}

absl::Status Vjp::AddCotangent(const Probe& probe, const Tensor& frame, const std::byte* state) {
  const Simulation& problem = tape_->simulation;
  const Shape shape = Concat({problem.members}, problem.outputs.at(probe.output).shape);
  if (probe.pick.is_whole()) return stepper_->AddCotangent(probe.output, frame.Reshaped(shape), state);
  if (stepper_->PicksInPlace(probe.output))
    return stepper_->AddPickedCotangent(probe.output, probe.pick, frame, state);
  return stepper_->AddCotangent(
      probe.output, Tensor(shape, probe.pick.ApplyTranspose(frame.values(), problem.members)), state);
}

Tensor Vjp::CotangentOf(const Visit& visit) const {
  const Probe& probe = tape_->probes[visit.probe];
  if (probe.frames.size() == 1) return request_.cotangents.at(probe.key);
  const int64_t each = ElementCount(probe.pick.shape());
  const int64_t members = tape_->simulation.members;
  return request_.cotangents.at(probe.key).Visit([&]<class Number>(std::span<const Number> given) {
    std::vector<Number> frame;
    frame.reserve(members * each);
    for (int64_t member = 0; member < members; ++member) {
      const auto first = given.begin() + (member * std::ssize(probe.frames) + visit.frame) * each;
      frame.insert(frame.end(), first, first + each);
    }
    return Tensor::Of({members * each}, std::move(frame));
  });
}

// Those of `step_`, which complete its adjoint. An output that is not state has a derivative that depends on
// the state.
absl::Status Vjp::AddCotangents(const std::byte* state) {
  const std::vector<Probe>& probes = tape_->probes;
  for (; !visits_.empty() && visits_.back().step == step_; visits_.pop_back())
    RETURN_IF_ERROR(AddCotangent(probes[visits_.back().probe], CotangentOf(visits_.back()), state));
  for (const auto& [key, cotangent] : std::exchange(frame_cotangents_, {}))
    RETURN_IF_ERROR(AddCotangent(*std::ranges::find(probes, key, &Probe::key), cotangent, state));
  if (!norms_) return absl::OkStatus();
  RETURN_IF_ERROR(UpdateStatuses());
  return norms_->Record(step_, *stepper_, member_statuses_);
}

absl::Status Vjp::Reverse(std::byte* from, std::byte* to, std::byte* residuals) {
  RETURN_IF_ERROR(AddCotangents(to));
  stepper_->Reverse(--step_, from, to, residuals);
  return EndWindow();
}

// Drops the adjoint if a window of `truncate` steps ends here.
absl::Status Vjp::EndWindow() {
  if (request_.truncate == 0 || step_ == 0 || step_ % request_.truncate != 0) return absl::OkStatus();
  return stepper_->DropAdjoint();
}

// Whether reversing the next step, or a cotangent before it, reads the state.
bool Vjp::NeedsState() const {
  if (!stepper_->is_linear()) return true;
  const auto is_state = [&](const Probe& probe) { return tape_->simulation.inputs.contains(probe.output); };
  for (auto visit = visits_.rbegin(); visit != visits_.rend() && visit->step == step_; ++visit) {
    if (!is_state(tape_->probes[visit->probe])) return true;
  }
  return std::ranges::any_of(tape_->probes, [&](const Probe& probe) {
    return frame_cotangents_.contains(probe.key) && !is_state(probe);
  });
}

absl::StatusOr<int64_t> Vjp::ReverseFused(int64_t most) {
  RETURN_IF_ERROR(AddCotangents(nullptr));
  int64_t end = std::max<int64_t>(step_ - (norms_ ? 1 : most), visits_.empty() ? 0 : visits_.back().step);
  if (request_.truncate > 0) end = std::max(end, (step_ - 1) / request_.truncate * request_.truncate);
  stepper_->ReverseFused(step_, step_ - end);
  const int64_t taken = std::exchange(step_, end) - end;
  for (; !checkpoints_.empty() && checkpoints_.back().step >= step_; checkpoints_.pop_back()) {
    if (checkpoints_.back().spare) --spares_used_;
    in_run_ = false;
  }
  RETURN_IF_ERROR(EndWindow());
  return taken;
}

void Vjp::PlanNextRun() {
  const CheckpointPlan& plan = tape_->plan;
  run_step_ = checkpoints_.back().step;
  const int64_t windows = DivideUp(step_ - run_step_, plan.window);
  run_end_ = windows == 1
                 ? step_
                 : run_step_ + plan.window * WindowsToNextCheckpoint(windows, plan.spare - spares_used_);
  in_run_ = true;
}

// Moves a run that ends in a new checkpoint on by up to `most` steps, and returns how many.
int64_t Vjp::Recompute(int64_t most) {
  const Checkpoint start = checkpoints_.back();
  // Alternates between two states so as to end in the spare one.
  const auto state_at = [&](int64_t step) {
    if (step == start.step) return start.state;
    return (run_end_ - step) % 2 == 0 ? spares_.state(spares_used_) : window_.state(0);
  };
  const int64_t count = stepper_->footprint().fuses_steps ? std::min(most, run_end_ - run_step_) : 1;
  if (count > 1) {
    stepper_->AdvanceFused(run_step_, count, state_at(run_step_), state_at(run_step_ + count));
  } else {
    stepper_->Advance(run_step_, state_at(run_step_), state_at(run_step_ + 1), window_.residuals(0));
  }
  run_step_ += count;
  in_run_ = run_step_ < run_end_;
  if (!in_run_) checkpoints_.push_back({run_end_, spares_.state(spares_used_++), true});
  return count;
}

// Recomputes or reverses at least one step and at most `most`, and returns how many.
absl::StatusOr<int64_t> Vjp::TakeSteps(int64_t most) {
  if (!NeedsState()) return ReverseFused(most);
  const StepStore& kept = tape_->store;
  if (tape_->plan.keeps_residuals) {
    RETURN_IF_ERROR(Reverse(kept.state(step_ - 1), kept.state(step_), kept.residuals(step_ - 1)));
    return 1;
  }
  if (!has_window_) RETURN_IF_ERROR(TakeWindow());
  if (!in_run_) PlanNextRun();
  if (run_end_ < step_) return Recompute(most);
  const Checkpoint start = checkpoints_.back();
  const bool filling = run_step_ < run_end_;
  const int64_t step = filling ? run_step_++ : step_ - 1;
  const int64_t slot = step - start.step;
  std::byte* const from = slot == 0 ? start.state : window_.state(slot - 1);
  if (filling) {
    stepper_->Advance(step, from, window_.state(slot), window_.residuals(slot));
    return 1;
  }
  RETURN_IF_ERROR(Reverse(from, window_.state(slot), window_.residuals(slot)));
  if (slot > 0) return 1;
  if (start.spare) --spares_used_;
  checkpoints_.pop_back();
  in_run_ = false;
  return 1;
}

absl::Status Vjp::RunSlice(const YieldCallback& yield) {
  stepper_->SetYieldCallback(yield);
  for (int64_t left = StepsPerSlice(stepper_->footprint(), tape_->runtime.device()); !done_ && left > 0;) {
    if (step_ > 0) {
      ASSIGN_OR_RETURN(const int64_t taken, TakeSteps(left));
      tape_->runtime.CountSteps(taken * tape_->simulation.members);
      left -= taken;
    } else {
      RETURN_IF_ERROR(AddCotangents(tape_->store.state(0)));
      done_ = true;
    }
  }
  RETURN_IF_ERROR(AskForStatuses());
  return done_ ? backlog_.Settle() : backlog_.EndSlice();
}

absl::Status Vjp::SetInputsAt(int64_t step, const TensorMap& rows) {
  for (const auto& [name, values] : rows) RETURN_IF_ERROR(stepper_->SetInputAt(name, step, values));
  return absl::OkStatus();
}

absl::Status Vjp::StepBack(TensorMap cotangents, const YieldCallback& yield) {
  frame_cotangents_ = std::move(cotangents);
  if (step_ == 0) return RunToEnd(*this, yield);
  stepper_->SetYieldCallback(yield);
  const int64_t slice = StepsPerSlice(stepper_->footprint(), tape_->runtime.device());
  // It may first have to recompute a long way.
  for (int64_t taken = 1, frame = step_; !done_ && step_ == frame; ++taken) {
    RETURN_IF_ERROR(TakeSteps(1).status());
    tape_->runtime.CountSteps(tape_->simulation.members);
    if (taken % slice != 0) continue;
    RETURN_IF_ERROR(AskForStatuses());
    RETURN_IF_ERROR(backlog_.EndSlice());
    if (yield) RETURN_IF_ERROR(yield());
  }
  return UpdateStatuses();
}

// The transpose of repeating one member's `given` shape until it is `whole`, which is a sum.
absl::StatusOr<Tensor> Vjp::Fold(const std::string& name, const Tensor& whole, const Shape& given,
                                 bool by_member) {
  const Simulation& problem = tape_->simulation;
  const Shape shape = by_member ? problem.WithMembers(given) : given;
  const int64_t each = ElementCount(given);
  const int64_t full = whole.size() / problem.members;
  // Weights that differ by member are many, and have nothing to sum.
  if (ElementCount(shape) == whole.size() && std::ranges::all_of(member_statuses_, &absl::Status::ok) &&
      whole.IsFinite(problem.dtype()))
    return whole.Reshaped(shape).As(problem.dtype());
  std::vector<double> sums(ElementCount(shape));
  absl::Status not_finite =
      StepError(reason::kNotFinite, step_, "the gradient of " + name + " is not finite");
  // A member's terms are added up first, so that the members' own gradients give the same sum.
  std::vector<double> own;
  for (int64_t member = 0; member < problem.members; ++member) {
    if (!member_statuses_[member].ok()) continue;
    own.assign(each, 0);
    whole.Visit([&](const auto terms) {
      for (int64_t first = member * full; first < (member + 1) * full; first += each) {
        for (int64_t i = 0; i < each; ++i) own[i] += terms[first + i];
      }
    });
    if (!AllFinite(own, problem.dtype())) {
      absl::Status error = norms_ ? norms_->Explain(member, not_finite) : not_finite;
      if (!by_member) return error;
      member_statuses_[member] = error;
    }
    for (int64_t i = 0; i < each; ++i) sums[(by_member ? member * each : 0) + i] += own[i];
  }
  if (!by_member && !AllFinite(sums, problem.dtype())) return not_finite;
  return Tensor(shape, std::move(sums), problem.dtype());
}

absl::StatusOr<TensorMap> Vjp::Collect(
    const std::vector<std::string>& names,
    const std::function<absl::StatusOr<Tensor>(const std::string&)>& gradient) {
  // A member may fail on its last gradient, and then its earlier ones must be made again as zeros.
  while (true) {
    const auto sound = std::ranges::count_if(member_statuses_, &absl::Status::ok);
    TensorMap gradients;
    for (const std::string& name : names) {
      if (gradients.contains(name)) continue;
      ASSIGN_OR_RETURN(gradients[name], gradient(name));
    }
    if (std::ranges::count_if(member_statuses_, &absl::Status::ok) == sound) return gradients;
    RETURN_IF_ERROR(UpdateStatuses());
  }
}

absl::StatusOr<TensorMap> Vjp::Gradients() {
  const Simulation& problem = tape_->simulation;
  return Collect(request_.wrt, [&](const std::string& name) -> absl::StatusOr<Tensor> {
    const BoundInput& input = problem.inputs.at(name);
    ASSIGN_OR_RETURN(Tensor whole, stepper_->Gradient(name));
    for (const std::string& follower : problem.FollowersOf(name)) {
      ASSIGN_OR_RETURN(const Tensor through, stepper_->Gradient(follower));
      whole = AddScaled(whole, 1, through);
    }
    return Fold(name, whole, input.shape, problem.batched && (input.batched || request_.by_member));
  });
}

absl::StatusOr<TensorMap> Vjp::GradientsAt(int64_t step, const TensorMap& given) {
  const Simulation& problem = tape_->simulation;
  return Collect(KeysOf(given), [&](const std::string& name) -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const Tensor whole, stepper_->GradientAt(name, step));
    const Shape& shape = given.at(name).shape();
    if (problem.batched && shape.size() == whole.shape().size())
      return Fold(name, whole, {shape.begin() + 1, shape.end()}, true);
    if (request_.by_member && problem.batched) return Fold(name, whole, shape, true);
    RETURN_IF_ERROR(RequireAllMembers(member_statuses_, "without by_member, the gradient of " + name));
    return Fold(name, whole, shape, false);
  });
}

std::optional<Tensor> Vjp::adjoint_norms() const {
  return norms_ ? std::optional(norms_->AsTensor()) : std::nullopt;
}

}  // namespace pullback
