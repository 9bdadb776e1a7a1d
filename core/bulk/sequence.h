#ifndef PULLBACK_CORE_BULK_SEQUENCE_H_
#define PULLBACK_CORE_BULK_SEQUENCE_H_

// Work that one thread does in place, one element after another, such as the sweeps of an impulse solver.
// Like a Pass it is written once for all three modes. Before a VJP, a run in the value mode logs each number
// that it overwrites, and the VJP takes them back in reverse.

#include "core/bulk/pass.h"

namespace pullback::bulk {

// A group's lanes must fill a SIMD batch, so that an element is one number of `L`.
template <class L, class T, Mode kMode>
class Sequence {
 public:
  // A log starts with its length, in this many numbers of `L`.
  static constexpr int kHeader = 2;

  // `log` is null where no VJP follows.
  PULLBACK_KERNEL explicit Sequence(T* log) : log_(log) {
    if constexpr (kMode == Mode::kVjp) used_ = Whole(log[0]) * kRadix + Whole(log[1]);
  }
  PULLBACK_KERNEL void Close() const {
    if (kMode != Mode::kValue || log_ == nullptr) return;
    const int64_t high = used_ / kRadix;
    log_[0] = static_cast<T>(high);
    log_[1] = static_cast<T>(used_ % kRadix);
  }

  // out = function(arguments), where the arguments may include `out`.
  template <class Function, class Out, class... Arguments>
  PULLBACK_KERNEL void Set(Function /*function*/, const Out& out, const Arguments&... arguments) {
    const auto in = Join(arguments...);
    typename L::Number old[Out::kSize];
    if constexpr (kMode == Mode::kVjp) {
      used_ -= Out::kSize;
      Top<Out::kSize>().template Transfer<Copy::kRead, L>(0, old);
      out.template Transfer<Copy::kWrite, L>(0, old);
    } else if (log_ != nullptr) {
      out.template Transfer<Copy::kRead, L>(0, old);
      Top<Out::kSize>().template Transfer<Copy::kWrite, L>(0, old);
      used_ += Out::kSize;
    }
    if constexpr (kMode != Mode::kValue) Apply<kMode, L, Function>(0, out, in);
    if constexpr (kMode != Mode::kVjp) Apply<Mode::kValue, L, Function>(0, out, in);
  }

  template <class... Stages>
  PULLBACK_KERNEL void InOrder(const Stages&... stages) const {
    RunInOrder<kMode>(stages...);
  }

  template <class Turn>
  PULLBACK_KERNEL void Repeat(int count, const Turn& turn) const {
    for (int i = 0; i < count; ++i) turn(kMode == Mode::kVjp ? count - 1 - i : i);
  }

  // The body runs if any lane needs it, so it must leave the other lanes' results as they would have been.
  template <class Condition, class Body>
  PULLBACK_KERNEL void If(const Condition& needed, const Body& body) {
    bool runs = false;
    if constexpr (kMode == Mode::kVjp) {
      --used_;
      runs = *Top<1>().value != 0;
    } else {
      runs = needed();
    }
    if (runs) body();
    if (kMode == Mode::kVjp || log_ == nullptr) return;
    *Top<1>().value = runs ? 1 : 0;
    ++used_;
  }

 private:
  // Each half of the length is exact as a float.
  static constexpr int64_t kRadix = 1 << 20;

  static PULLBACK_KERNEL int64_t Whole(T number) { return static_cast<int64_t>(number); }
  template <int N>
  PULLBACK_KERNEL Rows<T, N> Top() const {
    return {log_ + used_ * L::kLanes, nullptr, L::kLanes, 1};
  }

  T* const log_;
  int64_t used_ = kHeader;
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_SEQUENCE_H_
