#include "core/simulators/hybrid/task.h"

#include <algorithm>
#include <array>

#include "core/events/event_kernel.h"
#include "core/simulators/hybrid/event_locator.h"

namespace pullback::hybrid {
namespace {

struct Group {
  Group(const Settings& settings, std::span<Body> bodies, Arena& arena)
      : stored(arena.Take(settings.time_slot())),
        derivatives(arena.Take(settings.time_slot())),
        engine_work(arena.Take(int64_t{events::kEngineVectors} * settings.width())),
        locator(settings, bodies, stored, arena) {}

  Lanes* stored;
  Lanes* derivatives;
  Lanes* engine_work;
  EventLocator locator;
};

template <Mode kMode>
void StepGroup(const KernelArgs& args, const events::EventScene& scene, int64_t index, std::byte* worker) {
  const Settings& settings = *static_cast<const Settings*>(scene.settings);
  const int64_t first = index * kLanes;
  const int64_t stored = scene.state_size;
  const int lanes = static_cast<int>(std::min<int64_t>(kLanes, scene.members - first));
  std::array<Body, kLanes> bodies;
  for (int lane = 0; lane < lanes; ++lane) bodies[lane] = Body(args, first + lane, 0, 1, 0);
  Arena arena(reinterpret_cast<Lanes*>(worker));
  Group group(settings, std::span(bodies).first(lanes), arena);

  const auto gather = [&](const double* rows, Lanes* to) {
    events::Clear(to, stored);
    for (int lane = 0; lane < lanes; ++lane) {
      for (int64_t i = 0; i < stored; ++i) to[i].at[lane] = rows[(first + lane) * stored + i];
    }
  };
  const auto scatter = [&](const Lanes* from, double* rows, events::Fault fault) {
    for (int lane = 0; lane < lanes; ++lane) {
      double* const row = rows + (first + lane) * stored;
      for (int64_t i = 0; i < stored; ++i) row[i] = from[i].at[lane];
      bodies[lane].RequireFinite(row, stored, fault);
      // Its later steps then do no work.
      if (bodies[lane].failed() && fault == events::kStateNotFinite) row[0] = events::kNever;
    }
  };
  gather(args.values[events::kFrom].Of<double>(0), group.stored);
  if (kMode != Mode::kValue) gather(scene.state_derivatives, group.derivatives);
  group.locator.ReadParameters(kMode);
  events::Engine engine(group.locator, group.engine_work);
  events::RunStep<kMode, HostMachine>(
      engine, scene, index, group.derivatives,
      reinterpret_cast<Lanes*>(args.values[events::kResiduals].data + index * scene.residual_bytes));
  if (kMode != Mode::kVjp)
    scatter(engine.state(), args.values[events::kTo].Of<double>(0), events::kStateNotFinite);
  if (kMode != Mode::kValue)
    scatter(group.derivatives, scene.state_derivatives, events::kDerivativeNotFinite);
  if (kMode == Mode::kVjp) group.locator.AddGradients();
  for (int lane = 0; lane < lanes; ++lane) bodies[lane].ReportFault(args);
}

}  // namespace

int64_t WorkSize(const Settings& settings) {
  Arena counter;
  const Group group(settings, {}, counter);
  return counter.used();
}

template <Mode kMode>
void StepGroups(const KernelArgs& args, int /*member*/, int chunk) {
  const events::EventScene& scene = *args.values[events::kScene].Of<events::EventScene>(0);
  const int64_t groups = args.elements;
  for (int64_t group = groups * chunk / args.chunks; group < groups * (chunk + 1) / args.chunks; ++group) {
    if (scene.interrupted(scene.watcher)) return;
    StepGroup<kMode>(args, scene, group, scene.workers + chunk * scene.worker_bytes);
  }
}

template void StepGroups<Mode::kValue>(const KernelArgs&, int, int);
template void StepGroups<Mode::kJvp>(const KernelArgs&, int, int);
template void StepGroups<Mode::kVjp>(const KernelArgs&, int, int);

}  // namespace pullback::hybrid
