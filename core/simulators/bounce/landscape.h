#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_LANDSCAPE_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_LANDSCAPE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "core/scene/problem.h"

namespace pullback::bounce {

// One member's terrain, on the host.
class Landscape {
 public:
  Landscape(const Problem& problem, int64_t member);
  // Whether the members' terrains differ.
  static bool IsBatched(const Problem& problem);

  double HeightAt(const double* x) const;
  // The size of the terms of a height, which sets its rounding error.
  double Size() const;
  // The numbers of the arrays kExtent and kSpans.
  std::vector<double> Extent() const { return {Ceiling(), Size()}; }
  std::vector<double> Spans() const;

 private:
  // A height that the terrain stays under.
  double Ceiling() const;
  double height(int64_t k) const { return heights_[k % heights_.size()]; }
  double center(int64_t k, int64_t axis) const {
    return centers_[(k * (dimensions_ - 1) + axis) % centers_.size()];
  }
  double width(int64_t k) const { return widths_[k % widths_.size()]; }

  int64_t dimensions_;
  int64_t bumps_;
  double ground_;
  std::span<const double> heights_;
  std::span<const double> centers_;
  std::span<const double> widths_;
};

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_LANDSCAPE_H_
