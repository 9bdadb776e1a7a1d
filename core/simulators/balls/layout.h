#ifndef PULLBACK_CORE_SIMULATORS_BALLS_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_LAYOUT_H_

// What the host and the kernel of balls agree on.

#include <cstdint>

#include "core/events/engine.h"

namespace pullback::balls {

// clang-format off
enum Array {
  kRadius, kMass, kForce, kGravity, kRestitution, kFriction, kWallNormal, kWallOffset, kPegPosition, kPegRadius,
  kContactStiffness, kContactDamping, kKappa, kImpactTime, kImpactPair,
};
// clang-format on

enum Model { kExact, kTimeOfImpact, kGrid, kSoft, kRelaxed };
enum Status { kRunning, kOutOfImpacts, kHeld };

// A ball meets things, which are numbered: the balls, then the pegs, and then the walls.
struct Settings {
  PULLBACK_KERNEL int64_t first_wall() const { return balls + pegs; }
  PULLBACK_KERNEL int64_t things() const { return balls + pegs + walls; }
  PULLBACK_KERNEL int64_t contacts() const { return balls * (balls - 1) / 2 + balls * (pegs + walls); }

  // A member's numbers start with each ball's x and v. Those from the time on do not outlast a step.
  PULLBACK_KERNEL int64_t impacts_slot() const { return 2 * dimensions * balls; }
  PULLBACK_KERNEL int64_t status_slot() const { return impacts_slot() + 1; }
  PULLBACK_KERNEL int64_t energy_slot() const { return impacts_slot() + 2; }  // Two, for StabilityCheck.
  PULLBACK_KERNEL int64_t time_slot() const { return energy_slot() + 2; }
  // A ball's motion, then three walls that it lies on or −1, and then its heading.
  PULLBACK_KERNEL int64_t motion_slot(int64_t ball) const {
    return time_slot() + 1 + ball * (4 + dimensions);
  }
  PULLBACK_KERNEL int64_t width() const { return motion_slot(balls); }

  // A worker's doubles: the engine's, and then the contact model's.
  PULLBACK_KERNEL int64_t engine_size() const { return events::kEngineVectors * width(); }
  PULLBACK_KERNEL int64_t model_size() const {
    const int64_t unknowns = dimensions * balls;
    return model == kRelaxed ? unknowns * (unknowns + 3) + contacts() * (dimensions + 7)
                             : balls * (6 * dimensions + 5);
  }

  int64_t dimensions;
  int64_t balls;
  int64_t pegs;
  int64_t walls;
  int64_t max_impacts;
  int64_t logged_impacts;
  double settle_speed;
  Model model;
  bool checks_stability;
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_LAYOUT_H_
