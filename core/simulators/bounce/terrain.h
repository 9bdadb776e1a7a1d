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
        width_(body.template Element<1>(kBumpWidth)) {}

  // The work of one sum.
  PULLBACK_KERNEL int64_t cost() const { return 8 + count_ / 4; }

  // The relief at x, and the most that the terrain slopes and curves upwards within `radius` of `around`.
  PULLBACK_ROUTINE void Survey(const double* x, const double* around, double radius, double* relief,
                               double* bounds) const {
    Wide sums[kReliefSize + 2];
    for (Wide& sum : sums) sum = Math::Constant(0);
    ForEachGroup(around, radius, [&](int64_t /*first*/, Wide* in) {
      Wide out[kReliefSize + 2];
      Wide bounds_in[kInputs + 1];
      for (int i = 0; i < D; ++i) {
        in[i] = Math::Constant(x[i]);
        bounds_in[i] = Math::Constant(around[i]);
      }
      bounds_in[D] = Math::Constant(radius);
      events::Copy(in + D, D + 1, bounds_in + D + 1);
      Bump<D>::template Value<Math>(in, out);
      BumpBounds<D>::template Value<Math>(bounds_in, out + kReliefSize);
#pragma GCC unroll 16
      for (int i = 0; i < kReliefSize + 2; ++i) sums[i] += out[i];
    });
    for (int i = 0; i < kReliefSize + 2; ++i)
      (i < kReliefSize ? relief[i] : bounds[i - kReliefSize]) = Math::SumLanes(sums[i]);
  }

  // The relief at x, or with kJvp its tangents.
  template <Mode kMode>
  PULLBACK_ROUTINE void Sum(events::Operand<D> x, double* relief) const {
    Wide sums[kReliefSize];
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
      for (int i = 0; i < kReliefSize; ++i) sums[i] += out[i];
    });
    for (int i = 0; i < kReliefSize; ++i) relief[i] = Math::SumLanes(sums[i]);
  }

  PULLBACK_ROUTINE void PullBack(events::Operand<D> x, const double* cotangents) const {
    Wide seeds[kReliefSize];
    for (int i = 0; i < kReliefSize; ++i) seeds[i] = Math::Constant(cotangents[i]);
    ForEachGroup(x.value, 0, [&](int64_t first, Wide* in) {
      Wide out[kInputs];
      Bump<D>::template Vjp<Math>(in, seeds, out);
      for (int i = 0; i < D; i += 2) x.derivative[i] += Math::SumLanes(out[i]);
      if (height_.derivative != nullptr) Machine::AddLanes(height_.derivative + first, out[D]);
      for (int i = 0; center_.derivative != nullptr && i < D - 1; ++i) {
        Machine::AddLanes(center_.derivative + FieldOffset(first, D - 1, i), out[D + 1 + i]);
      }
      if (width_.derivative != nullptr) Machine::AddLanes(width_.derivative + first, out[2 * D]);
    });
  }

  // How far a particle can go from x and still see every bump on its way: a fraction of the width of any near
  // one.
  PULLBACK_ROUTINE double SafeStride(const double* x) const {
    double stride = events::kNever;
    for (int64_t k = 0; k < count_; ++k) {
      double offset[D - 1];
      for (int64_t i = 0; i < D - 1; ++i)
        offset[i] = x[2 * i] - center_.value[FieldOffset(k, D - 1, static_cast<int>(i))];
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

  // Puts the group's heights, centres and widths, or their tangents, where Bump takes them. Lanes past the
  // last bump get no height.
  PULLBACK_KERNEL void Read(int64_t first, const double* height, const double* center, const double* width,
                            Wide* in) const {
    const Wide zero = Math::Constant(0);
    const auto exists = Math::LaneNumbers() < Math::Constant(static_cast<double>(count_ - first));
    in[D] = height == nullptr ? zero : Math::Select(exists, Math::LoadLanes(height + first), zero);
    for (int i = 0; i < D - 1; ++i)
      in[D + 1 + i] = center == nullptr ? zero : Math::LoadLanes(center + FieldOffset(first, D - 1, i));
    in[2 * D] = width == nullptr ? zero : Math::LoadLanes(width + first);
  }

  // Calls action(first bump, Bump's inputs at x) for each group that reaches within `radius` of x.
  template <class Action>
  PULLBACK_KERNEL void ForEachGroup(const double* x, double radius, const Action& action) const {
    Wide at[D];
    for (int i = 0; i < D; ++i) at[i] = Math::Constant(x[i]);
    for (int64_t first = 0; first < count_; first += Math::kLanes) {
      const Wide reach =
          Math::Constant(kBumpReach) * Math::LoadLanes(width_.value + first) + Math::Constant(radius);
      Wide squared = Math::Constant(0);
      for (int i = 0; i < D; i += 2) {
        const Wide offset = at[i] - Math::LoadLanes(center_.value + FieldOffset(first, D - 1, i / 2));
        squared += offset * offset;
      }
      if (!Math::Any(squared < reach * reach)) continue;
      Wide in[kInputs];
      events::Copy(at, D, in);
      Read(first, height_.value, center_.value, width_.value, in);
      action(first, in);
    }
  }

  int64_t count_;
  events::Operand<1> height_;
  events::Operand<D - 1> center_;
  events::Operand<1> width_;
};

// The relief at a point, as the result of a call in a pass; see pass.h.
template <int D, class Machine, Mode kMode>
class Relief : public events::Result<Terrain<D, Machine>::kReliefSize> {
 public:
  PULLBACK_KERNEL Relief(const Terrain<D, Machine>& terrain, events::Operand<D> x)
      : terrain_(terrain), x_(x) {
    terrain.template Sum<Mode::kValue>(x, this->value);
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
