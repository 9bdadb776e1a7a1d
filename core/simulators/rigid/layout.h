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
  kContact,   // [kContactRows]
  kResponse,  // [9] for each box of its island: how a wrench on that one changes this one's velocity.
  kVerdict,   // [3]: see Monitor.
  // Of each link.
  kEndsA,
  kEndsB,
  kAnchorA,  // [2]
  kAnchorB,  // [2]
  kRestLength,
  kStiffness,
  kGain,
  kMotorTorque,
  kIsJoint,
  kFrameA,  // [4]
  kFrameB,  // [4]
  kLoads,   // [6]
  kJoint,   // [kJointRows]
  // Of the solver.
  kBlocks,  // [4]: each link's block of the joints' factorisation, and then those off its diagonal.
  kIslands,
  kLog,
};

// An island keeps kElapsed, kStraight and kTime with its first box.
enum MotionRow {
  kPose = 0,
  kTurn = 3,
  kStart = 5,      // The velocity at kElapsed.
  kVelocity = 8,   // The one that the solver works on.
  kElapsed = 11,   // The time of the step's last impact, or 0.
  kStraight = 12,  // 1 if the move ignores that anchors and corners swing.
  kTime = 13,      // That of the next impact, or dt.
  // Where the last move ends: the pose, the velocity less the ground's part, the turn it began with, and that
  // part.
  kEnd = 14,
  kEndVelocity = 17,
  kEndFacing = 20,
  kEndImpulses = 22,
  kMotionRows = 25,
};

// Triples are for the two normal impulses and the tangential one.
enum ContactRow {
  kArms = 0,
  kTargets = 3,
  kCoefficient = 6,
  kNear = 7,     // 1 if the box may well touch.
  kEarlier = 8,  // A normal impulse that friction may draw on.
  kImpulses = 9,
  kWrench = 12,  // Of their latest change.
  kContactRows = 15,
};

enum JointRow {
  kArmA = 0,  // From each centre to its anchor.
  kArmB = 2,
  kTarget = 4,  // Of their relative velocity.
  kDuration = 6,
  kMismatch = 7,
  kJointRows = 9,
};

// The impacts that a step takes one by one. Later ones have no restitution.
inline constexpr int kMostImpacts = 4;

// A run of items in the table kIslands.
template <class Item>
struct List {
  PULLBACK_KERNEL const Item* In(const int32_t* table) const {
    return reinterpret_cast<const Item*>(table + first);
  }

  int32_t first;
  int32_t count;
};

// One box's part in a block of K. An end is twice a link's number, plus 1 for its second box.
struct Coupling {
  int32_t block;
  int32_t box;
  int32_t end;
  int32_t other_end;
};

// block −= left · pivot⁻¹ · rightᵀ. Where `block` is the pivot, it is inverted instead.
struct Elimination {
  int32_t block;
  int32_t left;
  int32_t pivot;
  int32_t right;
};

// A block under the diagonal, between two links.
struct Entry {
  int32_t block;
  int32_t row;
  int32_t column;
};

// Boxes that joints tie together. The table kIslands is their number, then that many of these, then the
// lists.
struct Island {
  List<int32_t> boxes;
  List<int32_t> joints;
  List<Coupling> couplings;
  List<Elimination> eliminations;
  List<Entry> entries;    // Column by column.
  int32_t has_responses;  // Their number is the square of its boxes', so a large island does without.
  int32_t log;            // Where its part of kLog starts.
};

struct Settings {
  bool has_ground;
  int sweeps;
  double rounding;
  double margin;  // Keeps a matrix regular where joints or contacts repeat each other. The sweeps make up for
                  // it.
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_LAYOUT_H_
