#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_BANDS_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_BANDS_H_

#include "core/bulk/plan.h"
#include "core/simulators/springs/direct_solver.h"

namespace pullback::springs {

// Adds the table kBands and the array kBandRows.
void AddBands(const Meshes& meshes, bulk::Plan& plan);

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_BANDS_H_
