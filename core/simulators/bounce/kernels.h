#ifndef PULLBACK_CORE_SIMULATORS_BOUNCE_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_BOUNCE_KERNELS_H_

#include "core/events/event_kernel.h"
#include "core/simulators/bounce/event_locator.h"

namespace pullback::bounce {

template <int D>
struct Step : events::EventKernel<EventLocator, D> {
  static constexpr const char* kName = D == 2 ? "bounce.step_2d" : "bounce.step_3d";
};

using Kernels = KernelList<Step<2>, Step<3>>;

}  // namespace pullback::bounce

#endif  // PULLBACK_CORE_SIMULATORS_BOUNCE_KERNELS_H_
