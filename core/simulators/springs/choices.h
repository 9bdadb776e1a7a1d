#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_CHOICES_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_CHOICES_H_

namespace pullback::springs {

// The settings' choices, in the order of the schema.
enum Potential { kHookean, kStvk };
enum Integrator { kSymplecticEuler, kBackwardEuler, kAvf, kDiscreteGradient };
enum Ground { kNoGround, kSoft, kSticky, kCoulomb };

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_CHOICES_H_
