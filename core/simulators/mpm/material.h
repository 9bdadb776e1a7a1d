#ifndef PULLBACK_CORE_SIMULATORS_MPM_MATERIAL_H_
#define PULLBACK_CORE_SIMULATORS_MPM_MATERIAL_H_

namespace pullback::mpm {

// The values of the input `material`.
inline constexpr double kLiquid = 0;
inline constexpr double kFixedCorotated = 1;
inline constexpr double kNeoHookean = 2;

}  // namespace pullback::mpm

#endif  // PULLBACK_CORE_SIMULATORS_MPM_MATERIAL_H_
