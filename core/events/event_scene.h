#ifndef PULLBACK_CORE_EVENTS_EVENT_SCENE_H_
#define PULLBACK_CORE_EVENTS_EVENT_SCENE_H_

// What the host and the kernels of a simulator with events agree on. It is plain data, as kernel.h is.

#include <cstddef>
#include <cstdint>

#include "core/exec/kernel.h"

namespace pullback::events {

// An input, a table or a log. Strides count doubles.
struct EventArray {
  double* values;       // Null for a log in a VJP.
  double* derivatives;  // Null where none is wanted.
  int64_t value_stride;
  int64_t derivative_stride;
  int64_t chunk_stride;    // Between the parts of a gradient that several chunks add to.
  int64_t value_elements;  // The values repeat after this many.
  int64_t pitch;           // From one element to the next.
  int64_t plane;           // From one of its components to the next.
};

// A way in which a small change of the inputs could change the events, or in which a run ended early.
enum Edge {
  kGraze,
  kNearMiss,
  kNearEnd,
  kNearSettling,
  kNearlyAtOnce,
  kStartsOnGuard,
  kResetCrosses,
  kEventLimit,
  kEdges
};

// What one particle or member has met. It starts as zeros.
struct Findings {
  int64_t events;
  double slowest;  // Of the events' approach speeds.
  uint64_t order;
  uint64_t edges;  // A bit for each.
  double first_time[kEdges];
};

enum Fault {
  kNone,
  kStateNotFinite,
  kDerivativeNotFinite,
  kTooMuchWork,
  kStepTooSmall,
  kNoSolution,
  kCountOverflows,
  kLastingContact,
  kJammed,
  kUnstableContact,
  kEventsPileUp,
  kSwitchChatters,
  kUnderflows,
  kGuardStalls,
};

// The largest count of impacts or events that a state holds. As a limit, it stands for none.
inline constexpr int64_t kMostEvents = 1000000000;

struct EventScene {
  const EventArray* arrays;
  const void* settings;       // The simulator's own.
  uint64_t* faults;           // By member.
  Findings* findings;         // By member, and then by body.
  double* state_derivatives;  // Laid out as a state.
  int64_t state_size;         // Doubles for each member.
  int64_t members;
  std::byte* workers;  // Working memory for each chunk on the CPU, and each thread on a GPU.
  int64_t worker_bytes;
  // Journals for steps that a VJP runs again. On a GPU each thread has one, and on the CPU a thread claims
  // one.
  std::byte* spares;
  int64_t spare_count;
  int64_t spare_bytes;
  int64_t spare_records;
  uint8_t* spare_claims;
  int64_t residual_bytes;  // For each thread.
  int64_t residual_records;
  double dt;
  double start_step;
  int64_t steps;
  double edge_distance;
  // For the CPU alone.
  bool (*interrupted)(void* watcher);
  void* watcher;
};

// The ports and the constant of an event kernel's launch.
enum Port { kScene, kFrom, kTo, kResiduals };
inline constexpr int kStepConstant = 0;

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_EVENT_SCENE_H_
