#ifndef PULLBACK_CORE_EVENTS_PASS_H_
#define PULLBACK_CORE_EVENTS_PASS_H_

// Lets a map be written once, as calls of generated functions, and run as its value, its JVP or its VJP:
//
//   const auto moved = pass.Apply(Fly<2>{}, state.At<4>(0), gravity, duration);
//   pass.Store(state.At<4>(0), moved.all());
//
// The value mode writes values, and the other two write only derivatives. In the VJP mode, Store hands the
// cotangent to the result, and each result pulls its own back when it goes out of scope. C++ ends locals in
// reverse order, which is the order that a VJP needs. So a result must be a named local.

#include "core/events/numbers.h"

namespace pullback::events {

// N numbers and their derivatives, which are null for a constant. Other threads add to a shared one too.
template <int N, bool kShared = false>
struct Operand {
  static constexpr int kSize = N;

  PULLBACK_KERNEL double operator[](int64_t i) const { return value[i * stride]; }

  double* value;
  double* derivative;
  int64_t stride = 1;
};

template <int N>
PULLBACK_KERNEL Operand<N> Fixed(const double* numbers) {
  return {const_cast<double*>(numbers), nullptr};
}

// A vector with its tangents or adjoints, or with null in their place.
template <class Real>
struct Vector {
  template <int N>
  PULLBACK_KERNEL Operand<N> At(int64_t offset) const {
    return {value + offset, derivative == nullptr ? nullptr : derivative + offset};
  }

  Real* value;
  Real* derivative = nullptr;
};

// The outputs of a call.
template <int N>
struct Result {
  template <int M>
  PULLBACK_KERNEL Operand<M> At(int offset) const {
    return {value + offset, derivative + offset};
  }
  PULLBACK_KERNEL Operand<N> all() const { return At<N>(0); }
  PULLBACK_KERNEL double operator[](int i) const { return value[i]; }

  mutable double value[N];
  mutable double derivative[N];
};

template <int N>
PULLBACK_KERNEL Result<N> ValuesOf(const Result<N>& call) {
  Result<N> result{};
  Copy(call.value, N, result.value);
  return result;
}

// A call's arguments: operands, and plain doubles for constants.
template <class Machine, class... Operands>
struct Arguments {
  static constexpr int kSize = 0;
  PULLBACK_KERNEL void Read(double* /*values*/) const {}
  PULLBACK_KERNEL void ReadTangents(double* /*tangents*/) const {}
  PULLBACK_KERNEL void AddCotangents(const double* /*cotangents*/) const {}
};

template <class Machine, class... Rest>
struct Arguments<Machine, double, Rest...> {
  static constexpr int kSize = 1 + Arguments<Machine, Rest...>::kSize;

  PULLBACK_KERNEL explicit Arguments(double number, Rest... others) : first(number), rest{others...} {}
  PULLBACK_KERNEL void Read(double* values) const {
    *values = first;
    rest.Read(values + 1);
  }
  PULLBACK_KERNEL void ReadTangents(double* tangents) const {
    *tangents = 0;
    rest.ReadTangents(tangents + 1);
  }
  PULLBACK_KERNEL void AddCotangents(const double* cotangents) const { rest.AddCotangents(cotangents + 1); }

  double first;
  Arguments<Machine, Rest...> rest;
};

template <class Machine, int N, bool kShared, class... Rest>
struct Arguments<Machine, Operand<N, kShared>, Rest...> {
  static constexpr int kSize = N + Arguments<Machine, Rest...>::kSize;

  PULLBACK_KERNEL explicit Arguments(Operand<N, kShared> operand, Rest... others)
      : first(operand), rest{others...} {}
  PULLBACK_KERNEL void Read(double* values) const {
    PULLBACK_UNROLL
    for (int i = 0; i < N; ++i) values[i] = first[i];
    rest.Read(values + N);
  }
  PULLBACK_KERNEL void ReadTangents(double* tangents) const {
    PULLBACK_UNROLL
    for (int i = 0; i < N; ++i)
      tangents[i] = first.derivative == nullptr ? 0 : first.derivative[i * first.stride];
    rest.ReadTangents(tangents + N);
  }
  PULLBACK_KERNEL void AddCotangents(const double* cotangents) const {
    PULLBACK_UNROLL
    for (int i = 0; i < N; ++i) {
      if (first.derivative == nullptr) break;
      if constexpr (kShared) {
        Machine::Add(first.derivative + i * first.stride, cotangents[i]);
      } else {
        first.derivative[i * first.stride] += cotangents[i];
      }
    }
    rest.AddCotangents(cotangents + N);
  }

  Operand<N, kShared> first;
  Arguments<Machine, Rest...> rest;
};

template <class Machine, Mode kMode, class Function, class... Operands>
class Call : public Result<Function::kOutputs> {
 public:
  PULLBACK_KERNEL explicit Call(Operands... operands) : arguments_{operands...} {
    static_assert(Arguments<Machine, Operands...>::kSize == Function::kInputs);
    arguments_.Read(inputs_);
    Function::template Value<Math>(inputs_, this->value);
    if constexpr (kMode == Mode::kJvp) {
      double tangents[Function::kInputs];
      arguments_.ReadTangents(tangents);
      Function::template Jvp<Math>(inputs_, tangents, this->derivative);
    }
    if constexpr (kMode == Mode::kVjp) Clear(this->derivative, Function::kOutputs);
  }
  Call(const Call&) = delete;

  PULLBACK_KERNEL ~Call() {
    if constexpr (kMode == Mode::kVjp) {
      double cotangents[Function::kInputs];
      Function::template Vjp<Math>(inputs_, this->derivative, cotangents);
      arguments_.AddCotangents(cotangents);
    }
  }

 private:
  using Math = typename Machine::Scalar;

  Arguments<Machine, Operands...> arguments_;
  double inputs_[Function::kInputs];
};

template <class Machine, Mode kMode>
struct Pass {
  template <class Function, class... Operands>
  PULLBACK_KERNEL Call<Machine, kMode, Function, Operands...> Apply(Function /*function*/,
                                                                    Operands... operands) const {
    return Call<Machine, kMode, Function, Operands...>(operands...);
  }

  // to = from. Does nothing where `to` has no memory for this mode.
  template <int N>
  PULLBACK_KERNEL void Store(Operand<N> to, Operand<N> from) const {
    double* const written = kMode == Mode::kValue ? to.value : to.derivative;
    if (written == nullptr) return;
    PULLBACK_UNROLL
    for (int i = 0; i < N; ++i) {
      if (kMode == Mode::kValue) written[i * to.stride] = from[i];
      if (kMode == Mode::kJvp)
        written[i * to.stride] = from.derivative == nullptr ? 0 : from.derivative[i * from.stride];
      if (kMode != Mode::kVjp) continue;
      if (from.derivative != nullptr) from.derivative[i * from.stride] += written[i * to.stride];
      written[i * to.stride] = 0;
    }
  }
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_PASS_H_
