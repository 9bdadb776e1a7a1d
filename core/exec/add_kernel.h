#ifndef PULLBACK_CORE_EXEC_ADD_KERNEL_H_
#define PULLBACK_CORE_EXEC_ADD_KERNEL_H_

#include "core/exec/kernel.h"

namespace pullback {

// For Stream::Add on a GPU. Nothing differentiates it.
struct AddNumbers {
  static constexpr const char* kName = "exec.add_numbers";
  static constexpr Domain kDomain = Domain::kScalar;
  enum Port { kTerms, kSums };

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& t) {
    t.args.values[kSums].template Of<typename Thread::Real>(t.member)[t.index] += t.value(kTerms)[t.index];
  }
  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& /*t*/) {}
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& /*t*/) {}
};

namespace exec {
using Kernels = KernelList<AddNumbers>;
}  // namespace exec

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_ADD_KERNEL_H_
