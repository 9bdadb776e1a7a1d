#ifndef PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_

#include "core/bulk/sequence.h"
#include "core/simulators/rigid/layout.h"
#include "core/simulators/rigid/phase.h"
#include "rigid/functions.h"

namespace pullback::rigid {

// Takes one island through a step, from kFrame and kKick to the rows kEnd, by sweeps of impulses over its
// joints and its boxes' contacts. Derivatives go through the sweeps, so they are those of the numbers that
// come out.
template <class Crew, Mode kMode>
class Solver {
 public:
  using T = typename Crew::Real;

  PULLBACK_KERNEL Solver(const bulk::Group<Crew>& group, const Island& island, bulk::Rows<T> state, bool logs)
      : group_(group),
        settings_(group.template settings<Settings>()),
        island_(island),
        list_(group.Table(kIslands) + island.list),
        state_(state),
        motion_(group.Get(kMotion)),
        contact_(group.Get(kContact)),
        joint_(group.Get(kJoint)),
        mobility_(group.Get(kMobility)),
        dt_(group.scene().dt),
        s_(logs ? group.Get(kLog).Part(settings_.LogSize(island.boxes_before, island.joints_before)).value
                : nullptr) {}

  PULLBACK_STAGE void Step() {
    s_.InOrder(
        [&] { ForBoxes([&](int b) { Start(b); }); }, [&] { SetUp(kPlacing); },
        [&] { s_.If([&] { return Misplaced(); }, [&] { PutInPlace(); }); }, [&] { Solve(kFlying); },
        [&] {
          ForBoxes(
              [&](int b) { s_.Set(Fly<2>{}, Of<6>(b, kEnd), Of<3>(b, kPose), Of<3>(b, kVelocity), dt_); });
        },
        [&] {
          ForContacts([&](int b) {
            s_.Set(Landing<2>{}, Time(), Time(), Shape(b), Motions(b), Get(kGroundHeight, b), dt_);
          });
        },
        [&] {
          s_.If([&] { return L::Any(L::LoadLanes(Time().value) < L::Constant(dt_)); }, [&] { Land(); });
        });
    s_.Close();
  }

 private:
  using L = typename Crew::Wide;

  PULLBACK_KERNEL void Start(int b) {
    const bulk::Rows<T> state = state_.template At<L>(b);
    s_.Set(Begin<2>{},
           Join(Of<3>(b, kPose), Of<3>(b, kStart), Of<2>(b, kTurn), Of<1>(b, kTime), Of<3>(b, kVelocity)),
           Get<4>(kFrame, b), state.Part(4), state.template Part<2>(2), state.Part(5), Inverse(b).Part(0),
           dt_);
  }

  // After SetUp(kPlacing). Where nothing is, placing finds no impulse and moves nothing.
  PULLBACK_KERNEL bool Misplaced() const {
    auto any = L::False();
    const auto zero = L::Constant(0);
    for (int i = 0; settings_.has_ground && i < island_.boxes; ++i) {
      const auto targets = ContactOf<2>(list_[i], 3);
      any = any || (L::LoadLanes(Inverse(list_[i]).value) > zero &&
                    (L::LoadLanes(targets.value) > zero || L::LoadLanes(targets.Part(1).value) > zero));
    }
    for (int i = 0; i < island_.joints; ++i) {
      const auto target = joint_.template At<L>(list_[island_.boxes + i]).Part(4);
      any = any || L::Abs(L::LoadLanes(target.value)) + L::Abs(L::LoadLanes(target.Part(1).value)) > zero;
    }
    return L::Any(any);
  }

  PULLBACK_KERNEL void PutInPlace() {
    s_.InOrder([&] { Sweep(); },
               [&] {
                 ForBoxes([&](int b) {
                   s_.Set(Place<2>{}, Of<5>(b, kPose), Of<3>(b, kPose), Of<3>(b, kVelocity), dt_);
                 });
               });
  }

  PULLBACK_KERNEL void Land() {
    const auto rewind = [&](int b) {
      s_.Set(Rewind<2>{}, Join(Of<5>(b, kPose), Of<3>(b, kVelocity)), Of<3>(b, kPose), Of<6>(b, kStart),
             Time(), dt_);
    };
    const auto restore = [&](int b) {
      s_.Set(Restore<2>{}, Join(Of<3>(b, kVelocity), ContactOf<4>(b, 7)), Of<3>(b, kVelocity),
             ContactOf<2>(b, 8), ContactOf<3>(b, 0), Inverse(b), Get(kRestitution, b));
    };
    const auto resume = [&](int b) {
      s_.Set(Resume<2>{}, Of<6>(b, kEnd), Of<3>(b, kPose), Of<3>(b, kVelocity), Of<6>(b, kEnd), Time(), dt_);
    };
    s_.InOrder([&] { ForBoxes(rewind); }, [&] { SetUp(kLanding); }, [&] { Sweep(); },
               [&] { ForBoxes(restore); }, [&] { Sweep(); }, [&] { Solve(kResuming); },
               [&] { ForBoxes(resume); });
  }

  // Finds the velocities for the whole step, or for its rest.
  PULLBACK_STAGE void Solve(Phase phase) {
    const auto coast = [&](int b) {
      const auto forces = Join(mobility_.template At<L>(b).Part(2), Get<3>(kKick, b));
      if (phase == kFlying) {
        s_.Set(Coast<2>{}, Of<6>(b, kStart), Of<3>(b, kStart), forces, 0.0, dt_);
      } else {
        s_.Set(Coast<2>{}, Of<6>(b, kStart), Of<3>(b, kVelocity), forces, Time(), dt_);
      }
    };
    s_.InOrder([&] { ForBoxes(coast); }, [&] { SetUp(phase); }, [&] { Sweep(); });
  }

  PULLBACK_STAGE void SetUp(Phase phase) {
    const auto clock = Join(bulk::Choice(phase), Time(), dt_, settings_.rounding);
    const auto side = [&](int b) { return Join(Shape(b), Of<3>(b, kStart), Inverse(b)); };
    const auto joint = [&](int link, int a, int b) {
      s_.Set(Joint<2>{}, joint_.template At<L>(link).template Part<9>(0), side(a), side(b),
             Get<2>(kAnchorA, link), Get<2>(kAnchorB, link), Get<2>(kGravity, a), clock);
    };
    const auto contact = [&](int b) {
      s_.Set(Contact<2>{}, ContactOf<11>(b, 0), Shape(b), Motions(b), Get(kGroundHeight, b),
             Get(kFriction, b), clock);
    };
    s_.InOrder([&] { ForJoints(joint); }, [&] { ForContacts(contact); });
  }

  // The ground comes last, so that no box sinks or creeps however far the sweeps are from converging.
  PULLBACK_STAGE void Sweep() {
    const auto pin = [&](int link, int a, int b) {
      const auto both = Join(Of<3>(a, kVelocity), Of<3>(b, kVelocity));
      s_.Set(Pin<2>{}, both, both, joint_.template At<L>(link).template Part<9>(0), Inverse(a), Inverse(b));
    };
    const auto press = [&](int b) {
      const auto own = Join(Of<3>(b, kVelocity), ContactOf<3>(b, 8));
      s_.Set(Press<2>{}, own, own, ContactOf<8>(b, 0), Inverse(b));
    };
    s_.Repeat(island_.joints == 0 ? 1 : settings_.sweeps,
              [&](int /*sweep*/) { s_.InOrder([&] { ForJoints(pin); }, [&] { ForContacts(press); }); });
  }

  template <class Action>
  PULLBACK_KERNEL void ForBoxes(const Action& action) {
    s_.Repeat(island_.boxes, [&](int i) { action(list_[i]); });
  }
  template <class Action>
  PULLBACK_KERNEL void ForContacts(const Action& action) {
    if (settings_.has_ground) ForBoxes(action);
  }
  template <class Action>
  PULLBACK_KERNEL void ForJoints(const Action& action) {
    const int32_t* const a = group_.Table(kEndsA);
    const int32_t* const b = group_.Table(kEndsB);
    s_.Repeat(island_.joints, [&](int i) {
      const int link = list_[island_.boxes + i];
      action(link, a[link], b[link]);
    });
  }

  template <int N = 1>
  PULLBACK_KERNEL bulk::Rows<T, N> Get(int id, int element) const {
    return group_.template Get<N>(id).template At<L>(element);
  }
  template <int N>
  PULLBACK_KERNEL bulk::Rows<T, N> Of(int box, Motion first) const {
    return motion_.template At<L>(box).template Part<N>(first);
  }
  template <int N>
  PULLBACK_KERNEL bulk::Rows<T, N> ContactOf(int box, int first) const {
    return contact_.template At<L>(box).template Part<N>(first);
  }
  PULLBACK_KERNEL bulk::Rows<T, 2> Inverse(int box) const {
    return mobility_.template At<L>(box).template Part<2>(0);
  }
  PULLBACK_KERNEL bulk::Rows<T> Time() const { return Of<1>(list_[0], kTime); }
  PULLBACK_KERNEL auto Shape(int box) const { return Join(Of<5>(box, kPose), Get<2>(kHalfSize, box)); }
  PULLBACK_KERNEL auto Motions(int box) const {
    return Join(Of<6>(box, kStart), Get<3>(kKick, box), Get<2>(kGravity, box));
  }

  const bulk::Group<Crew>& group_;
  const Settings& settings_;
  const Island island_;
  const int32_t* const list_;
  const bulk::Rows<T> state_;
  const bulk::Rows<T> motion_;
  const bulk::Rows<T> contact_;
  const bulk::Rows<T> joint_;
  const bulk::Rows<T> mobility_;
  const double dt_;
  bulk::Sequence<L, T, kMode> s_;
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_
