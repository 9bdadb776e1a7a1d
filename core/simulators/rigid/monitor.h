#ifndef PULLBACK_CORE_SIMULATORS_RIGID_MONITOR_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_MONITOR_H_

#include "core/simulators/rigid/island_rows.h"

namespace pullback::rigid {

// Watches an island's energy and its joints' gaps, which have no derivatives. Its first box's rows of
// kVerdict are 1 if a move has gone wild, how far its widest joint has come apart, and that joint's link.
template <class Crew, Mode kMode>
class Monitor {
 public:
  using L = typename Crew::Wide;
  using Number = typename L::Number;

  PULLBACK_KERNEL explicit Monitor(const IslandRows<Crew, kMode>& rows)
      : r_(rows), verdict_(rows.Get(kVerdict, *rows.island.boxes.In(rows.table))) {}

  PULLBACK_KERNEL auto wild() const { return verdict_; }

  PULLBACK_KERNEL void BeforeMove() {
    if (!Watches()) return;
    const Totals totals = Total();
    // A mean velocity exceeds the true one by a share of its turn squared.
    allowed_ = totals.energy * (L::Constant(1.001) + L::Constant(2) * totals.turn) + totals.noise;
  }
  // Joints and the ground do no work, so a move that gains energy has not converged.
  PULLBACK_KERNEL bool WentWild() const {
    if (!Watches()) return false;
    const auto wild = Total().energy > allowed_;
    L::StoreLanes(verdict_.value, L::Select(wild, L::Constant(1), L::Constant(0)));
    return L::Any(wild);
  }

  PULLBACK_KERNEL void BeforeStep() {
    if (Watches()) opening_ = WidestOpening();
  }
  // A joint may start apart, but then it must not open further.
  PULLBACK_KERNEL void AfterStep() const {
    if (!Watches()) return;
    const Number now = WidestOpening();
    L::StoreLanes(
        verdict_.Part(1).value,
        L::Select(now > opening_ * L::Constant(1.001) && now > L::Constant(0.1), now, L::Constant(0)));
  }

 private:
  struct Totals {
    Number energy;
    Number noise;
    Number turn;
  };

  PULLBACK_KERNEL bool Watches() const { return kMode != Mode::kVjp && r_.island.joints.count > 0; }

  template <class Function, class... Arguments>
  static PULLBACK_KERNEL void Call(Number* results, const Arguments&... arguments) {
    Number inputs[Function::kInputs];
    bulk::Join(arguments...).template Transfer<bulk::Copy::kRead, L>(0, inputs);
    Function::template Value<L>(inputs, results);
  }

  PULLBACK_STAGE Totals Total() const {
    Totals totals{L::Constant(0), L::Constant(0), L::Constant(0)};
    r_.ForBoxes([&](int box) {
      Number own[3];
      Call<Vigour<2>>(own, r_.template Get<3>(kVelocity, box), r_.Shape(box), r_.Inverse(box),
                      r_.settings.rounding, r_.group.scene().dt);
      totals = {totals.energy + own[0], totals.noise + own[1],
                L::Select(own[2] > totals.turn, own[2], totals.turn)};
    });
    return totals;
  }

  PULLBACK_STAGE Number WidestOpening() const {
    Number widest = L::Constant(0);
    Number which = widest;
    r_.ForJoints([&](int link, int a, int b) {
      Number own;
      Call<Opening<2>>(&own, r_.Shape(a), r_.Shape(b), r_.template Get<2>(kAnchorA, link),
                       r_.template Get<2>(kAnchorB, link));
      which = L::Select(own > widest, L::Constant(link), which);
      widest = L::Select(own > widest, own, widest);
    });
    L::StoreLanes(verdict_.Part(2).value, which);
    return widest;
  }

  const IslandRows<Crew, kMode>& r_;
  const bulk::Rows<typename Crew::Real> verdict_;
  Number allowed_ = L::Constant(0);
  Number opening_ = L::Constant(0);
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_MONITOR_H_
