#include "core/study/minimize.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/study/domain.h"

namespace pullback {
namespace {

using Vector = Eigen::VectorXd;

constexpr size_t kMemory = 10;  // The steps that L-BFGS remembers.

Eigen::Map<const Vector> View(const std::vector<double>& values) {
  return {values.data(), std::ssize(values)};
}

Tensor Copy(const Eigen::Ref<const Vector>& vector) {
  return {{vector.size()}, {vector.begin(), vector.end()}};
}

absl::Status CheckOptions(const MinimizerOptions& options) {
  const auto positive = [](double x) { return x > 0 && std::isfinite(x); };
  if (options.iterations < 0) {
    return InvalidValue("optimizer.iterations", static_cast<double>(options.iterations),
                        "must be at least 0");
  }
  for (const auto& [name, value] :
       {std::pair{"learning_rate", options.learning_rate}, {"clip_norm", options.clip_norm.value_or(1)}}) {
    if (!positive(value))
      return InvalidValue(absl::StrCat("optimizer.", name), value, "must be more than 0 and finite");
  }
  for (const auto& [name, value] : {std::pair{"beta1", options.beta1}, {"beta2", options.beta2}}) {
    if (!(value >= 0 && value < 1))
      return InvalidValue(absl::StrCat("optimizer.", name), value, "must be at least 0 and under 1");
  }
  if (!(options.tolerance >= 0))
    return InvalidValue("optimizer.tolerance", options.tolerance, "must be at least 0");
  if (options.clip_norm && options.method == Method::kLbfgs) {
    return InvalidValue("optimizer.clip_norm", *options.clip_norm,
                        "L-BFGS needs the true gradient, so takes no clipping");
  }
  return absl::OkStatus();
}

class Minimizer {
 public:
  Minimizer(const Minimization& problem, const MinimizerOptions& options)
      : problem_(problem),
        options_(options),
        mean_(Vector::Zero(std::ssize(problem.start))),
        square_(mean_) {}

  absl::Status Run() {
    const MinimizerState* const resume = problem_.resume;
    if (resume != nullptr) RETURN_IF_ERROR(Recall(*resume));
    ASSIGN_OR_RETURN(current_, EvaluateInBox(View(resume != nullptr ? resume->x.values() : problem_.start)));
    for (int64_t iteration = resume != nullptr ? resume->iteration : 0;; ++iteration) {
      const double norm = Free(View(current_.gradient)).stableNorm();
      Stop stop = iteration >= options_.iterations ? Stop::kIterations : Stop::kNotYet;
      if (norm <= options_.tolerance && !problem_.noisy) stop = Stop::kConverged;
      RETURN_IF_ERROR(problem_.report({iteration, current_, norm, stop, [&] { return State(iteration); }}));
      if (stop != Stop::kNotYet) return absl::OkStatus();
      const absl::StatusOr<bool> moved =
          options_.method == Method::kLbfgs ? StepLbfgs() : StepFirstOrder(iteration + 1);
      if (!moved.ok()) return Prefixed(moved.status(), absl::StrCat("iteration ", iteration + 1, ": "));
      if (!*moved) return problem_.report({iteration + 1, current_, norm, Stop::kNoDescent});
    }
  }

 private:
  struct Curvature {
    Vector step;
    Vector gradient_change;
  };

  MinimizerState State(int64_t iteration) const {
    MinimizerState state{iteration, Copy(View(current_.x))};
    if (options_.method == Method::kAdam) state.memory = {Copy(mean_), Copy(square_)};
    for (const Curvature& pair : history_) {
      state.memory.push_back(Copy(pair.step));
      state.memory.push_back(Copy(pair.gradient_change));
    }
    return state;
  }

  // The state may have come from a file.
  absl::Status Recall(const MinimizerState& state) {
    const std::vector<Tensor>& memory = state.memory;
    const auto fits = [&](const Tensor& vector) { return vector.size() == mean_.size(); };
    const bool adam = options_.method == Method::kAdam;
    if (!fits(state.x) || !std::ranges::all_of(memory, fits) || memory.size() % 2 != 0 ||
        memory.size() > 2 * kMemory || (adam && memory.size() != 2)) {
      return Error(absl::StatusCode::kFailedPrecondition, reason::kOtherOptimization,
                   "resume is true, but the kept state is not of these variables and this method");
    }
    for (size_t i = 0; i < memory.size(); i += 2) {
      Curvature pair{View(memory[i].values()), View(memory[i + 1].values())};
      if (adam) {
        mean_ = std::move(pair.step);
        square_ = std::move(pair.gradient_change);
      } else {
        history_.push_back(std::move(pair));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Sample> EvaluateInBox(const Vector& x) const {
    const Vector inside = x.cwiseMax(View(problem_.lower)).cwiseMin(View(problem_.upper));
    if (!x.allFinite()) {
      return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                   "the update is not finite; try a smaller learning_rate");
    }
    return problem_.evaluate({inside.begin(), inside.end()});
  }

  // Zeroes the variables that sit on a bound which the gradient pushes them through.
  Vector Free(Vector vector) const {
    for (int64_t i = 0; i < vector.size(); ++i) {
      const double x = current_.x[i];
      const double slope = current_.gradient[i];
      if ((x <= problem_.lower[i] && slope > 0) || (x >= problem_.upper[i] && slope < 0)) vector[i] = 0;
    }
    return vector;
  }

  absl::StatusOr<bool> StepFirstOrder(int64_t iteration) {
    Vector direction = Free(View(current_.gradient));
    if (const double norm = direction.stableNorm(); options_.clip_norm && norm > *options_.clip_norm) {
      direction *= *options_.clip_norm / norm;
    }
    if (options_.method == Method::kAdam) {
      constexpr double kEpsilon = 1e-8;
      mean_ = options_.beta1 * mean_ + (1 - options_.beta1) * direction;
      square_ = options_.beta2 * square_ + (1 - options_.beta2) * direction.cwiseAbs2();
      if (!square_.allFinite()) {
        return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                     "the gradient's square is not finite; set clip_norm or scale the objective");
      }
      const auto unbiased = [&](const Vector& average, double beta) -> Eigen::ArrayXd {
        return average / (1 - std::pow(beta, iteration));
      };
      direction = unbiased(mean_, options_.beta1) / (unbiased(square_, options_.beta2).sqrt() + kEpsilon);
    }
    ASSIGN_OR_RETURN(current_, EvaluateInBox(View(current_.x) - options_.learning_rate * direction));
    return true;
  }

  // The two-loop recursion, on the free variables.
  Vector LbfgsDirection() const {
    Vector direction = -Free(View(current_.gradient));
    std::vector<std::pair<Curvature, double>> used;  // The newest first.
    for (auto pair = history_.rbegin(); pair != history_.rend(); ++pair) {
      Curvature free{Free(pair->step), Free(pair->gradient_change)};
      const double curvature = free.step.dot(free.gradient_change);
      if (!(curvature > 1e-10 * free.step.norm() * free.gradient_change.norm())) continue;
      const double weight = free.step.dot(direction) / curvature;
      direction -= weight * free.gradient_change;
      used.emplace_back(std::move(free), weight);
    }
    if (used.empty()) return options_.learning_rate * direction.stableNormalized();
    const Curvature& newest = used.front().first;
    direction *= newest.step.dot(newest.gradient_change) / newest.gradient_change.squaredNorm();
    for (auto entry = used.rbegin(); entry != used.rend(); ++entry) {
      const auto& [pair, weight] = *entry;
      direction +=
          (weight - pair.gradient_change.dot(direction) / pair.step.dot(pair.gradient_change)) * pair.step;
    }
    return direction;
  }

  // Bisects for the weak Wolfe conditions, along the path that the box bends. Empty if nothing is lower.
  absl::StatusOr<std::optional<Sample>> SearchLine(const Vector& direction) const {
    constexpr int kTrials = 30;
    constexpr double kDecrease = 1e-4;
    constexpr double kFlatten = 0.9;
    std::optional<Sample> best;
    double too_short = 0;
    double too_long = std::numeric_limits<double>::infinity();
    double length = 1;
    for (int trial = 0; trial < kTrials; ++trial) {
      absl::StatusOr<Sample> sample = EvaluateInBox(View(current_.x) + length * direction);
      if (!sample.ok() && !IsOutsideDomain(sample.status())) return sample.status();
      if (sample.ok() && sample->x == (best ? best->x : current_.x)) break;
      const Vector step = sample.ok() ? Vector(View(sample->x) - View(current_.x)) : direction;
      const double slope = View(current_.gradient).dot(step);
      if (sample.ok() && sample->loss < (best ? best->loss : current_.loss) &&
          sample->loss <= current_.loss + kDecrease * slope) {
        best = *std::move(sample);
        if (View(best->gradient).dot(step) >= kFlatten * slope) break;
        too_short = length;
      } else {
        too_long = length;
      }
      length = std::isinf(too_long) ? 4 * length : (too_short + too_long) / 2;
    }
    return best;
  }

  absl::StatusOr<bool> StepLbfgs() {
    ASSIGN_OR_RETURN(std::optional<Sample> next, SearchLine(LbfgsDirection()));
    if (!next && !history_.empty()) {
      history_.clear();
      ASSIGN_OR_RETURN(next, SearchLine(LbfgsDirection()));
    }
    if (!next) return false;
    history_.push_back({View(next->x) - View(current_.x), View(next->gradient) - View(current_.gradient)});
    if (history_.size() > kMemory) history_.pop_front();
    current_ = *std::move(next);
    return true;
  }

  const Minimization& problem_;
  const MinimizerOptions& options_;
  Sample current_;
  Vector mean_;  // Adam's running averages of the gradient and its square.
  Vector square_;
  std::deque<Curvature> history_;  // L-BFGS's, the oldest first.
};

}  // namespace

absl::Status Minimize(const Minimization& problem, const MinimizerOptions& options) {
  RETURN_IF_ERROR(CheckOptions(options));
  return Minimizer(problem, options).Run();
}

}  // namespace pullback
