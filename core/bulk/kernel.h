#ifndef PULLBACK_CORE_BULK_KERNEL_H_
#define PULLBACK_CORE_BULK_KERNEL_H_

// The time loop of one group, as one kernel. A simulator's program has three functions of a Pass:
//   Prepare(pass)          writes the arrays that are derived from the inputs, once
//   Step(pass, states)     takes a step, given the array kControl
//   Observe(pass, state)   optional: writes the terms of the outputs that are not state

#include "core/bulk/control.h"
#include "core/bulk/pass.h"

namespace pullback::bulk {

// Reports each lane's first number that is not finite.
template <class Crew, class T>
PULLBACK_STAGE void RequireFinite(const Group<Crew>& group, const Rows<T> state, FaultKind kind,
                                  int64_t step) {
  using L = typename Crew::Wide;
  const DeviceScene& scene = group.scene();
  const T zero = SumBatches<Crew>(state.row, [&](int64_t at) {
    auto sum = L::Constant(0);
    for (int row = 0; row < scene.state_rows; ++row)
      sum += L::Constant(0) * L::LoadLanes(state.value + row * state.row + at);
    return sum;
  });
  if (zero == 0) return;
  Crew::For(scene.lanes, [&](int lane) {
    for (int row = 0; row < scene.state_rows; ++row) {
      for (int64_t element = 0; element < state.elements; ++element) {
        if (0 * state.value[row * state.row + element * scene.lanes + lane] != 0)
          return group.Report(lane, {kind, row, element, step});
      }
    }
  });
}

// A group's parts of a tape are too short and too far apart for the processor's own prefetcher.
template <class Crew>
PULLBACK_KERNEL void Prefetch(const Group<Crew>& group, const std::byte* state, const std::byte* trace) {
  if constexpr (Crew::kOnHost) {
    const auto fetch = [&](const std::byte* memory, int64_t stride) {
      for (int64_t at = 0; at < stride && at < 4096; at += 64)
        __builtin_prefetch(memory + group.index() * stride + at, 0, 2);
    };
    fetch(state, group.scene().state_stride);
    fetch(trace, group.scene().trace_stride);
  }
}

template <class Program>
struct Kernel {
  static constexpr Domain kDomain = Domain::kGroups;

  template <class Crew, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int index) {
    const Pass<Crew, kMode> pass{{*args.values[0].Of<DeviceScene>(0), index}};
    const StepRecord* const records = pass.scene().records;
    switch (static_cast<Task>(args.constants[kTaskConstant])) {
      case Task::kPrepare:
        return Prepare(pass);
      case Task::kObserve:
        return Observe(pass, pass.State(records->from, records->side));
      case Task::kSteps:
        for (int i = 0, count = static_cast<int>(args.constants[kRecordCount]); i < count; ++i) {
          if (i % kHistory == 0 && pass.Interrupted()) return;
          if (i + 1 < count)
            Prefetch(pass, kMode == Mode::kVjp ? records[i + 1].from : records[i + 1].to,
                     records[i + 1].trace);
          TakeStep(pass, records[i], i % kHistory);
          if (kMode == Mode::kVjp && (i % kHistory == kHistory - 1 || i == count - 1))
            AddWeightGradients<Crew>(pass, i % kHistory + 1);
        }
    }
  }

 private:
  template <class Crew, Mode kMode>
  static PULLBACK_STAGE void Prepare(const Pass<Crew, kMode>& pass) {
    Program::Prepare(pass);
  }

  template <class Crew, Mode kMode, class State>
  static PULLBACK_STAGE void Observe(const Pass<Crew, kMode>& pass, const State& state) {
    if constexpr (requires { Program::Observe(pass, state); }) {
      if constexpr (kMode == Mode::kVjp) Observe(Pass<Crew, Mode::kValue>{pass}, state);
      Program::Observe(pass, state);
    }
  }

  template <class Crew, Mode kMode, class States>
  static PULLBACK_STAGE void Step(const Pass<Crew, kMode>& pass, const States& states) {
    Program::Step(pass, states);
  }

  template <class Crew, Mode kMode>
  static PULLBACK_KERNEL void TakeStep(const Pass<Crew, kMode>& pass, const StepRecord& record, int slot) {
    const auto to = pass.State(record.to, 1 - record.side);
    StepStates<typename Crew::Real> states{record.step, pass.State(record.from, record.side), to, to};
    const Control<Crew> control(pass, record);
    control.Value(kMode == Mode::kVjp);
    if constexpr (kMode == Mode::kVjp) {
      states.to.value = nullptr;
      Step(Pass<Crew, Mode::kValue>{pass}, states);
      Step(pass, states);
      control.Vjp(slot);
      RequireFinite(pass, states.from.Derivatives(), FaultKind::kDerivative, record.step);
    } else {
      if constexpr (kMode == Mode::kJvp) control.Jvp();
      Step(pass, states);
      RequireFinite(pass, to, FaultKind::kState, record.step);
      if constexpr (kMode == Mode::kJvp)
        RequireFinite(pass, to.Derivatives(), FaultKind::kDerivative, record.step);
    }
  }
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_KERNEL_H_
