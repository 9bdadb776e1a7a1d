#ifndef PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_

namespace pullback::rigid {

// What a run of the impulse solver is for. Traced functions take it as a number.
enum Phase {
  kPlacing,  // A move with no velocity, which closes joints that are apart and lifts boxes out of the ground.
  kFlying,   // The whole step, with corners that fall fast let through the ground.
  kLanding,  // An impact, up to where its corners stop.
  kResuming,  // The rest of the step after it.
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_
