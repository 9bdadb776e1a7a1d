#ifndef PULLBACK_CORE_EXEC_SCALAR_THREAD_H_
#define PULLBACK_CORE_EXEC_SCALAR_THREAD_H_

#include "core/exec/kernel.h"

namespace pullback {

// What a hand-written kernel sees: one index of one member, on any target. The machine has the target's
// arithmetic, on one number (Scalar) and on as many as it can (Wide). Its Add is for a sum that belongs to
// the thread's chunk: on the CPU a chunk's indices run in order, and on a GPU all are in chunk 0 and add
// atomically.
template <class T, Mode kMode, class TargetMachine>
struct ScalarThread {
  using Real = T;
  using Machine = TargetMachine;

  template <class U = T>
  PULLBACK_KERNEL const U* value(int port) const {
    return args.values[port].template Of<U>(member);
  }
  PULLBACK_KERNEL T* derivative(int port) const { return args.derivatives[port].template Of<T>(member); }
  PULLBACK_KERNEL bool Wants(int port) const { return args.derivatives[port].data != nullptr; }
  PULLBACK_KERNEL int Count(int constant) const { return static_cast<int>(args.constants[constant]); }

  const KernelArgs& args;
  int member;
  int index;
  int chunk;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_SCALAR_THREAD_H_
