#ifndef PULLBACK_CORE_SIMULATORS_BALLS_STABILITY_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_STABILITY_H_

#include "core/simulators/balls/table.h"

namespace pullback::balls {

// Fails a step of soft contact that is unstable. It judges only contacts that happen.
//
// With w the sum of a pair's inverse masses, one contact is stable while w (k dt² + 2 c dt) < 4. Several that
// are stable alone may not be so together, and each start and end of a contact can add energy. So the state
// also keeps the work that contacts have done, which in truth is at most what their springs held at the
// start, and the most energy that the start and the forces have supplied.
template <int D, class Machine>
class StabilityCheck {
 public:
  // After the step's flight.
  PULLBACK_KERNEL void BeginContacts(const Table<D, Machine>& table, const double* z) {
    kinetic_ = KineticEnergy(table, z);
    stored_ = 0;
  }

  PULLBACK_KERNEL void Meet(const Table<D, Machine>& table, double gap, double mobility) {
    const double dt = table.body.dt();
    const double stiffness = table.Input(kContactStiffness)[0];
    const double margin = 1 - 0.25 * mobility * dt * (stiffness * dt + 2 * table.Input(kContactDamping)[0]);
    if (!(margin > 0)) return table.body.Fail(events::kUnstableContact);
    // A stable step's energy swings by up to 1 / margin.
    if (table.body.step() == 0) stored_ += 0.5 * stiffness * gap * gap / margin;
  }

  PULLBACK_KERNEL void EndStep(const Table<D, Machine>& table, double* z) const {
    constexpr double kMostGain = 10;
    double& work = z[table.settings.energy_slot()];
    double& supplied = z[table.settings.energy_slot() + 1];
    supplied = events::Max(supplied, kinetic_ - work + stored_);
    work += KineticEnergy(table, z) - kinetic_;
    if (work > kMostGain * supplied) table.body.Fail(events::kUnstableContact);
  }

 private:
  static PULLBACK_KERNEL double KineticEnergy(const Table<D, Machine>& table, const double* z) {
    double twice = 0;
    for (int64_t ball = 0; ball < table.settings.balls; ++ball) {
      const double* const v = z + (2 * ball + 1) * D;
      twice += table.Input(kMass, ball)[0] * events::Dot<D>(v, v);
    }
    return 0.5 * twice;
  }

  double kinetic_ = 0;
  double stored_ = 0;  // In the springs, at the rollout's first step.
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_STABILITY_H_
