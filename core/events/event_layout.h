#ifndef PULLBACK_CORE_EVENTS_EVENT_LAYOUT_H_
#define PULLBACK_CORE_EVENTS_EVENT_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "core/events/event_scene.h"
#include "core/events/event_simulator.h"
#include "core/rollout/transfers.h"

namespace pullback::events {

// The sizes and places of everything that a plan needs on one kind of device. Offsets count bytes of the
// stepper's workspace.
struct EventLayout {
  struct Array {
    ArrayLayout values;
    ArrayLayout derivatives;  // Has every step, where the values may repeat.
    int64_t parts = 1;        // Of one member's derivatives, which `bytes` includes.
    bool has_values;
    bool has_derivatives;
  };

  EventLayout(const Problem& problem, const EventPlan& plan, const Device& device,
              const Derivatives& derivatives);

  bool on_host;
  KernelArgs launch{};  // Its members, elements and chunks.
  EventScene scene{};   // Its sizes.
  Footprint footprint;
  std::vector<Array> arrays;
  int64_t faults = 0;
  int64_t findings = 0;
  int64_t state_derivatives = 0;
  int64_t spare_claims = 0;
  int64_t zeroed_bytes = 0;  // All of the above start as zeros.
  int64_t tables = 0;        // The scene, its arrays and its settings.
  int64_t workers = 0;
  int64_t spares = 0;
  int64_t bytes = 0;
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_EVENT_LAYOUT_H_
