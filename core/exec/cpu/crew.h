#ifndef PULLBACK_CORE_EXEC_CPU_CREW_H_
#define PULLBACK_CORE_EXEC_CPU_CREW_H_

#include "core/exec/cpu/batch_math.h"
#include "core/exec/scalar_math.h"

namespace pullback {

// What runs one group of members on the CPU: a thread and its SIMD lanes. A GPU's crew is a block of threads,
// which share out each loop and meet before and after it. So the turns of a loop must be independent, and the
// code between loops, which every thread runs, must write to no memory.
template <class T, class Arch>
struct CpuCrew {
  static constexpr bool kOnHost = true;
  using Real = T;
  using Scalar = ScalarMath<T, Arch>;
  using Wide = BatchMath<T, Arch>;
  using Floats = BatchMath<float, Arch>;
  using Number = typename Wide::Number;

  template <class Turn>
  static PULLBACK_KERNEL void For(int count, const Turn& turn) {
    for (int i = 0; i < count; ++i) turn(i);
  }

  // Over all turns and lanes.
  template <class Turn>
  static PULLBACK_KERNEL T Sum(int count, const Turn& turn) {
    Number sum = Wide::Constant(0);
    for (int i = 0; i < count; ++i) sum += turn(i);
    return Wide::SumLanes(sum);
  }

  // Likewise, and at least 0. It passes over NaN.
  template <class Turn>
  static PULLBACK_KERNEL T Max(int count, const Turn& turn) {
    Number most = Wide::Constant(0);
    for (int i = 0; i < count; ++i) {
      const Number number = turn(i);
      most = Wide::Select(number > most, number, most);
    }
    return Largest(most);
  }

  template <class U>
  static PULLBACK_KERNEL U Largest(xsimd::batch<U, Arch> batch) {
    U lanes[xsimd::batch<U, Arch>::size];
    batch.store_unaligned(lanes);
    for (const U lane : lanes) lanes[0] = lane > lanes[0] ? lane : lanes[0];
    return lanes[0];
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_CREW_H_
