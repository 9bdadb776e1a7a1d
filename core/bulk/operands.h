#ifndef PULLBACK_CORE_BULK_OPERANDS_H_
#define PULLBACK_CORE_BULK_OPERANDS_H_

// The arguments and results of traced functions, as they lie in a group's memory.

#include <type_traits>

#include "core/exec/kernel.h"

namespace pullback::bulk {

// A derivative that has no memory reads as zero, and takes no writes.
enum class Copy { kRead, kWrite, kReadDerivative, kWriteDerivative, kAddDerivative, kTakeDerivative };

// N rows of an array, with their tangents or adjoints.
template <class T, int N = 1>
struct Rows {
  static constexpr int kSize = N;

  template <int M = 1>
  PULLBACK_KERNEL Rows<T, M> Part(int64_t first) const {
    return Shifted<M>(first * row);
  }
  // The same rows, from one element on. `L` has a number for each lane of the group.
  template <class L>
  PULLBACK_KERNEL Rows At(int element) const {
    return Shifted<N>(int64_t{element} * L::kLanes);
  }
  PULLBACK_KERNEL Rows Fixed() const { return {value, nullptr, row, elements}; }
  // The derivatives in the place of the values.
  PULLBACK_KERNEL Rows Derivatives() const { return {derivative, nullptr, row, elements}; }

  template <Copy kCopy, class L>
  PULLBACK_KERNEL void Transfer(int64_t at, typename L::Number* numbers) const {
    constexpr bool kOfValues = kCopy == Copy::kRead || kCopy == Copy::kWrite;
    constexpr bool kReads =
        kCopy == Copy::kRead || kCopy == Copy::kReadDerivative || kCopy == Copy::kTakeDerivative;
    if (!kOfValues && derivative == nullptr) {
      PULLBACK_UNROLL
      for (int i = 0; i < (kReads ? N : 0); ++i) numbers[i] = L::Constant(0);
      return;
    }
    PULLBACK_UNROLL
    for (int i = 0; i < N; ++i) {
      T* const place = (kOfValues ? value : derivative) + at + i * row;
      if constexpr (kReads) numbers[i] = L::LoadLanes(place);
      if constexpr (kCopy == Copy::kTakeDerivative) L::StoreLanes(place, L::Constant(0));
      if constexpr (kCopy == Copy::kAddDerivative) L::StoreLanes(place, L::LoadLanes(place) + numbers[i]);
      if constexpr (kCopy == Copy::kWrite || kCopy == Copy::kWriteDerivative)
        L::StoreLanes(place, numbers[i]);
    }
  }

  template <int M>
  PULLBACK_KERNEL Rows<T, M> Shifted(int64_t offset) const {
    return {value == nullptr ? nullptr : value + offset,
            derivative == nullptr ? nullptr : derivative + offset, row, elements};
  }

  T* value;
  T* derivative;
  int64_t row;  // Numbers in a row.
  int elements;
};

// A setting, the same in every lane.
struct Literal {
  static constexpr int kSize = 1;

  template <Copy kCopy, class L>
  PULLBACK_KERNEL void Transfer(int64_t /*at*/, typename L::Number* numbers) const {
    if constexpr (kCopy != Copy::kAddDerivative) *numbers = L::Constant(kCopy == Copy::kRead ? number : 0);
  }

  double number;
};

PULLBACK_KERNEL Literal Choice(int choice) { return {static_cast<double>(choice)}; }

template <class First, class Second>
struct Joined {
  static constexpr int kSize = First::kSize + Second::kSize;

  template <Copy kCopy, class L>
  PULLBACK_KERNEL void Transfer(int64_t at, typename L::Number* numbers) const {
    first.template Transfer<kCopy, L>(at, numbers);
    second.template Transfer<kCopy, L>(at, numbers + First::kSize);
  }

  First first;
  Second second;
};

PULLBACK_KERNEL Literal Join(double number) { return {number}; }

template <class Operand>
PULLBACK_KERNEL Operand Join(const Operand& operand) {
  return operand;
}

// Operands and plain doubles, one after another.
template <class First, class Second, class... Rest>
PULLBACK_KERNEL auto Join(const First& first, const Second& second, const Rest&... rest) {
  const auto head = Join(first);
  const auto tail = Join(second, rest...);
  return Joined<std::decay_t<decltype(head)>, std::decay_t<decltype(tail)>>{head, tail};
}

// A traced function on one batch. The JVP mode writes only tangents. The VJP mode uses up the result's
// adjoint, and adds to those of the arguments.
template <Mode kMode, class L, class Function, class Out, class In>
PULLBACK_KERNEL void Apply(int64_t at, const Out& out, const In& in) {
  static_assert(In::kSize == Function::kInputs && Out::kSize == Function::kOutputs);
  typename L::Number inputs[In::kSize];
  typename L::Number results[Out::kSize];
  in.template Transfer<Copy::kRead, L>(at, inputs);
  if constexpr (kMode == Mode::kValue) {
    Function::template Value<L>(inputs, results);
    out.template Transfer<Copy::kWrite, L>(at, results);
  } else if constexpr (kMode == Mode::kJvp) {
    typename L::Number tangents[In::kSize];
    in.template Transfer<Copy::kReadDerivative, L>(at, tangents);
    Function::template Jvp<L>(inputs, tangents, results);
    out.template Transfer<Copy::kWriteDerivative, L>(at, results);
  } else {
    typename L::Number cotangents[In::kSize];
    out.template Transfer<Copy::kTakeDerivative, L>(at, results);
    Function::template Vjp<L>(inputs, results, cotangents);
    in.template Transfer<Copy::kAddDerivative, L>(at, cotangents);
  }
}

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_OPERANDS_H_
