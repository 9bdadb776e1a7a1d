#ifndef PULLBACK_CORE_BULK_PLAN_H_
#define PULLBACK_CORE_BULK_PLAN_H_

// What a bulk simulator tells the host about one problem: its arrays, tables and settings.

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/bulk/scene.h"
#include "core/scene/problem.h"

namespace pullback::bulk {

struct Plan {
  struct Array {
    enum class Kind {
      kInput,  // Repeated to fill [elements, rows]. So a shared input's gradient has a part for each element.
      kByStep,   // An input with a row for each step.
      kSwapped,  // An input of shape [rows, elements], with no derivative.
      kDerived,  // Written by Prepare. It has a derivative if that of a kInput is wanted.
      kWork,     // Written by each step.
      kScratch,  // The same, with no derivative.
      kTrace,    // The same as kWork, and kept for the step's reversal.
    };

    Kind kind;
    int64_t rows;
    int64_t elements;
    std::string input;
    std::optional<double> padding;  // An input's elements past the last, which otherwise repeat it.
    bool only_for_vjp = false;
  };

  // Which lanes a group may have on the CPU.
  enum class Lanes { kOne, kFull };

  std::string kernel;
  DType dtype;
  Lanes lanes = Lanes::kOne;
  std::vector<std::string> state;                   // Inputs, in the order of their rows.
  int64_t elements = 1;                             // Of the state.
  std::string element_name;                         // Such as "node", for errors.
  std::string advice;                               // For a state that stops being finite.
  std::string (*describe)(const Fault&) = nullptr;  // For the failures that are its own.
  int centred_rows = 0;                             // See DeviceScene.
  int64_t step_work = 0;                            // Of one member, without its policy; see Footprint.
  int32_t crew_threads = kUsualCrewThreads;  // On a GPU: whole warps, and no more than the kernel allows.
  std::map<int, Array> arrays;
  std::map<int, std::vector<std::vector<int32_t>>> tables;  // One for all members, or one for each.
  std::map<std::string, std::vector<int>> sums;  // Outputs, as the arrays whose elements they add up.
  std::vector<std::byte> settings;
  std::shared_ptr<void> host_data;  // What the settings point to.

  void AddInput(int id, const std::string& input, int64_t count, int64_t rows = 1) {
    arrays[id] = {Array::Kind::kInput, rows, count, input};
  }
  void Add(int id, Array::Kind kind, int64_t count, int64_t rows = 1) { arrays[id] = {kind, rows, count}; }
  template <class Settings>
  void SetSettings(const Settings& own) {
    settings.resize(sizeof(own));
    std::memcpy(settings.data(), &own, sizeof(own));
  }
};

// The state's rows, and the features that a policy's sensors make of them.
int64_t StateRows(const Problem& problem, const Plan& plan);
int64_t SensorCount(int64_t elements, int64_t state_rows, int64_t centred_rows);

// Adds the arrays of `actuation`, `signal` and the policy.
void AddControlArrays(const Problem& problem, Plan& plan);

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_PLAN_H_
