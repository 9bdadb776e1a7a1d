#include "core/rollout/stability.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/random.h"
#include "core/exec/step_error.h"
#include "core/rollout/tape.h"

namespace pullback {
namespace {

// A step that is 0.2% too long grows a thousandfold in four rounds. The end is checked for longer, since it
// is checked seldom.
constexpr int kStepsInRound = 16;
constexpr int kRoundsAtStart = 4;
constexpr int kRoundsAtEnd = 32;
// Right at the limit, a stable motion grows by twice its number of steps.
constexpr double kSureGrowth = 1e3;
constexpr double kSureGrowthInRound = 1.5;
// A stable run's energy stays within this many times what it had to draw on.
constexpr double kMostGain = 3;
constexpr int64_t kLeastStepsForEnergy = 16;
// Of the safe dt. Steps so short are not to blame.
constexpr double kHarmlessDt = 0.05;

double Inner(const TensorMap& a, const TensorMap& b, int64_t member, int64_t members) {
  double sum = 0;
  for (const auto& [name, tensor] : a) {
    const int64_t each = tensor.size() / members;
    sum += tensor.Visit([&, &name = name](const auto first) {
      return b.at(name).Visit([&](const auto second) {
        return std::transform_reduce(first.begin() + member * each, first.begin() + (member + 1) * each,
                                     second.begin() + member * each, 0.0, std::plus(),
                                     std::multiplies<double>());
      });
    });
  }
  return sum;
}

// The passive body at rest. A controller with a high gain overshoots too, but it saturates.
void Isolate(const StepLimit& limit, Problem& problem) {
  limit.RemoveImpacts(problem);
  std::erase_if(problem.inputs, [](const auto& entry) { return entry.first.starts_with("policy_"); });
  for (const std::string& name : limit.Velocities()) {
    BoundInput& input = problem.inputs.at(name);
    input.values = Tensor(0);
    input.batched = false;
  }
  problem.settings["start_step"] = 0.0;
  problem.settings["allow_unstable"] = true;
}

void KeepMembers(Problem& problem, std::span<const int64_t> members) {
  problem.members = std::ssize(members);
  problem.member_statuses.assign(members.size(), absl::OkStatus());
  for (auto& [name, input] : problem.inputs) {
    if (!input.batched) continue;
    const int64_t each = ElementCount(input.shape);
    std::vector<double> values;
    input.values.Visit([&](const auto all) {
      for (const int64_t member : members)
        values.insert(values.end(), all.begin() + member * each, all.begin() + (member + 1) * each);
    });
    input.values = Tensor(Concat({problem.members}, input.shape), std::move(values));
  }
}

}  // namespace

double DtToSuggest(double dt) {
  // Resonances between a body's modes and the step set in from about 0.7 of the limit.
  if (dt == 0) return 0;
  const double digit = std::pow(10, std::floor(std::log10(0.5 * dt)) - 1);
  return std::floor(0.5 * dt / digit) * digit;
}

StabilityCheck::StabilityCheck(const Simulation& simulation, const Runtime& runtime, bool is_driven)
    : simulation_(simulation),
      runtime_(runtime),
      limit_(simulation.steps() > 0 && simulation.settings.contains("allow_unstable") &&
                     !simulation.Flag("allow_unstable")
                 ? simulation.simulator->StepLimitOf(simulation)
                 : nullptr),
      is_passive_(limit_ != nullptr && !is_driven && !simulation.inputs.at("actuation").given &&
                  !simulation.inputs.contains("policy_w0") && !simulation.inputs.contains("tool_shape")) {}

std::string StabilityCheck::Cure(int64_t member, double safe_dt) const {
  return absl::StrCat("at most ", DtToSuggest(safe_dt), " for a stable step",
                      limit_->Advice(simulation_, member));
}

// The exploded state says little of how stiff the true one is.
std::string StabilityCheck::CureAfterFailure(int64_t member) const {
  return Cure(member, std::min(limit_->SafeDt(simulation_, member), simulation_.Number("dt") / 2));
}

absl::Status StabilityCheck::CheckStart(const YieldCallback& yield,
                                        std::vector<absl::Status>& statuses) const {
  // A short rollout that goes on from another would spend most of its time here. Its end is checked still.
  if (simulation_.start_step() > 0 && simulation_.steps() < int64_t{kRoundsAtStart} * kStepsInRound)
    return absl::OkStatus();
  const double dt = simulation_.Number("dt");
  const bool differ = std::ranges::any_of(limit_->Inputs(), [&](const std::string& name) {
    return simulation_.inputs.contains(name) && simulation_.inputs.at(name).batched;
  });
  std::vector<double> safe_dts;
  std::vector<int64_t> suspects;
  for (int64_t member = 0; member < simulation_.members; ++member) {
    safe_dts.push_back(differ || member == 0 ? limit_->SafeDt(simulation_, member) : safe_dts[0]);
    if (statuses[member].ok() && dt > safe_dts.back()) suspects.push_back(member);
  }
  if (suspects.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(suspects, FindUnstable(simulation_, std::move(suspects), kRoundsAtStart, yield));
  for (const int64_t member : suspects)
    statuses[member] =
        InvalidValue("settings.dt", dt, "that is unstable; take " + Cure(member, safe_dts[member]));
  return absl::OkStatus();
}

bool StabilityCheck::WatchesEnergy() const {
  return is_passive_ && simulation_.steps() >= kLeastStepsForEnergy;
}

std::vector<int64_t> StabilityCheck::Reversed(const TensorMap& before, const TensorMap& after) const {
  std::vector<int64_t> members;
  for (int64_t member = 0; member < simulation_.members; ++member) {
    const auto inner = [&](const TensorMap& a, const TensorMap& b) {
      return Inner(a, b, member, simulation_.members);
    };
    if (!(inner(before, after) >= -0.5 * inner(before, before))) members.push_back(member);
  }
  return members;
}

bool StabilityCheck::GainsEnergy(const Problem& end, int64_t member) const {
  const std::optional<StepLimit::Energy> first = limit_->EnergyOf(simulation_, member);
  const std::optional<StepLimit::Energy> last = limit_->EnergyOf(end, member);
  if (!first || !last) return false;
  const double supplied = first->scale + std::max(first->gravity - last->gravity, 0.0);
  return !(std::abs(last->total - first->total) <= kMostGain * supplied) &&
         simulation_.Number("dt") >
             kHarmlessDt * std::fmin(limit_->SafeDt(simulation_, member), limit_->SafeDt(end, member));
}

absl::Status StabilityCheck::CheckEnd(const SceneValues& state, std::vector<int64_t> suspects,
                                      const YieldCallback& yield, std::vector<absl::Status>& statuses) const {
  Problem end = simulation_;
  for (const auto& [name, values] : simulation_.batched ? state.batch : state.inputs) {
    BoundInput& input = end.inputs.at(name);
    input.values = values;
    input.batched = simulation_.batched;
    input.shape = input.full_shape;
  }
  const auto fail = [&](int64_t member) {
    statuses[member] = StepError(reason::kSimulationFailed, simulation_.steps() - 1,
                                 "the steps have become unstable; try a dt of " + CureAfterFailure(member));
  };
  for (int64_t member = 0; member < end.members && WatchesEnergy(); ++member) {
    if (statuses[member].ok() && GainsEnergy(end, member)) fail(member);
  }
  std::erase_if(suspects, [&](int64_t member) {
    return !statuses[member].ok() || simulation_.Number("dt") <= limit_->SafeDt(end, member);
  });
  if (suspects.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(suspects, FindUnstable(std::move(end), std::move(suspects), kRoundsAtEnd, yield));
  std::ranges::for_each(suspects, fail);
  return absl::OkStatus();
}

absl::Status StabilityCheck::Explained(const absl::Status& failure, int64_t member) const {
  if (failure.ok() || limit_ == nullptr) return failure;
  const double safe_dt = limit_->SafeDt(simulation_, member);
  // A body may have stiffened before it overflowed.
  if (!(simulation_.Number("dt") > (ReasonOf(failure) == reason::kNotFinite ? kHarmlessDt : 1) * safe_dt))
    return failure;
  return Error(failure.code(), ReasonOf(failure).c_str(),
               absl::StrCat(failure.message(), ". dt may need to be ", CureAfterFailure(member)));
}

absl::StatusOr<std::vector<int64_t>> StabilityCheck::FindUnstable(Problem at, std::vector<int64_t> suspects,
                                                                  int rounds,
                                                                  const YieldCallback& yield) const {
  Isolate(*limit_, at);
  // Only the suspects run. In a batch of policies, one stands for all.
  const bool differ = std::ranges::any_of(at.inputs, [](const auto& entry) { return entry.second.batched; });
  if (const size_t count = differ ? suspects.size() : 1; std::cmp_less(count, at.members)) {
    KeepMembers(at, std::span(suspects).first(count));
    std::vector<int64_t> places(count);
    std::iota(places.begin(), places.end(), 0);
    ASSIGN_OR_RETURN(places, FindUnstable(std::move(at), places, rounds, yield));
    for (int64_t& place : places) place = suspects[place];
    return differ || places.empty() ? places : suspects;
  }
  const std::vector<std::string> names = velocities();
  // The session keeps the arrays of the scene itself.
  ResidentArrays resident(runtime_.device());
  StepStore store;
  ASSIGN_OR_RETURN(const std::unique_ptr<Stepper> stepper,
                   simulation_.simulator->NewStepper(
                       at, {.mode = Mode::kJvp, .inputs = {names.begin(), names.end()}}, resident));
  ASSIGN_OR_RETURN(store, StepStore::Allocate(runtime_.device(), stepper->footprint(), 2, 1,
                                              "the check of the step's stability"));
  Random random(0);
  double first_size = 0;
  for (const std::string& name : names) {
    BoundInput tangent = at.inputs.at(name);
    tangent.shape = tangent.full_shape;
    // Small, so that it has room to grow in float32.
    tangent.values = random.Normal(tangent.shape, 0, 1e-12);
    first_size = std::hypot(first_size, std::sqrt(Dot(tangent.values, tangent.values)));
    RETURN_IF_ERROR(stepper->SetTangent(name, tangent));
  }
  RETURN_IF_ERROR(stepper->WriteInitialState(store.state(0)));
  stepper->SetYieldCallback(yield);
  const auto advance = [&](int steps) -> absl::StatusOr<TensorMap> {
    for (int step = 0; step < steps; ++step) {
      if (yield) RETURN_IF_ERROR(yield());
      stepper->Advance(0, store.state(0), store.state(1), store.residuals(0));
    }
    TensorMap tangents;
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(tangents[name], stepper->OutputTangent(name, store.state(1)).Get());
    }
    return tangents;
  };

  std::vector<double> last_sizes(at.members, first_size);
  std::vector<int64_t> unstable;
  for (int round = 0; round < rounds && !suspects.empty(); ++round) {
    ASSIGN_OR_RETURN(const TensorMap before, advance(kStepsInRound - 1));
    ASSIGN_OR_RETURN(const TensorMap after, advance(1));
    ASSIGN_OR_RETURN(const std::vector<absl::Status> statuses, stepper->MemberStatuses().Get());
    std::erase_if(suspects, [&](int64_t member) {
      // A step that fails by itself has an error of its own.
      if (!statuses[member].ok() && ReasonOf(statuses[member]) != reason::kNotFinite) return true;
      const auto size_of = [&](const TensorMap& a) { return std::sqrt(Inner(a, a, member, at.members)); };
      const double size = size_of(after);
      const double last_size = std::exchange(last_sizes[member], size);
      const bool grows = size > kSureGrowth * first_size && size > kSureGrowthInRound * last_size;
      const bool alternates = Inner(before, after, member, at.members) < -0.8 * size * size_of(before);
      if (!std::isfinite(size) || (grows && alternates)) unstable.push_back(member);
      // Buckling grows too, and would overflow in the end.
      return !std::isfinite(size) || (grows && alternates) || size > 1e12 * first_size;
    });
  }
  return unstable;
}

}  // namespace pullback
