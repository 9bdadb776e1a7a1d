#ifndef PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_

namespace pullback::rigid {

// What a run of the impulse solver is for. Traced functions take it as a number.
enum Phase {
  kPlacing,  // A move with no velocity, which closes joints that are apart and lifts boxes out of the ground.
  kFlying,   // The move to the step's end, with corners that fall fast let through the ground.
  kGliding,  // The same with none let through, after the last impact that a step has room for.
  kLanding,  // An impact.
  kSettling,  // The velocity at the step's end.
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_PHASE_H_
