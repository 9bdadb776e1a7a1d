#ifndef PULLBACK_CORE_EVENTS_EVENT_KERNEL_H_
#define PULLBACK_CORE_EVENTS_EVENT_KERNEL_H_

#include "core/events/body.h"
#include "core/events/engine.h"

namespace pullback::events {

// Runs or reverses one step of a system. `residuals` holds the number of segments, and then a journal.
template <Mode kMode, class Machine, class System, class Real>
PULLBACK_KERNEL void RunStep(Engine<System>& engine, const EventScene& scene, int64_t thread,
                             Real* derivatives, Real* residuals) {
  double& count = *reinterpret_cast<double*>(residuals);
  const Journal<Real> journal{residuals + 1, scene.residual_records};
  if constexpr (kMode == Mode::kVjp) {
    const bool claims = Machine::kOnHost && count > static_cast<double>(journal.capacity);
    int64_t spare = Machine::kOnHost ? 0 : thread;
    if constexpr (Machine::kOnHost) {
      while (claims && __atomic_test_and_set(scene.spare_claims + spare, __ATOMIC_ACQUIRE))
        spare = (spare + 1) % scene.spare_count;
    }
    engine.Reverse(derivatives, static_cast<int64_t>(count), journal,
                   {reinterpret_cast<Real*>(scene.spares + spare * scene.spare_bytes), scene.spare_records});
    if constexpr (Machine::kOnHost) {
      if (claims) __atomic_clear(scene.spare_claims + spare, __ATOMIC_RELEASE);
    }
  } else {
    count = static_cast<double>(engine.template Run<kMode>(derivatives, journal));
  }
}

// A step of a system with a thread for each body. Beyond what the engine needs, the system has engine_work(),
// and a constructor from its body, the stored start of its state, and its worker's memory.
template <template <int, class> class System, int D>
struct EventKernel {
  static constexpr Domain kDomain = Domain::kScalar;
  static constexpr bool kOnlyFloat64 = true;

  template <class Thread>
  static PULLBACK_KERNEL void Value(const Thread& thread) {
    Step<Mode::kValue>(thread);
  }
  template <class Thread>
  static PULLBACK_KERNEL void Jvp(const Thread& thread) {
    Step<Mode::kJvp>(thread);
  }
  template <class Thread>
  static PULLBACK_KERNEL void Vjp(const Thread& thread) {
    Step<Mode::kVjp>(thread);
  }

 private:
  template <Mode kMode, class Thread>
  static PULLBACK_KERNEL void Step(const Thread& thread) {
    using Machine = typename Thread::Machine;
    const KernelArgs& args = thread.args;
    Body<Machine> body(args, thread.member, thread.index, args.elements, thread.chunk);
    const EventScene& scene = body.scene();
    const int64_t stored = scene.state_size / args.elements;
    const int64_t number = int64_t{thread.member} * args.elements + thread.index;
    const double* const from = args.values[kFrom].Of<double>(0) + number * stored;
    double* const derivatives = kMode == Mode::kValue ? nullptr : scene.state_derivatives + number * stored;
    auto* const residuals =
        reinterpret_cast<double*>(args.values[kResiduals].data + number * scene.residual_bytes);
    std::byte* const worker =
        scene.workers + (Machine::kOnHost ? int64_t{thread.member} * args.chunks + thread.chunk : number) *
                            scene.worker_bytes;

    double* const to = args.values[kTo].Of<double>(0) + number * stored;
    body.RequireFinite(from, stored, kStateNotFinite);
    if (body.Spend(1)) {
      System<D, Machine> system(body, from, reinterpret_cast<double*>(worker));
      Engine engine(system, system.engine_work());
      RunStep<kMode, Machine>(engine, scene, number, derivatives, residuals);
      if (kMode != Mode::kVjp) {
        Copy(engine.state(), stored, to);
        body.RequireFinite(to, stored, kStateNotFinite);
      }
      if (kMode != Mode::kValue) body.RequireFinite(derivatives, stored, kDerivativeNotFinite);
    }
    body.ReportFault(args);
    if (kMode == Mode::kVjp || !body.failed()) return;
    // Its later steps, and the reversal of this one, then do no work.
    to[0] = kNever;
    residuals[0] = 0;
  }
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_EVENT_KERNEL_H_
