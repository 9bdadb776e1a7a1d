#ifndef PULLBACK_CORE_SIMULATORS_BALLS_NEIGHBOURS_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_NEIGHBOURS_H_

#include <cmath>

#include "core/events/numbers.h"

namespace pullback::balls {

template <int D>
struct Box {
  // Round a sphere, with room for rounding.
  static PULLBACK_KERNEL Box Round(const double* centre, double radius) {
    Box box;
    for (int i = 0; i < D; ++i) {
      const double reach = radius + 1e-9 * (radius + std::fabs(centre[i]));
      box.low[i] = centre[i] - reach;
      box.high[i] = centre[i] + reach;
    }
    return box;
  }

  PULLBACK_KERNEL bool IsApartFrom(const Box& other) const {
    bool apart = false;
    for (int i = 0; i < D; ++i) apart = apart || low[i] > other.high[i] || high[i] < other.low[i];
    return apart;
  }

  PULLBACK_KERNEL void Cover(const Box& other) {
    for (int i = 0; i < D; ++i) {
      low[i] = events::Min(low[i], other.low[i]);
      high[i] = events::Max(high[i], other.high[i]);
    }
  }

  double low[D];
  double high[D];
};

// Finds the balls that may be near a box, in the order of their numbers, which is that of their contacts. Box
// i holds as many balls from i on as the lowest bit of i counts, so it saves time where near numbers lie near
// each other.
template <int D>
class Neighbours {
 public:
  PULLBACK_KERNEL Neighbours(double* work, int64_t balls)
      : boxes_(reinterpret_cast<Box<D>*>(work)), balls_(balls) {}

  template <class BoxOf>
  PULLBACK_KERNEL void Build(const BoxOf& box_of) const {
    for (int64_t ball = balls_ - 1; ball > 0; --ball) {
      Box<D> box = box_of(ball);
      for (int64_t part = 1; part < (ball & -ball) && ball + part < balls_; part *= 2)
        box.Cover(boxes_[ball + part]);
      boxes_[ball] = box;
    }
  }

  // For a ball that has moved into `box`.
  PULLBACK_KERNEL void Widen(int64_t ball, const Box<D>& box) const {
    for (; ball > 0; ball &= ball - 1) boxes_[ball].Cover(box);
  }

  // The next thing after `thing` that may meet `box`. Every peg and wall may.
  PULLBACK_KERNEL int64_t After(int64_t thing, const Box<D>& box) const {
    if (++thing >= balls_) return thing;
    while (thing < balls_ && boxes_[thing].IsApartFrom(box)) thing += thing & -thing;
    return thing < balls_ ? thing : balls_;
  }

 private:
  Box<D>* boxes_;
  int64_t balls_;
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_NEIGHBOURS_H_
