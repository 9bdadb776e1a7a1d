#include "core/simulators/bounce/landscape.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/exec/kernel.h"
#include "core/simulators/bounce/layout.h"

namespace pullback::bounce {

Landscape::Landscape(const Problem& problem, int64_t member)
    : dimensions_(problem.sizes.at("D")),
      bumps_(problem.sizes.at("K")),
      ground_(problem.inputs.at("ground_height").OfMember(member)[0]),
      heights_(problem.inputs.at("bump_height").OfMember(member)),
      centers_(problem.inputs.at("bump_center").OfMember(member)),
      widths_(problem.inputs.at("bump_width").OfMember(member)) {}

bool Landscape::IsBatched(const Problem& problem) {
  return std::ranges::any_of(
      std::initializer_list{"ground_height", "bump_height", "bump_center", "bump_width"},
      [&](const char* name) { return problem.inputs.at(name).batched; });
}

double Landscape::HeightAt(const double* x) const {
  double sum = ground_;
  for (int64_t k = 0; k < bumps_; ++k) {
    double squared = 0;
    for (int64_t axis = 0; axis < dimensions_ - 1; ++axis)
      squared += std::pow((x[2 * axis] - center(k, axis)) / width(k), 2);
    if (squared < kBumpReach * kBumpReach) sum += height(k) * std::exp(-0.5 * squared);
  }
  return sum;
}

// Cuts the first axis into strips, and adds up the most that each bump gives in each.
double Landscape::Ceiling() const {
  constexpr double kNear = 4;  // Widths. Beyond them, every strip gets the bump's height at that distance.
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  double widths = 0;
  for (int64_t k = 0; k < bumps_; ++k) {
    low = std::min(low, center(k, 0));
    high = std::max(high, center(k, 0));
    widths += width(k);
  }
  const auto count = static_cast<double>(bumps_);
  const double wanted = 2 * (high - low) * count / widths;
  const auto strips = static_cast<int64_t>(wanted >= 1 ? std::min({wanted, 2 * count, 8192.0}) : 1);
  const double strip = (high - low) / static_cast<double>(strips);
  const auto strip_at = [&](double at) {
    const double place = (at - low) / strip;
    return static_cast<int64_t>(place >= 0 ? std::min(place, static_cast<double>(strips - 1)) : 0);
  };
  std::vector<double> sums(strips);
  double tails = 0;
  for (int64_t k = 0; k < bumps_; ++k) {
    const double top = std::max(height(k), 0.0);
    const double middle = center(k, 0);
    const int64_t first = strip_at(middle - kNear * width(k));
    const int64_t last = strip_at(middle + kNear * width(k));
    // A bump that spans very many strips is cheaper to count in full everywhere.
    const bool everywhere = strips == 1 || last - first > 64 || !std::isfinite(strip);
    tails += everywhere ? top : top * std::exp(-0.5 * kNear * kNear);
    for (int64_t i = first; !everywhere && top > 0 && i <= last; ++i) {
      const double r =
          std::max(std::abs(low + (static_cast<double>(i) + 0.5) * strip - middle) - 0.5 * strip, 0.0) /
          width(k);
      const double u = 0.5 * r * r;
      sums[i] += top / (1 + u * (1 + u * (0.5 + u * (1.0 / 6 + u / 24))));
    }
  }
  return ground_ + tails + std::ranges::max(sums) + 1e-9 * Size();
}

std::vector<double> Landscape::Spans() const {
  std::vector<double> spans;
  for (int64_t first = 0; first < bumps_; first += kBlock) {
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    for (int64_t k = first; k < std::min(first + kBlock, bumps_); ++k) {
      low = std::min(low, center(k, 0) - kBumpReach * width(k));
      high = std::max(high, center(k, 0) + kBumpReach * width(k));
    }
    spans.insert(spans.end(), {low, high});
  }
  return spans;
}

double Landscape::Size() const {
  double most = 0;
  for (const double value : heights_) most = std::max(most, std::abs(value));
  return std::abs(ground_) + (bumps_ > 0 ? most : 0);
}

}  // namespace pullback::bounce
