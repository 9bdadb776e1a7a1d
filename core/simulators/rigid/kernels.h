#ifndef PULLBACK_CORE_SIMULATORS_RIGID_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_RIGID_KERNELS_H_

#include "core/bulk/kernel.h"
#include "core/simulators/rigid/solver.h"

namespace pullback::rigid {

struct Program {
  template <class Pass>
  static PULLBACK_KERNEL void Prepare(const Pass& p) {
    p.Map(Mobility<2>{}, p.template Get<3>(kMobility), p.template Get<2>(kHalfSize), p.Get(kDensity),
          p.Get(kPinned), p.Get(kDamping), p.scene().dt);
  }

  template <class Crew, Mode kMode, class States>
  static PULLBACK_KERNEL void Step(const bulk::Pass<Crew, kMode>& p, const States& states) {
    const bulk::Links<1> a{p.Table(kEndsA)};
    const bulk::Links<1> b{p.Table(kEndsB)};
    const auto frame = p.template Get<4>(kFrame);
    const auto frame_a = p.template Get<4>(kFrameA);
    const auto frame_b = p.template Get<4>(kFrameB);
    const auto loads = p.template Get<6>(kLoads);
    const auto load_a = p.template Get<3>(kLoadA);
    const auto load_b = p.template Get<3>(kLoadB);
    const int32_t* const islands = p.Table(kIslands);
    const auto solve = [&](int island) {
      Solver<Crew, kMode>(p, reinterpret_cast<const Island*>(islands + 1)[island], states.to.value == nullptr)
          .Step(states.from);
    };
    p.InOrder([&] { p.Map(Frame<2>{}, frame, states.from.template Part<2>(0), states.from.Part(4)); },
              [&] { p.Spread(a, frame, frame_a); }, [&] { p.Spread(b, frame, frame_b); },
              [&] {
                p.Map(Loads<2>{}, loads, frame_a, frame_b, p.template Get<2>(kAnchorA),
                      p.template Get<2>(kAnchorB), p.Get(kRestLength), p.Get(kStiffness), p.Get(kGain),
                      p.Get(kMotorTorque), p.Get(bulk::kControl), p.Get(kIsJoint));
              },
              [&] { p.Collect(a, loads.template Part<3>(0), load_a); },
              [&] { p.Collect(b, loads.template Part<3>(3), load_b); },
              [&] {
                p.Map(Kick<2>{}, p.template Get<3>(kKick), load_a, load_b, p.template Get<2>(kMobility),
                      p.template Get<2>(kGravity), p.scene().dt);
              },
              [&] { Crew::For(islands[0], solve); },
              [&] {
                p.Map(Finish<2>{}, states.to.template Part<6>(0), p.Get(kMotion).template Part<3>(kPose),
                      p.Get(kMotion).template Part<3>(kVelocity));
              });
    if (states.to.value != nullptr) RequireJoints<Crew>(p, states.step);
  }

  template <class Crew>
  static PULLBACK_KERNEL void RequireJoints(const bulk::Group<Crew>& group, int64_t step) {
    const auto verdicts = group.Get(kVerdict);
    const auto* const openings = verdicts.Part(1).value;
    const int lanes = group.scene().lanes;
    if (Crew::Max(verdicts.elements,
                  [&](int64_t box) { return Crew::Wide::LoadLanes(openings + box * lanes); }) == 0)
      return;
    Crew::For(lanes, [&](int lane) {
      for (int64_t at = lane; at < verdicts.row; at += lanes) {
        const auto link = static_cast<int64_t>(verdicts.Part(2).value[at]);
        if (openings[at] > 0) group.Report(lane, {bulk::FaultKind::kStep, 0, link, step, openings[at]});
      }
    });
  }
};

struct Step2d : bulk::Kernel<Program> {
  static constexpr char kName[] = "rigid.Step2d";
};

using Kernels = KernelList<Step2d>;

}  // namespace pullback::rigid

#endif  // PULLBACK_CORE_SIMULATORS_RIGID_KERNELS_H_
