#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_TASK_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_TASK_H_

#include <cstdint>

#include "core/exec/kernel.h"
#include "core/simulators/hybrid/dynamics.h"

namespace pullback::hybrid {

// The working memory of one task, in Lanes.
int64_t WorkSize(const Settings& settings);

// A CpuTask: one step of a chunk of the launch's elements, each of which is a group of kLanes members.
template <Mode kMode>
void StepGroups(const KernelArgs& args, int member, int chunk);

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_TASK_H_
