#ifndef PULLBACK_CORE_SIMULATORS_ENERGY_SUM_H_
#define PULLBACK_CORE_SIMULATORS_ENERGY_SUM_H_

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>

#include "core/rollout/simulator.h"

namespace pullback {

// Adds up a StepLimit::Energy for masses and springs, under the inputs `gravity` and `ground_height`.
template <int D>
class EnergySum {
 public:
  using Vector = Eigen::Matrix<double, D, 1>;

  static Vector VectorAt(const FullValues& values, int64_t index) {
    return Vector::NullaryExpr([&](Eigen::Index axis) { return values[index * D + axis]; });
  }

  EnergySum(const Problem& problem, int64_t member)
      : dt_(problem.Number("dt")), gravity_(VectorAt(problem.ValuesOf("gravity", member), 0)) {
    if (problem.Choice("ground") != "none") ground_ = problem.ValuesOf("ground_height", member)[0];
  }

  // `radius` holds all of its body.
  void AddMass(double mass, const Vector& x, const Vector& v, double radius = 0) {
    AddKinetic(0.5 * mass * v.squaredNorm());
    energy_.gravity -= mass * gravity_.dot(x);
    energy_.total += 0.5 * dt_ * mass * gravity_.dot(v);
    mass_ += mass;
    extent_.extend(x + Vector::Constant(radius)).extend(x - Vector::Constant(radius));
  }
  void AddKinetic(double energy) {
    energy_.total += energy;
    energy_.scale += energy;
  }
  // `power` is the rate at which `stored` grows, and `slack` what a start that is a little off would store.
  void AddSpring(double stored, double power, double slack) {
    energy_.total += stored - 0.5 * dt_ * power;
    energy_.scale += stored + slack;
  }
  // A stretch that rounding could make, even in float32.
  static double Rounding(double length, const Vector& x) { return 1e-4 * length + 1e-5 * x.norm(); }

  StepLimit::Energy Total() const {
    const double fall =
        mass_ > 0 ? extent_.diagonal().norm() + (ground_ ? std::abs(extent_.min()[1] - *ground_) : 0) : 0;
    return {energy_.total + energy_.gravity, energy_.gravity, energy_.scale + mass_ * gravity_.norm() * fall};
  }

 private:
  const double dt_;
  const Vector gravity_;
  std::optional<double> ground_;
  StepLimit::Energy energy_{};
  double mass_ = 0;
  Eigen::AlignedBox<double, D> extent_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_SIMULATORS_ENERGY_SUM_H_
