#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_NEWTON_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_NEWTON_H_

#include <cmath>

#include "core/simulators/springs/jacobian.h"

namespace pullback::springs {

// Finds the velocity at which an implicit step's residual vanishes.
//
// The line search first asks that the residual shrink. That stalls where the Jacobian is singular, as when a
// cloth buckles. The residual is the gradient of a potential, or nearly so for the discrete gradient, so the
// search then goes down that potential instead, with inertia added until Newton's update points downhill.
template <class Crew, int D>
class Newton {
 public:
  PULLBACK_KERNEL Newton(const bulk::Group<Crew>& group, bulk::Rows<double, D> x)
      : pass_{group}, settings_(SettingsOf(group)), jacobian_(group), x_(x), numbers_(D * x.row) {}

  // From kDamped to kUnknown, which is NaN after a failure.
  PULLBACK_STAGE void Run(int64_t step) {
    Combine(kUnknown, kDamped, 0, kDamped);
    Evaluate();
    if (size_ < HUGE_VAL && Iterate()) return;
    if (size_ < HUGE_VAL) {
      const double* const residual = Numbers(kResidual);
      const double* const mass = Numbers(kMass);
      const double worst =
          Largest([&](int64_t at) { return Load(residual + at) / Load(mass + at % x_.row); });
      Crew::For(1, [&](int /*turn*/) { pass_.Report(0, {bulk::FaultKind::kStep, 0, 0, step, worst}); });
    }
    Combine(kUnknown, kDamped, NAN, kDamped);
  }

 private:
  using L = typename Crew::Wide;
  using Number = typename L::Number;
  static constexpr int kPlainIterations = 16;
  static constexpr int kHalvings = 5;

  PULLBACK_KERNEL bool Iterate() {
    const double* const inverse_mass = pass_.Get(kMobility).Part(1).value;
    const double lightest = 1 / Crew::Max(static_cast<int>(x_.row / L::kLanes),
                                          [&](int i) { return Load(inverse_mass + i * L::kLanes); });
    double shrinking = 1;
    bool descends = false;
    for (int iteration = 0;
         iteration < settings_.max_iterations && !pass_.Interrupted() && !jacobian_.exhausted();
         ++iteration) {
      const double allowed = settings_.tolerance * std::fmax(1, LargestOf(kUnknown));
      // Early solves may be rough, and no solve need go far past the tolerance.
      const double share = std::fmin(1e-4, std::fmax(shrinking * shrinking, 1e-7));
      // After so good an update, the Jacobian has hardly changed.
      if (descends || shrinking > 1e-4 || !jacobian_.in_bands()) jacobian_.Linearize(x_, inertia_);
      // A residual's size adds up all nodes, so on a large mesh it is far stricter than the tolerance
      // already.
      const double enough =
          (jacobian_.in_bands() ? 0.25 : 0.01) * std::fmin(size_, lightest * allowed * allowed);
      const double target = std::fmax(share * size_, enough);
      const bool solved = jacobian_.Solve(Numbers(kResidual), Numbers(kUpdate), false, target).solved;
      if (solved && LargestOf(kUpdate) <= allowed && (inertia_ == 0 || size_ == 0)) {
        Combine(kUnknown, kUnknown, -1, kUpdate);
        return true;
      }
      const double before = size_;
      Combine(kBase, kUnknown, 0, kUnknown);
      const double length = !solved ? 0 : (descends ? SearchDownhill() : SearchForLess());
      if (length == 0) MoveBy(0);
      descends = descends || length == 0 || iteration + 1 >= kPlainIterations;
      if (length == 0) inertia_ = std::fmin(std::fmax(4 * inertia_, 0.5), 1e12);
      if (length == 1) inertia_ = inertia_ < 0.1 ? 0 : inertia_ / 4;
      shrinking = size_ / before;
    }
    return false;
  }

  // Both searches return the share of the update that they took, or 0 if none would do.
  PULLBACK_KERNEL double SearchForLess() {
    const double before = size_;
    double length = 1;
    for (int halving = 0; halving <= kHalvings; ++halving, length /= 2) {
      MoveBy(length);
      if (size_ <= (1 - 1e-4 * length) * before) return length;
    }
    return 0;
  }

  // The potential's fall comes from its slopes by Simpson's rule, which is exact for stvk.
  PULLBACK_KERNEL double SearchDownhill() {
    const double start = Slope();
    if (!(start > 0)) return 0;
    MoveBy(1);
    double end = Slope();
    double length = 1;
    for (int halving = 0; halving <= kHalvings; ++halving, length /= 2) {
      MoveBy(length / 2);
      const double middle = Slope();
      if (start + 4 * middle + end > 1e-3 * start && end < HUGE_VAL) {
        MoveBy(length);
        return length;
      }
      end = middle;
    }
    return 0;
  }

  PULLBACK_KERNEL double Slope() const {
    const double* const residual = Numbers(kResidual);
    const double* const update = Numbers(kUpdate);
    return bulk::SumBatches<Crew>(numbers_,
                                  [&](int64_t at) { return Load(residual + at) * Load(update + at); });
  }

  PULLBACK_STAGE void MoveBy(double length) {
    // An update that could not be found may be NaN.
    Combine(kUnknown, kBase, -length, length == 0 ? kBase : kUpdate);
    Evaluate();
  }

  PULLBACK_KERNEL void Evaluate() {
    Equations<D>::Evaluate(pass_, x_);
    size_ = jacobian_.Size(Numbers(kResidual));
  }

  // out = a + scale · b.
  PULLBACK_STAGE void Combine(int out, int a, double scale, int b) const {
    double* const sum = Numbers(out);
    const double* const first = Numbers(a);
    const double* const second = Numbers(b);
    bulk::ForBatches<Crew>(numbers_, [&](int64_t at) {
      L::StoreLanes(sum + at, Load(first + at) + L::Constant(scale) * Load(second + at));
    });
  }

  template <class Term>
  PULLBACK_KERNEL double Largest(const Term& term) const {
    return Crew::Max(static_cast<int>(numbers_ / L::kLanes),
                     [&](int64_t batch) { return L::Abs(term(batch * L::kLanes)); });
  }
  PULLBACK_KERNEL double LargestOf(int id) const {
    const double* const numbers = Numbers(id);
    return Largest([&](int64_t at) { return Load(numbers + at); });
  }
  PULLBACK_KERNEL double* Numbers(int id) const { return pass_.Get(id).value; }
  static PULLBACK_KERNEL Number Load(const double* place) { return L::LoadLanes(place); }

  const bulk::Pass<Crew, Mode::kValue> pass_;
  const Settings& settings_;
  Jacobian<Crew, D> jacobian_;
  const bulk::Rows<double, D> x_;
  const int64_t numbers_;
  double size_ = 0;  // Of the residual.
  double inertia_ = 0;
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_NEWTON_H_
