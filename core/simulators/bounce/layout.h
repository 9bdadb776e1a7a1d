#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_LAYOUT_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_LAYOUT_H_

// What the host and the kernel of bounce agree on.

#include <cstdint>

namespace pullback::bounce {

// clang-format off
enum Array {
  kRestitution, kTangentialLoss, kFriction, kDrag, kGravity, kGroundHeight, kBumpHeight, kBumpCenter, kBumpWidth,
  kImpactTime, kImpactX,
  kExtent,  // A height that the terrain stays under, and the size of its heights.
  kSpans,   // For each kBlock bumps, where their reach along axis 0 begins and ends.
};
// clang-format on

// A particle's numbers, from x and v on. Those from kTime on do not outlast a step.
template <int D>
struct Slots {
  static constexpr int kImpacts = 2 * D;
  static constexpr int kStatus = kImpacts + 1;
  static constexpr int kTime = kStatus + 1;
  static constexpr int kMotion = kTime + 1;
  static constexpr int kHeading = kMotion + 1;
  static constexpr int kWidth = kHeading + D;
};

enum Status { kRunning, kOutOfImpacts, kSettled };

// Beyond this many widths, a bump is under 3e-20 of its height.
inline constexpr double kBumpReach = 9.5;

struct Settings {
  int64_t bumps;
  int64_t max_impacts;
  int64_t logged_impacts;
  double settle_speed;
  bool slides;
};

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_LAYOUT_H_
