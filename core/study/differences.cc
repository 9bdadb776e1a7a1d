#include "core/study/differences.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "core/study/domain.h"

namespace pullback {
namespace {

// Relative to the input's own size, and the likeliest to agree first.
constexpr std::array kSteps = {1e-5, 1e-6, kLongestStep, 1e-7, 1e-8, 3e-9, 1e-9};

// What three points, a step apart, say of the loss at the centre.
struct Difference {
  double step;
  double slope;  // To second order.
  double bend;   // The later interval's slope less the earlier one's.
  bool same_events;
};

// Empty where the loss has no value.
absl::StatusOr<std::optional<LossPoint>> TryPoint(const LossLine& line, double distance) {
  if (line.one_sided && distance < 0) return std::nullopt;
  const absl::StatusOr<LossPoint> point = line.at(distance);
  if (point.ok()) return *point;
  if (IsOutsideDomain(point.status())) return std::nullopt;
  return point.status();
}

// Central if the loss has a value on both sides, one-sided if on one, and else empty.
absl::StatusOr<std::optional<Difference>> TakeDifference(const LossLine& line, double step) {
  const LossPoint& centre = line.centre;
  const auto same_events = [&](const LossPoint& a, const LossPoint& b) {
    return a.event_order == centre.event_order && b.event_order == centre.event_order;
  };
  ASSIGN_OR_RETURN(const std::optional<LossPoint> ahead, TryPoint(line, step));
  ASSIGN_OR_RETURN(const std::optional<LossPoint> behind, TryPoint(line, -step));
  if (ahead && behind) {
    return Difference{step, (ahead->loss - behind->loss) / (2 * step),
                      (ahead->loss - 2 * centre.loss + behind->loss) / step, same_events(*ahead, *behind)};
  }
  if (!ahead && !behind) return std::nullopt;
  const LossPoint& near = ahead ? *ahead : *behind;
  const double reach = ahead ? 2 * step : -2 * step;
  ASSIGN_OR_RETURN(const std::optional<LossPoint> far, TryPoint(line, reach));
  if (!far) return std::nullopt;
  return Difference{step, (4 * near.loss - far->loss - 3 * centre.loss) / reach,
                    (far->loss - 2 * near.loss + centre.loss) / step, same_events(near, *far)};
}

// Whether two neighbouring steps give a derivative by themselves, so surely that a VJP which is `gap` from
// every difference must be wrong. One step would not do: sign(t) looks like a straight line at each.
//
// A smooth loss has the same slope at both, and a bend of step · f″, which extrapolates to 0. A kink's bend
// is the same at every step, and a jump's or a square root's grows as the step shrinks. The doubt must be
// small beside the slope as well as the gap, because next to a square root's foot a right VJP dwarfs all
// differences.
bool Refutes(std::vector<Difference> differences, double gap, double rounding, double floor) {
  constexpr double kMostDoubt = 1e-3;
  constexpr double kMargin = 10;
  std::ranges::sort(differences, {}, &Difference::step);
  for (size_t i = 1; i < differences.size(); ++i) {
    const Difference& fine = differences[i - 1];
    const Difference& coarse = differences[i];
    if (!fine.same_events || !coarse.same_events) continue;
    const double kink = (fine.bend * coarse.step - coarse.bend * fine.step) / (coarse.step - fine.step);
    const double doubt = std::abs(fine.slope - coarse.slope) + std::abs(kink);
    if (doubt <= kMostDoubt * std::max(std::abs(fine.slope), floor) &&
        gap > kMargin * (doubt + rounding / fine.step)) {
      return true;
    }
  }
  return false;
}

}  // namespace

absl::Status CompareWithDifferences(const LossLine& line, double tolerance, GradientComparison& comparison) {
  // Differences cannot give five digits of a derivative under this, so a smaller one is measured against it.
  const double floor = std::max({1e5 * line.rounding / kLongestStep, line.solver_error / tolerance,
                                 std::numeric_limits<double>::min()});
  if (!std::isfinite(floor + comparison.vjp + comparison.jvp)) {
    return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                 "the loss is too large to check for " + comparison.input);
  }
  const auto error_of = [&](double other) {
    return std::abs(comparison.vjp - other) / std::max({std::abs(comparison.vjp), std::abs(other), floor});
  };
  std::vector<Difference> differences;
  double best = std::numeric_limits<double>::infinity();
  for (const double step : kSteps) {
    ASSIGN_OR_RETURN(const std::optional<Difference> difference, TakeDifference(line, step));
    if (!difference || !std::isfinite(difference->slope)) continue;
    differences.push_back(*difference);
    if (error_of(difference->slope) < best) {
      best = error_of(difference->slope);
      comparison.finite_difference = difference->slope;
      comparison.step = step;
    }
    if (best <= tolerance) break;
  }
  const double jvp_error = error_of(comparison.jvp);
  comparison.error = differences.empty() ? jvp_error : std::max(best, jvp_error);
  comparison.passed = std::max(best, jvp_error) <= tolerance;
  // The VJP and the JVP follow the same path, so no discontinuity excuses a difference between them.
  if (comparison.passed || jvp_error > tolerance) return absl::OkStatus();
  double gap = std::numeric_limits<double>::infinity();
  for (const Difference& difference : differences)
    gap = std::min(gap, std::abs(difference.slope - comparison.vjp));
  comparison.discontinuous = !Refutes(std::move(differences), gap, line.rounding, floor);
  return absl::OkStatus();
}

}  // namespace pullback
