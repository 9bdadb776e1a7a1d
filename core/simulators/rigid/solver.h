#ifndef PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_

#include "core/simulators/rigid/impulses.h"
#include "core/simulators/rigid/monitor.h"
#include "core/simulators/rigid/phase.h"

namespace pullback::rigid {

// Takes one island through a step, from kFrame and kKick to kPose and kVelocity.
template <class Crew, Mode kMode>
class Solver : IslandRows<Crew, kMode> {
  using Base = IslandRows<Crew, kMode>;
  using Base::ForBoxes;
  using Base::ForContacts;
  using Base::ForJoints;
  using Base::Inverse;
  using Base::s;
  using Base::Shape;
  using Base::Value;
  using typename Base::L;
  using typename Base::T;

 public:
  PULLBACK_KERNEL Solver(const bulk::Group<Crew>& of, const Island& lists, bool logs)
      : Base(of, lists, logs),
        dt_(of.scene().dt),
        elapsed_(Get(kElapsed, *lists.boxes.In(this->table))),
        straight_(elapsed_.Part(kStraight - kElapsed)),
        time_(elapsed_.Part(kTime - kElapsed)),
        monitor_(*this) {}

  PULLBACK_STAGE void Step(const bulk::Rows<T> state) {
    const auto begin = [&](int b) {
      const bulk::Rows<T> own = state.template At<L>(b);
      s.Set(Begin<2>{}, Get<kTime>(kPose, b), Get<4>(kFrame, b), own.Part(4), own.template Part<2>(2),
            own.Part(5), Inverse(b).Part(0));
    };
    const auto impact = [&](int i) {
      s.If([&] { return L::Any(Value(time_) < L::Constant(dt_)); },
           [&] { s.InOrder([&] { Land(); }, [&] { Move(i + 1 < kMostImpacts ? kFlying : kGliding); }); });
    };
    s.InOrder([&] { ForBoxes(begin); }, [&] { monitor_.BeforeStep(); }, [&] { SetUp(kPlacing); },
              [&] { s.If([&] { return Misplaced(); }, [&] { Solve(); }); }, [&] { PlaceFrom(kPose, dt_); },
              [&] { Move(kFlying); }, [&] { s.Repeat(kMostImpacts, impact); }, [&] { Settle(); });
    monitor_.AfterStep();
    s.Close();
  }

 private:
  // After SetUp(kPlacing). Where nothing is, placing finds no impulse and moves nothing.
  PULLBACK_KERNEL bool Misplaced() const {
    auto any = L::False();
    const auto zero = L::Constant(0);
    ForContacts([&](int b) {
      const auto targets = Get(kTargets, b);
      any = any ||
            (Value(Inverse(b).Part(0)) > zero && (Value(targets) > zero || Value(targets.Part(1)) > zero));
    });
    ForJoints([&](int link, int /*a*/, int /*b*/) {
      any = any || L::Abs(Value(Get(kTarget, link))) + L::Abs(Value(Get(kTarget, link).Part(1))) > zero;
    });
    return L::Any(any);
  }

  PULLBACK_STAGE void PlaceFrom(MotionRow pose, double time) {
    ForBoxes(
        [&](int b) { s.Set(Place<2>{}, Get<5>(kPose, b), Get<3>(pose, b), Get<3>(kVelocity, b), time); });
  }

  // Finds the mean velocities that keep joints and contacts up to the step's end, and the first impact on the
  // way.
  PULLBACK_STAGE void Move(Phase phase) {
    const auto arrive = [&](int b) {
      s.Set(Arrive<2>{}, Get<kMotionRows - kEnd>(kEnd, b), Get<kMotionRows - kEnd>(kEnd, b), Get<5>(kPose, b),
            Get<3>(kVelocity, b), Get<3>(kArms, b), Get<3>(kImpulses, b), Inverse(b), elapsed_, dt_);
    };
    const auto landing = [&](int b) {
      s.Set(Landing<2>{}, time_, time_, Shape(b), Forces(b), elapsed_, dt_);
    };
    // Following the anchors' arcs diverges where a loop folds flat or a light link is very taut. A straight
    // move loses some energy instead, and the next step's placing closes what it opens.
    const auto retry = [&] {
      s.InOrder([&] { s.Set(Same<1>{}, straight_, monitor_.wild()); }, [&] { TryMove(phase); });
    };
    s.InOrder([&] { s.Set(Same<1>{}, straight_, 0.0); }, [&] { TryMove(phase); },
              [&] { s.If([&] { return monitor_.WentWild(); }, retry); }, [&] { ForBoxes(arrive); },
              [&] { s.Set(Same<1>{}, time_, dt_); },
              [&] {
                if (phase == kFlying) ForContacts(landing);
              });
  }

  PULLBACK_STAGE void TryMove(Phase phase) {
    const auto coast = [&](int b) {
      s.Set(Coast<2>{}, Get<3>(kVelocity, b), Get<3>(kStart, b), Inverse(b).Part(2), Get<3>(kKick, b),
            elapsed_, dt_);
    };
    s.InOrder([&] { ForBoxes(coast); }, [&] { monitor_.BeforeMove(); }, [&] { SetUp(phase); },
              [&] { Solve(); });
  }

  PULLBACK_STAGE void Land() {
    const auto rewind = [&](int b) {
      s.Set(Rewind<2>{}, Join(Get<5>(kPose, b), Get<3>(kVelocity, b)), Get<3>(kPose, b), Get<6>(kStart, b),
            elapsed_, time_, dt_);
    };
    const auto restore = [&](int b) {
      s.Set(Restore<2>{}, Join(Get<3>(kVelocity, b), Get<4>(kEarlier, b)), Get<3>(kVelocity, b),
            Get<2>(kImpulses, b), Get<3>(kArms, b), Inverse(b), Get(kRestitution, b));
    };
    s.InOrder([&] { ForBoxes(rewind); }, [&] { s.Set(Same<1>{}, elapsed_, time_); }, [&] { SetUp(kLanding); },
              [&] { Solve(); }, [&] { ForBoxes(restore); }, [&] { Sweep<Crew, kMode>(*this); },
              [&] { CopyVelocities(kStart, kVelocity); });
  }

  // A mean velocity lags half a step behind a turning box. The ground's impulses are found again at the end
  // of the move, so whether a corner sticks, slides or lifts is judged by the whole step's forces.
  PULLBACK_KERNEL void Settle() {
    const auto resume = [&](int b) {
      s.Set(Resume<2>{}, Join(Get<3>(kVelocity, b), Get<3>(kImpulses, b)), Get<3>(kVelocity, b),
            Get<3>(kEndImpulses, b), Get<3>(kArms, b), Inverse(b));
    };
    s.InOrder([&] { CopyVelocities(kVelocity, kEndVelocity); }, [&] { PlaceFrom(kEnd, 0); },
              [&] { SetUp(kSettling); }, [&] { ForContacts(resume); }, [&] { Solve(); });
  }

  PULLBACK_STAGE void SetUp(Phase phase) {
    const auto clock = Join(bulk::Choice(phase), elapsed_, straight_, dt_, this->settings.rounding);
    const auto of_joint = [&](int link, int a, int b) {
      s.Set(Joint<2>{}, Get<kMismatch>(kArmA, link), Shape(a), Shape(b), Get<2>(kAnchorA, link),
            Get<2>(kAnchorB, link), Get(kStart, a).Part(2), Get(kStart, b).Part(2), Get<2>(kGravity, a),
            clock);
    };
    const auto of_contact = [&](int b) {
      s.Set(Contact<2>{}, Get<kWrench>(kArms, b), Shape(b), Forces(b), Get(kFriction, b),
            Get<4>(kEndFacing, b), clock);
    };
    s.InOrder([&] { ForJoints(of_joint); }, [&] { ForContacts(of_contact); });
  }

  PULLBACK_KERNEL void Solve() {
    s.InOrder(
        [&] {
          if (this->island.joints.count > 0) Factorize<Crew, kMode>(*this);
        },
        [&] { Sweep<Crew, kMode>(*this); });
  }
  PULLBACK_KERNEL void CopyVelocities(MotionRow to, MotionRow from) {
    ForBoxes([&](int b) { s.Set(Same<3>{}, Get<3>(to, b), Get<3>(from, b)); });
  }

  template <int N = 1, class Id>
  PULLBACK_KERNEL bulk::Rows<T, N> Get(Id id, int element) const {
    return Base::template Get<N>(id, element);
  }
  PULLBACK_KERNEL auto Forces(int box) const {
    return Join(Get<6>(kStart, box), Get<3>(kKick, box), Get<2>(kGravity, box), Get(kGroundHeight, box));
  }

  const double dt_;
  const bulk::Rows<T> elapsed_;
  const bulk::Rows<T> straight_;
  const bulk::Rows<T> time_;
  Monitor<Crew, kMode> monitor_;
};

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_SOLVER_H_
