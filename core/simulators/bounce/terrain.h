#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_TERRAIN_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_TERRAIN_H_

// Sums over the bumps, as many at a time as the target has lanes. Groups that are all out of reach are
// skipped.

#include "bounce/functions.h"
#include "core/events/body.h"
#include "core/simulators/bounce/layout.h"

namespace pullback::bounce {

template <int D, class Machine>
class Terrain {
 public:
  static constexpr int kReliefSize = Bump<D>::kOutputs;

  PULLBACK_KERNEL explicit Terrain(const events::Body<Machine>& body)
      : count_(body.template settings<Settings>().bumps),
        height_(body.template Element<1>(kBumpHeight)),
        center_(body.template Element<D - 1>(kBumpCenter)),
        width_(body.template Element<1>(kBumpWidth)),
        spans_(body.template Element<2>(kSpans)) {}

  Terrain(const Terrain&) = delete;
  PULLBACK_KERNEL ~Terrain() { Flush(); }

  // The work of one sum.
  PULLBACK_KERNEL int64_t cost() const { return 8 + count_ / 4; }

  // The sums of BumpBounds.
  PULLBACK_ROUTINE void Bound(const double* x, double radius, double* bounds) const {
    Wide sums[3] = {Math::Constant(0), Math::Constant(0), Math::Constant(0)};
    ForEachGroup(x, radius, [&](int64_t /*first*/, Wide* in) {
      Wide out[3];
      in[kInputs] = Math::Constant(radius);
      BumpBounds<D>::template Value<Math>(in, out);
      PULLBACK_UNROLL
      for (int i = 0; i < 3; ++i) sums[i] += out[i];
    });
    for (int i = 0; i < 3; ++i) bounds[i] = Math::SumLanes(sums[i]);
  }

  // An event reads the relief at one point several times, so the last one is kept.
  PULLBACK_KERNEL const double* ReliefAt(const double* x) const {
    if (x[0] != point_[0] || (D == 3 && x[D - 1] != point_[D - 1])) {
      Flush();
      events::Copy(x, D, point_);
      Sum<Mode::kValue>(events::Fixed<D>(x), relief_);
    }
    return relief_;
  }

  // The relief at x, or with kJvp its tangents.
  template <Mode kMode>
  PULLBACK_ROUTINE void Sum(events::Operand<D> x, double* relief) const {
    Wide sums[kReliefSize];
    PULLBACK_UNROLL
    for (Wide& sum : sums) sum = Math::Constant(0);
    ForEachGroup(x.value, 0, [&](int64_t first, Wide* in) {
      Wide out[kReliefSize];
      if constexpr (kMode == Mode::kJvp) {
        Wide tangents[kInputs];
        for (int i = 0; i < D; ++i) tangents[i] = Math::Constant(x.derivative[i]);
        Read(first, height_.derivative, center_.derivative, width_.derivative, tangents);
        Bump<D>::template Jvp<Math>(in, tangents, out);
      } else {
        Bump<D>::template Value<Math>(in, out);
      }
      PULLBACK_UNROLL
      for (int i = 0; i < kReliefSize; ++i) sums[i] += out[i];
    });
    PULLBACK_UNROLL
    for (int i = 0; i < kReliefSize; ++i) relief[i] = Math::SumLanes(sums[i]);
  }

  // The relief holds the derivatives by x of its own height and slope. So where only those have cotangents,
  // the bumps' part can wait, and be taken once for all of an event's reads.
  PULLBACK_KERNEL void PullBack(events::Operand<D> x, const double* cotangents) const {
    if (events::Dot<kReliefSize - D>(cotangents + D, cotangents + D) != 0) {
      PullBackNow(x, cotangents);
      return;
    }
    const double* const relief = ReliefAt(x.value);
    for (int64_t i = 0; i < D - 1; ++i) {
      x.derivative[2 * i] +=
          cotangents[0] * relief[1 + i] + events::Dot<D - 1>(cotangents + 1, relief + D + i * (D - 1));
    }
    for (int i = 0; i < D; ++i) waiting_[i] += cotangents[i];
    is_waiting_ = true;
  }

  // How far a particle can go from x and still see every bump on its way: a fraction of the width of any near
  // one.
  PULLBACK_ROUTINE double SafeStride(const double* x) const {
    double stride = events::kNever;
    for (int64_t k = 0; k < count_; ++k) {
      double offset[D - 1];
      for (int64_t i = 0; i < D - 1; ++i) offset[i] = x[2 * i] - center_.value[k + i * center_.stride];
      const double width = width_.value[k];
      stride =
          events::Min(stride, events::Max(0.25 * width, events::Length<D - 1>(offset) - kBumpReach * width));
    }
    return stride;
  }

 private:
  using Math = typename Machine::Wide;
  using Wide = typename Math::Number;
  static constexpr int kInputs = Bump<D>::kInputs;

  PULLBACK_KERNEL void Flush() const {
    if (!is_waiting_) return;
    PullBackNow(events::Fixed<D>(point_), waiting_);
    events::Clear(waiting_, D);
    is_waiting_ = false;
  }

  PULLBACK_ROUTINE void PullBackNow(events::Operand<D> x, const double* cotangents) const {
    if (x.derivative == nullptr && height_.derivative == nullptr && center_.derivative == nullptr &&
        width_.derivative == nullptr)
      return;
    Wide seeds[kReliefSize];
    PULLBACK_UNROLL
    for (int i = 0; i < kReliefSize; ++i) seeds[i] = Math::Constant(cotangents[i]);
    ForEachGroup(x.value, 0, [&](int64_t first, Wide* in) PULLBACK_LAMBDA {
      Wide out[kInputs];
      Bump<D>::template Vjp<Math>(in, seeds, out);
      for (int i = 0; x.derivative != nullptr && i < D; i += 2) x.derivative[i] += Math::SumLanes(out[i]);
      if (height_.derivative != nullptr) Machine::AddLanes(height_.derivative + first, out[D]);
      PULLBACK_UNROLL
      for (int i = 0; i < D - 1; ++i) {
        if (center_.derivative != nullptr)
          Machine::AddLanes(center_.derivative + first + i * center_.stride, out[D + 1 + i]);
      }
      if (width_.derivative != nullptr) Machine::AddLanes(width_.derivative + first, out[kInputs - 1]);
    });
  }

  // Puts the group's heights, centres and widths, or their tangents, where Bump takes them. Lanes past the
  // last bump get no height.
  PULLBACK_KERNEL void Read(int64_t first, const double* height, const double* center, const double* width,
                            Wide* in) const {
    const Wide zero = Math::Constant(0);
    const auto exists = Math::LaneNumbers() < Math::Constant(static_cast<double>(count_ - first));
    in[D] = height == nullptr ? zero : Math::Select(exists, Math::LoadLanes(height + first), zero);
    PULLBACK_UNROLL
    for (int i = 0; i < D - 1; ++i)
      in[D + 1 + i] = center == nullptr ? zero : Math::LoadLanes(center + first + i * center_.stride);
    in[kInputs - 1] = width == nullptr ? zero : Math::LoadLanes(width + first);
  }

  // Calls action(first bump, Bump's inputs at x) for each group that reaches within `radius` of x.
  template <class Action>
  PULLBACK_KERNEL void ForEachGroup(const double* x, double radius, const Action& action) const {
    Wide in[kInputs + 1];
    PULLBACK_UNROLL
    for (int i = 0; i < D; ++i) in[i] = Math::Constant(x[i]);
    constexpr int64_t kRun = int64_t{kBlock} * Math::kLanes;
    for (int64_t first = 0; first < count_; first += Math::kLanes) {
      // Bumps mostly come in order, so whole runs of them are out of reach.
      if (count_ > kRun && first % kRun == 0) {
        const double* const spans = spans_.value + first / kBlock;
        const Wide margin = Math::Constant(radius);
        if (!Math::Any(Math::LoadLanes(spans) < in[0] + margin &&
                       Math::LoadLanes(spans + spans_.stride) > in[0] - margin)) {
          first += kRun - Math::kLanes;
          continue;
        }
      }
      const Wide reach =
          Math::Constant(kBumpReach) * Math::LoadLanes(width_.value + first) + Math::Constant(radius);
      Wide squared = Math::Constant(0);
      PULLBACK_UNROLL
      for (int i = 0; i < D; i += 2) {
        const Wide offset = in[i] - Math::LoadLanes(center_.value + first + i / 2 * center_.stride);
        squared += offset * offset;
      }
      if (!Math::Any(squared < reach * reach)) continue;
      Read(first, height_.value, center_.value, width_.value, in);
      action(first, in);
    }
  }

  int64_t count_;
  events::Operand<1> height_;
  events::Operand<D - 1> center_;
  events::Operand<1> width_;
  events::Operand<2> spans_;
  mutable double point_[D] = {events::kNever};
  mutable double relief_[kReliefSize] = {};
  mutable double waiting_[kReliefSize] = {};  // Cotangents of that relief.
  mutable bool is_waiting_ = false;
};

// The relief at a point, as the result of a call in a pass; see pass.h.
template <int D, class Machine, Mode kMode>
class Relief : public events::Result<Terrain<D, Machine>::kReliefSize> {
 public:
  PULLBACK_KERNEL Relief(const Terrain<D, Machine>& terrain, events::Operand<D> x)
      : terrain_(terrain), x_(x) {
    events::Copy(terrain.ReliefAt(x.value), Terrain<D, Machine>::kReliefSize, this->value);
    if constexpr (kMode == Mode::kJvp) terrain.template Sum<kMode>(x, this->derivative);
    if constexpr (kMode == Mode::kVjp) events::Clear(this->derivative, Terrain<D, Machine>::kReliefSize);
  }
  Relief(const Relief&) = delete;

  PULLBACK_KERNEL ~Relief() {
    if constexpr (kMode == Mode::kVjp) terrain_.PullBack(x_, this->derivative);
  }

 private:
  const Terrain<D, Machine>& terrain_;
  events::Operand<D> x_;
};

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_TERRAIN_H_
