#ifndef PULLBACK_CORE_EVENTS_EVENT_SIMULATOR_H_
#define PULLBACK_CORE_EVENTS_EVENT_SIMULATOR_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/exec/cpu/cpu_device.h"
#include "core/rollout/simulator.h"

namespace pullback::events {

// How a problem lies in memory, and what steps it.
struct EventPlan {
  // A state input. Within a member's state, element e starts at offset + e · stride.
  struct State {
    std::string name;
    int64_t offset;
    int64_t stride = 0;
  };

  struct Array {
    enum Kind {
      kInput,
      kSharedInput,  // Among the bodies of a member. Like a table, it has a plane for each component.
      kLog,          // An output that events write.
      kTable,
    };
    std::string name;
    Kind kind = kInput;
    int components = 1;
    Tensor table;  // [1 or members, ..., components]
  };

  // Kernels find an array by its place.
  void SetArray(size_t place, Array array) {
    arrays.resize(std::max(arrays.size(), place + 1));
    arrays[place] = std::move(array);
  }

  // The simulator's own struct, which is copied to the device as bytes.
  template <class Settings>
  void SetSettings(const Settings& own) {
    const auto* const bytes = reinterpret_cast<const std::byte*>(&own);
    settings.assign(bytes, bytes + sizeof(own));
  }

  std::string kernel;          // With a thread for each body,
  CpuTask host_tasks[3] = {};  // or else these, by Mode, with a thread for each `lanes` members.
  // If given, it is called before the first step, which is the first time that there is a yield callback.
  std::function<absl::Status(const Device&, Mode, const YieldCallback&)> compile;
  std::vector<std::byte> settings;
  std::vector<State> state;
  std::vector<Array> arrays;
  std::vector<Warning> warnings;  // Those that the scene alone gives rise to.
  double accuracy = 0;            // For the report.
  double stable_dt = 0;           // For the error of an unstable step.
  std::string body_name;          // Such as "particle", if a member has several bodies.
  int64_t bodies = 1;             // For each member.
  int64_t lanes = 1;
  int64_t stored_size = 0;     // Doubles of one body's state that last from step to step.
  int64_t width = 0;           // And all of them.
  int64_t work_size = 0;       // A worker's memory, in doubles for each lane.
  int64_t usual_segments = 0;  // In a whole rollout, besides one for each step. It sizes the residuals.
  int64_t most_segments = int64_t{1} << 16;  // In a step, if that is known to be fewer.
  int64_t body_work = 1;                     // Roughly, for each step.
};

// A simulator whose steps the event engine runs. It gets memory, batches, devices and reports from here.
class EventSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const final;
  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const final;

 protected:
  virtual EventPlan Plan(const Problem& problem) const = 0;
};

// How deep a start may lie in a surface, as a share of its coordinates, so that results can be read back.
inline double StartTolerance(const Problem& problem) {
  return problem.dtype() == DType::kFloat32 ? 1e-6 : 1e-10;
}

// TimeSettings(), as they read for such a simulator, and edge_distance.
std::vector<SettingSpec> EventSettings();

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_EVENT_SIMULATOR_H_
