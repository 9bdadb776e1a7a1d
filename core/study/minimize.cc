#include "core/study/minimize.h"

#include <Eigen/Core>
#include <algorithm>
#include <cfloat>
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
// Of a variable's size. A hundred such steps can take it a few times that far, and still settle.
constexpr double kDefaultStep = 0.05;
constexpr int64_t kPacedNumbers = int64_t{1} << 18;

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
  for (const auto& [name, value] : {std::pair{"learning_rate", options.learning_rate.value_or(1)},
                                    {"clip_norm", options.clip_norm.value_or(1)}}) {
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

class Descent : public Minimizer {
 public:
  Descent(Minimization problem, const MinimizerOptions& options)
      : problem_(std::move(problem)),
        options_(options),
        mean_(Vector::Zero(std::ssize(problem_.start))),
        square_(mean_),
        rate_(options.learning_rate.value_or(kDefaultStep)),
        sizes_(options.learning_rate || problem_.sizes.empty() ? Vector::Ones(mean_.size())
                                                               : Vector(View(problem_.sizes))) {}

  absl::Status Begin() {
    const MinimizerState* const resume = problem_.resume;
    if (resume == nullptr) return Want(View(problem_.start));
    RETURN_IF_ERROR(Recall(*resume));
    iteration_ = resume->iteration;
    return Want(View(resume->x.values()));
  }

  const std::vector<double>* wanted() const override { return wanted_ ? &*wanted_ : nullptr; }

  absl::Status Take(absl::StatusOr<Sample> sample) override {
    wanted_.reset();
    if (!sample.ok() && !(line_ && IsOutsideDomain(sample.status()))) return InUpdate(sample.status());
    if (!line_) return Arrive(*std::move(sample));
    RETURN_IF_ERROR(problem_.pace());
    const bool goes_on = Judge(std::move(sample));
    RETURN_IF_ERROR(problem_.pace());
    if (goes_on && WantTrial()) return absl::OkStatus();
    std::optional<Sample> next = std::move(line_->best);
    if (!next) return SearchAfresh();
    history_.push_back({View(next->x) - View(current_.x), View(next->gradient) - View(current_.gradient)});
    if (history_.size() > kMemory) history_.pop_front();
    return Arrive(*std::move(next));
  }

 private:
  struct Curvature {
    Vector step;
    Vector gradient_change;
  };

  // A search that bisects for the weak Wolfe conditions, along the path that the box bends.
  struct Line {
    Vector direction;
    std::optional<Sample> best;
    std::optional<double> promise;  // The most that the loss could fall on it, by its first trial's slope.
    int trials = 0;
    double length = 1;
    double too_short = 0;
    double too_long = std::numeric_limits<double>::infinity();

    void Bisect() { length = std::isinf(too_long) ? 4 * length : (too_short + too_long) / 2; }
  };

  absl::Status InUpdate(const absl::Status& status) const {
    return updating_ ? Prefixed(status, absl::StrCat("iteration ", iteration_, ": ")) : status;
  }

  absl::Status Arrive(Sample sample) {
    current_ = std::move(sample);
    RETURN_IF_ERROR(problem_.pace());
    norm_ = Free(View(current_.gradient)).stableNorm();
    RETURN_IF_ERROR(problem_.pace());
    Stop stop = iteration_ >= options_.iterations ? Stop::kIterations : Stop::kNotYet;
    if (norm_ <= options_.tolerance && !problem_.noisy) stop = Stop::kConverged;
    RETURN_IF_ERROR(problem_.report({iteration_, current_, norm_, stop, [&] { return State(iteration_); }}));
    if (stop != Stop::kNotYet) return absl::OkStatus();
    ++iteration_;
    updating_ = true;
    return options_.method == Method::kLbfgs ? Search() : StepFirstOrder();
  }

  bool ChoosesRates() const { return options_.method == Method::kGradientDescent && !options_.learning_rate; }
  bool HasMoments() const { return options_.method == Method::kAdam || ChoosesRates(); }

  MinimizerState State(int64_t iteration) const {
    MinimizerState state{iteration, Copy(View(current_.x))};
    if (HasMoments()) state.memory = {Copy(mean_), Copy(square_)};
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
      if (HasMoments()) {
        mean_ = std::move(pair.step);
        square_ = std::move(pair.gradient_change);
      } else {
        history_.push_back(std::move(pair));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Want(const Vector& x) {
    std::vector<double> whole(x.size());
    RETURN_IF_ERROR(PutInBox(x, 0, whole));
    wanted_ = std::move(whole);
    return absl::OkStatus();
  }

  absl::Status PutInBox(const Vector& x, int64_t first, std::vector<double>& whole) const {
    if (!x.allFinite()) return NotFinite("the update", "; try a smaller learning_rate");
    Eigen::Map<Vector>(whole.data() + first, x.size()) =
        x.cwiseMax(View(problem_.lower).segment(first, x.size()))
            .cwiseMin(View(problem_.upper).segment(first, x.size()));
    return absl::OkStatus();
  }

  // Zeroes the variables that sit on a bound which the gradient pushes them through.
  Vector Free(Vector part, int64_t first = 0) const {
    for (int64_t i = first; i < first + part.size(); ++i) {
      const double x = current_.x[i];
      const double slope = current_.gradient[i];
      if ((x <= problem_.lower[i] && slope > 0) || (x >= problem_.upper[i] && slope < 0)) part[i - first] = 0;
    }
    return part;
  }

  double Clipping() const {
    return options_.clip_norm && norm_ > *options_.clip_norm ? *options_.clip_norm / norm_ : 1;
  }

  absl::Status StepFirstOrder() {
    const double steepest = Free(View(current_.gradient)).cwiseProduct(sizes_).lpNorm<Eigen::Infinity>();
    // Such that the first step is of the default size.
    if (ChoosesRates() && mean_.isZero(0) && steepest > 0) mean_ = sizes_ / (steepest * Clipping());
    // With no learning_rate, nothing may depend on the loss's unit.
    epsilon_ = options_.learning_rate ? 1e-8 : 1e-8 * steepest * Clipping() + DBL_MIN;
    std::vector<double> next(mean_.size());
    for (int64_t first = 0; first < mean_.size(); first += kPacedNumbers) {
      RETURN_IF_ERROR(problem_.pace());
      RETURN_IF_ERROR(InUpdate(StepPart(first, std::min(kPacedNumbers, mean_.size() - first), next)));
    }
    wanted_ = std::move(next);
    return absl::OkStatus();
  }

  absl::Status StepPart(int64_t first, int64_t count, std::vector<double>& next) {
    Vector direction = Free(View(current_.gradient).segment(first, count), first);
    direction *= Clipping();
    Eigen::ArrayXd sizes = sizes_.segment(first, count);
    const bool follows =
        options_.method == Method::kAdam && !options_.learning_rate && !problem_.sizes.empty();
    for (int64_t i = 0; follows && i < count; ++i) {
      if (!problem_.logarithmic[first + i]) sizes[i] = std::max(sizes[i], std::abs(current_.x[first + i]));
    }
    if (ChoosesRates()) direction.array() *= mean_.segment(first, count).array();
    if (options_.method == Method::kAdam) {
      auto mean = mean_.segment(first, count);
      auto square = square_.segment(first, count);
      mean = options_.beta1 * mean + (1 - options_.beta1) * direction;
      square = options_.beta2 * square + (1 - options_.beta2) * direction.cwiseAbs2();
      if (!square.allFinite()) {
        return NotFinite("the gradient's square", "; set clip_norm or scale the objective");
      }
      const auto bias = [&](double beta) { return 1 - std::pow(beta, iteration_); };
      direction = (mean.array() / bias(options_.beta1)) /
                  ((square.array() / bias(options_.beta2)).sqrt() + epsilon_ / sizes);
    }
    direction = View(current_.x).segment(first, count) - (rate_ * sizes * direction.array()).matrix();
    return PutInBox(direction, first, next);
  }

  // The two-loop recursion, on the free variables.
  absl::StatusOr<Vector> LbfgsDirection() const {
    Vector direction = -Free(View(current_.gradient));
    std::vector<std::pair<Curvature, double>> used;  // The newest first.
    for (auto pair = history_.rbegin(); pair != history_.rend(); ++pair) {
      RETURN_IF_ERROR(problem_.pace());
      Curvature free{Free(pair->step), Free(pair->gradient_change)};
      const double curvature = free.step.dot(free.gradient_change);
      const double most =
          free.step.cwiseQuotient(sizes_).norm() * free.gradient_change.cwiseProduct(sizes_).norm();
      if (!(curvature > 1e-10 * most)) continue;
      const double weight = free.step.dot(direction) / curvature;
      direction -= weight * free.gradient_change;
      used.emplace_back(std::move(free), weight);
    }
    direction.array() *= sizes_.array();
    if (used.empty()) return Vector(rate_ * sizes_.cwiseProduct(direction.stableNormalized()));
    const Curvature& newest = used.front().first;
    direction.array() *= sizes_.array() * (newest.step.dot(newest.gradient_change) /
                                           newest.gradient_change.cwiseProduct(sizes_).squaredNorm());
    for (auto entry = used.rbegin(); entry != used.rend(); ++entry) {
      RETURN_IF_ERROR(problem_.pace());
      const auto& [pair, weight] = *entry;
      direction +=
          (weight - pair.gradient_change.dot(direction) / pair.step.dot(pair.gradient_change)) * pair.step;
    }
    return direction;
  }

  absl::Status Search() {
    ASSIGN_OR_RETURN(Vector direction, LbfgsDirection());
    line_ = Line{std::move(direction)};
    return WantTrial() ? absl::OkStatus() : SearchAfresh();
  }

  // After a line with nothing lower on it.
  absl::Status SearchAfresh() {
    if (history_.empty()) {
      const double noise =
          current_.noise +
          16 * DBL_EPSILON * View(current_.gradient).cwiseProduct(View(current_.x)).lpNorm<1>();
      const bool at_bottom = line_->promise.value_or(HUGE_VAL) <= noise || std::abs(current_.loss) <= noise;
      return problem_.report({iteration_, current_, norm_, at_bottom ? Stop::kConverged : Stop::kNoDescent});
    }
    history_.clear();
    return Search();
  }

  // False once the trials are spent.
  bool WantTrial() {
    constexpr int kTrials = 30;
    Line& line = *line_;
    while (line.trials++ < kTrials) {
      if (Want(View(current_.x) + line.length * line.direction).ok()) return true;
      line.too_long = line.length;
      line.Bisect();
    }
    return false;
  }

  // Returns whether the search goes on.
  bool Judge(absl::StatusOr<Sample> sample) {
    constexpr double kDecrease = 1e-4;
    constexpr double kFlatten = 0.9;
    Line& line = *line_;
    const Sample& lowest = line.best ? *line.best : current_;
    if (sample.ok() && sample->x == lowest.x) return false;
    const Vector step = sample.ok() ? Vector(View(sample->x) - View(current_.x)) : line.direction;
    const double slope = View(current_.gradient).dot(step);
    if (sample.ok() && !line.promise) {
      const double far_slope = View(sample->gradient).dot(step);
      line.promise = far_slope > 0 ? 0.5 * slope * slope / (far_slope - slope) : -slope;
    }
    if (sample.ok() && sample->loss < lowest.loss && sample->loss <= current_.loss + kDecrease * slope) {
      line.best = *std::move(sample);
      if (View(line.best->gradient).dot(step) >= kFlatten * slope) return false;
      line.too_short = line.length;
    } else {
      line.too_long = line.length;
    }
    line.Bisect();
    return true;
  }

  const Minimization problem_;
  const MinimizerOptions options_;
  std::optional<std::vector<double>> wanted_;
  int64_t iteration_ = 0;  // That which the wanted sample is for.
  bool updating_ = false;  // The first sample has come.
  std::optional<Line> line_;
  double norm_ = 0;
  Sample current_;
  Vector mean_;  // Adam's running averages of the gradient and its square, or the rates that ChoosesRates.
  Vector square_;
  const double rate_;
  const Vector sizes_;
  double epsilon_ = 0;             // Adam's.
  std::deque<Curvature> history_;  // L-BFGS's, the oldest first.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Minimizer>> Minimizer::Start(Minimization problem,
                                                            const MinimizerOptions& options) {
  RETURN_IF_ERROR(CheckOptions(options));
  auto descent = std::make_unique<Descent>(std::move(problem), options);
  RETURN_IF_ERROR(descent->Begin());
  return descent;
}

}  // namespace pullback
