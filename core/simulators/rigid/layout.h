#ifndef PULLBACK_CORE_SIMULATORS_RIGID_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_LAYOUT_H_

#include <cstdint>

#include "core/bulk/scene.h"

namespace pullback::rigid {

// Those that have more than one row say so. The functions of the same names say what the computed ones are.
enum Array {
  // Of each box.
  kHalfSize = bulk::kOwnArrays,  // [2]
  kDensity,
  kPinned,
  kGravity,  // [2]
  kDamping,
  kGroundHeight,
  kFriction,
  kRestitution,
  kMobility,  // [3]
  kFrame,     // [4]
  kLoadA,     // [3]: from the links whose first box it is.
  kLoadB,     // [3]
  kKick,      // [3]
  kMotion,    // [kMotionRows]
  kContact,   // [11]
  // Of each link.
  kEndsA,
  kEndsB,
  kAnchorA,  // [2]
  kAnchorB,  // [2]
  kRestLength,
  kStiffness,
  kGain,
  kIsJoint,
  kFrameA,  // [4]
  kFrameB,  // [4]
  kLoads,   // [6]
  kJoint,   // [9]
  // Of the solver.
  kIslands,
  kLog,
};

// The rows of kMotion.
enum Motion {
  kPose = 0,
  kTurn = 3,
  kStart = 5,     // The velocity that the step or its rest starts with.
  kVelocity = 8,  // The one that the solver works on.
  kEnd = 11,      // The pose and velocity at the step's end.
  kTime = 17,     // Of the impact, or dt. An island keeps it with its first box.
  kMotionRows,
};

// Boxes that joints tie together. The table kIslands is their number, then that many of these, then the
// lists.
struct Island {
  int32_t boxes;
  int32_t joints;
  int32_t boxes_before;  // In earlier islands.
  int32_t joints_before;
  int32_t list;  // Where in the table its boxes are, followed by its joints.
};

struct Settings {
  bool has_ground;
  int sweeps;
  double rounding;

  // The numbers that a step logs at most: five solves, and what lies between them.
  PULLBACK_KERNEL int64_t LogSize(int64_t boxes, int64_t joints) const {
    return 5 * (6 * int64_t{sweeps} + 11) * (boxes + joints) + 64 * boxes;
  }
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_LAYOUT_H_
