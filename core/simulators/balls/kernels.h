#ifndef PULLBACK_CORE_SIMULATORS_BALLS_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_KERNELS_H_

#include "core/events/event_kernel.h"
#include "core/simulators/balls/event_locator.h"

namespace pullback::balls {

template <int D>
struct Step : events::EventKernel<EventLocator, D> {
  static constexpr const char* kName = D == 2 ? "balls.step_2d" : "balls.step_3d";
};

using Kernels = KernelList<Step<2>, Step<3>>;

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_KERNELS_H_
