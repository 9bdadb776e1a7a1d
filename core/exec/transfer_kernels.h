#ifndef PULLBACK_CORE_EXEC_TRANSFER_KERNELS_H_
#define PULLBACK_CORE_EXEC_TRANSFER_KERNELS_H_

// What a GPU does for the host's reads and writes.

#include "core/exec/kernel.h"

namespace pullback {

// For Stream::Add. Nothing differentiates it.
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

// Some elements of an array, in float64. Row r of the result is the sum of the picked elements r, r + rows
// and so on, and a thread takes one of its numbers. In the VJP a thread adds to one number of a picked
// element.
struct PickElements {
  static constexpr const char* kName = "exec.pick_elements";
  static constexpr Domain kDomain = Domain::kScalar;
  enum Port { kArray, kElements, kResult };  // With no elements, all are picked.
  enum Constant { kCount, kRows, kNumbers, kComponents, kPitch, kPlane, kWidth };

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& t) {
    double sum = 0;
    for (int i = t.index / t.Count(kNumbers); i < t.Count(kCount); i += t.Count(kRows)) sum += *Number(t, i);
    t.args.values[kResult].template Of<double>(t.member)[t.index] = sum;
  }
  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& /*t*/) {}
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& t) {
    const double term = t.template value<double>(kResult)[t.index % (t.Count(kRows) * t.Count(kNumbers))];
    Thread::Machine::Add(Number(t, t.index / t.Count(kNumbers)), static_cast<typename Thread::Real>(term));
  }

 private:
  template <class Thread>
  static PULLBACK_KERNEL typename Thread::Real* Number(const Thread& t, int picked) {
    const int64_t* const elements = t.template value<int64_t>(kElements);
    const int64_t index =
        (elements != nullptr ? elements[picked] : picked) * t.Count(kNumbers) + t.index % t.Count(kNumbers);
    const int64_t offset =
        index / t.Count(kComponents) * t.Count(kPitch) + index % t.Count(kComponents) * t.Count(kPlane);
    return t.args.values[kArray].template Of<typename Thread::Real>(t.member / t.Count(kWidth)) +
           offset * t.Count(kWidth) + t.member % t.Count(kWidth);
  }
};

namespace exec {
using Kernels = KernelList<AddNumbers, PickElements>;
}  // namespace exec

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_TRANSFER_KERNELS_H_
