#ifndef PULLBACK_CORE_SIMULATORS_RIGID_IMPULSES_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_IMPULSES_H_

// Finds the impulses of an island's joints and contacts, from kJoint and kContact, and adds them to
// kVelocity.
//
// The joints are solved together and exactly, by a sparse factorisation. So is the ground under one box,
// against the mass of all that its joints carry. Sweeps then reconcile the boxes that touch, and the curved
// paths of the anchors. Derivatives go through the sweeps, so they are those of the numbers that come out.

#include "core/simulators/rigid/island_rows.h"

namespace pullback::rigid {

// Makes the velocities in `rows` agree with the joints; see Mismatch.
template <class Crew, Mode kMode, class T>
PULLBACK_STAGE void Project(IslandRows<Crew, kMode>& r, const bulk::Rows<T> rows, double driven) {
  const auto both = [&](int a, int b) { return Join(r.template Of<3>(rows, a), r.template Of<3>(rows, b)); };
  const auto mismatch = [&](int link) { return r.template Get<2>(kMismatch, link); };
  const auto measure = [&](int link, int a, int b) {
    r.s.Set(Mismatch<2>{}, mismatch(link), both(a, b), r.template Get<kMismatch>(kArmA, link), driven);
  };
  const auto forward = [&](const Entry& e) {
    r.s.Set(Forward<2>{}, mismatch(e.row), mismatch(e.row), r.Block(e.block), r.Block(e.column),
            mismatch(e.column));
  };
  const auto backward = [&](int i) {
    const Entry& e = r.island.entries.In(r.table)[r.island.entries.count - 1 - i];
    r.s.Set(Backward<2>{}, mismatch(e.column), mismatch(e.column), r.Block(e.block), r.Block(e.row),
            mismatch(e.row));
  };
  const auto pin = [&](int link, int a, int b) {
    r.s.Set(Pin<2>{}, both(a, b), both(a, b), r.template Get<4>(kArmA, link), r.Block(link), mismatch(link),
            r.Inverse(a), r.Inverse(b));
  };
  r.s.InOrder([&] { r.ForJoints(measure); }, [&] { r.For(r.island.entries, forward); },
              [&] { r.s.Repeat(r.island.entries.count, backward); }, [&] { r.ForJoints(pin); });
}

// Calls action(box, the first of its rows of kResponse), for those that are near the ground.
template <class Crew, Mode kMode, class Action>
PULLBACK_KERNEL void ForNearBoxes(IslandRows<Crew, kMode>& r, const Action& action) {
  using L = typename Crew::Wide;
  r.s.Repeat(r.island.has_responses != 0 ? r.island.boxes.count : 0, [&](int i) {
    const int box = r.island.boxes.In(r.table)[i];
    r.s.If([&] { return L::Any(r.Value(r.Get(kNear, box)) > L::Constant(0)); },
           [&] { action(box, r.group.Get(kResponse).Part(9 * i)); });
  });
}

// Comes before Sweep, whenever the poses have changed.
template <class Crew, Mode kMode>
PULLBACK_STAGE void Factorize(IslandRows<Crew, kMode>& r) {
  const auto clear = [&](int block) { r.s.Set(Same<4>{}, r.Block(block), 0.0, 0.0, 0.0, 0.0); };
  const auto couple = [&](const Coupling& c) {
    const auto arm = [&](int end) { return r.template Get<2>(end % 2 == 0 ? kArmA : kArmB, end / 2); };
    const double weight = c.end == c.other_end ? 1 + r.settings.margin : 1 - 2 * ((c.end + c.other_end) % 2);
    r.s.Set(Couple<2>{}, r.Block(c.block), r.Block(c.block), arm(c.end), arm(c.other_end), r.Inverse(c.box),
            weight);
  };
  const auto eliminate = [&](const Elimination& e) {
    if (e.block == e.pivot) return r.s.Set(Invert<2>{}, r.Block(e.block), r.Block(e.block));
    r.s.Set(Eliminate<2>{}, r.Block(e.block), r.Block(e.block), r.Block(e.left), r.Block(e.pivot),
            r.Block(e.right));
  };
  const auto respond = [&](int box, auto response) {
    const auto alone = [&](int other) {
      const auto zeros = bulk::Join(0.0, 0.0, 0.0);
      const auto inverse = r.Inverse(box);
      if (other != box) return r.s.Set(Same<9>{}, r.template Of<9>(response, other), zeros, zeros, zeros);
      r.s.Set(Same<9>{}, r.template Of<9>(response, box), inverse.Part(0), zeros, inverse.Part(0), zeros,
              inverse.Part(1));
    };
    r.s.InOrder([&] { r.ForBoxes(alone); },
                [&] { r.s.Repeat(3, [&](int c) { Project(r, response.Part(3 * c), 0); }); });
  };
  r.s.InOrder([&] { r.For(r.island.joints, clear); },
              [&] { r.For(r.island.entries, [&](const Entry& e) { clear(e.block); }); },
              [&] { r.For(r.island.couplings, couple); }, [&] { r.For(r.island.eliminations, eliminate); },
              [&] { ForNearBoxes(r, respond); });
}

// The ground against each box as if it were alone.
template <class Crew, Mode kMode>
PULLBACK_STAGE void PressAlone(IslandRows<Crew, kMode>& r) {
  r.ForContacts([&](int box) {
    const auto velocity = r.template Get<3>(kVelocity, box);
    const auto zeros = bulk::Join(0.0, 0.0, 0.0);
    r.s.InOrder(
        [&] {
          r.s.Set(Press<2>{}, r.template Get<6>(kImpulses, box), velocity, r.template Get<3>(kImpulses, box),
                  r.template Get<kNear>(kArms, box), 1.0, r.Get(kEarlier, box), zeros, zeros, zeros,
                  r.Inverse(box), 1.0);
        },
        [&] { r.s.Set(Strike<2>{}, velocity, velocity, r.template Get<3>(kWrench, box), r.Inverse(box)); });
  });
}

// PressAlone comes last, so that no box sinks or creeps however far the sweeps are from converging.
template <class Crew, Mode kMode>
PULLBACK_STAGE void Sweep(IslandRows<Crew, kMode>& r) {
  const auto press = [&](int box, auto response) {
    const auto respond = [&](int other) {
      const auto velocity = r.template Get<3>(kVelocity, other);
      r.s.Set(Respond<2>{}, velocity, velocity, r.template Get<3>(kWrench, box),
              r.template Of<9>(response, other));
    };
    r.s.InOrder(
        [&] {
          r.s.Set(Press<2>{}, r.template Get<6>(kImpulses, box), r.template Get<3>(kVelocity, box),
                  r.template Get<3>(kImpulses, box), r.template Get<kImpulses>(kArms, box),
                  r.template Of<9>(response, box), r.Inverse(box), 10 * r.settings.margin);
        },
        [&] { r.ForBoxes(respond); });
  };
  const int sweeps = r.island.joints.count == 0 ? 1 : r.settings.sweeps;
  r.s.Repeat(sweeps, [&](int sweep) {
    r.s.InOrder(
        [&] {
          if (r.island.joints.count > 0) Project(r, r.motion.Part(kVelocity), 1);
        },
        [&] { ForNearBoxes(r, press); },
        [&] {
          if (r.island.has_responses == 0 || sweep == sweeps - 1) PressAlone(r);
        });
  });
}

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_IMPULSES_H_
