#ifndef PULLBACK_CORE_SIMULATORS_BALLS_SUPPORT_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_SUPPORT_H_

// Which walls hold a ball up, and so how it moves.

#include "core/simulators/balls/table.h"

namespace pullback::balls {

template <int D, class Machine>
class Support {
 public:
  // Sets the ball's motion in z. The thing that it has just `struck`, if any, is taken to touch it.
  static PULLBACK_ROUTINE void Choose(const Table<D, Machine>& table, double* z, int64_t ball,
                                      int64_t struck = -1) {
    double* const motion = z + table.settings.motion_slot(ball);
    motion[0] = events::kFlying;
    motion[1] = motion[2] = motion[3] = -1;
    if (table.settings.walls == 0) return;
    Support support(table, z, ball, struck);
    if (support.count_ > 0) support.ChooseAmongTouching(z, ball, motion);
  }

 private:
  static constexpr int kMostTouching = 8;
  using Values = events::Pass<Machine, Mode::kValue>;

  PULLBACK_KERNEL Support(const Table<D, Machine>& table, const double* z, int64_t ball, int64_t struck)
      : table_(table) {
    const double* const x = z + 2 * ball * D;
    const double radius = table.Input(kRadius, ball)[0];
    const double tolerance = 16 * events::kRounding * (events::Length<D>(x) + radius);
    // Hops that are lower than the tolerance cannot be told from contact.
    const auto a = table.Acceleration(Values(), ball);
    const double slow =
        events::Max(table.settings.settle_speed,
                    1e-11 * events::Length<D>(x + D) + std::sqrt(2 * events::Length<D>(a.value) * tolerance));
    for (int64_t wall = 0; wall < table.settings.walls && count_ < kMostTouching; ++wall) {
      double* const n = normals_[count_];
      for (int i = 0; i < D; ++i) n[i] = table.template Input<D>(kWallNormal, wall)[i];
      const double length = events::Length<D>(n);
      for (int i = 0; i < D; ++i) n[i] /= length;
      const bool touches = wall + table.settings.first_wall() == struck ||
                           events::Dot<D>(n, x) - table.Input(kWallOffset, wall)[0] - radius <= tolerance;
      if (touches && std::fabs(events::Dot<D>(n, x + D)) <= slow)
        touching_[count_++] = static_cast<double>(wall);
    }
  }

  // Finds the fewest walls that all bear a load, and leave an acceleration that enters no other.
  PULLBACK_KERNEL void ChooseAmongTouching(double* z, int64_t ball, double* motion) const {
    const auto a = table_.Acceleration(Values(), ball);
    const double slack = 1e-12 * events::Length<D>(a.value);
    for (int size = 0; size <= D; ++size) {
      for (unsigned set = 0; set < 1U << count_; ++set) {
        double walls[kMostTouching] = {-1, -1, -1};
        int used = 0;
        for (int i = 0; i < count_; ++i) {
          if ((set >> i & 1U) != 0) walls[used++] = touching_[i];
        }
        if (used != size) continue;
        const auto pressed = Values().Apply(Press<D>{}, a.all(), table_.Normal(walls[0]),
                                            table_.Normal(walls[1]), table_.Normal(walls[2]));
        bool holds = true;
        for (int i = 0; i < size; ++i) holds = holds && pressed[D + i] > slack;
        for (int i = 0; i < count_; ++i)
          holds = holds && events::Dot<D>(normals_[i], pressed.value) >= -slack;
        if (!holds) continue;
        if (size == 0) return;
        events::Copy(walls, 3, motion + 1);
        const auto seated = table_.Seated(Values(), {z}, ball, a.all());
        motion[0] = events::ChooseMotion<D>(seated.value + D, seated.value + table_.kPull,
                                            seated[table_.kGrip], D - size, table_.creep, motion + 4);
        return;
      }
    }
  }

  const Table<D, Machine>& table_;
  int count_ = 0;
  double touching_[kMostTouching];
  double normals_[kMostTouching][D];
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_SUPPORT_H_
