#ifndef PULLBACK_CORE_STEP_STEP_PLAN_H_
#define PULLBACK_CORE_STEP_STEP_PLAN_H_

// One time step of one problem as data: arrays, and the kernels that read and write them, in order. It is the
// same for every device and derivative mode.

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/tensor.h"
#include "core/exec/field_layout.h"
#include "core/exec/kernel.h"

namespace pullback {

struct StepArray {
  enum class Kind {
    kState,
    kInput,
    kTable,      // Constant, with no derivative.
    kTemporary,  // Written during the step, into its trace.
    kScattered,  // The grid before the kernel over nodes.
    kGathered,   // The grid after it.
  };

  std::string name;
  Kind kind;
  FieldLayout layout;
  Tensor values;      // Unless it is temporary. For state, the initial ones.
  int64_t parts = 1;  // The members, if `values` has a part for each.
};

// A kernel's port, tied to an array.
struct StagePort {
  int array;
  Access access;
  int64_t offset = 0;       // In numbers.
  int64_t step_stride = 0;  // Added to the offset for each step.
  int components = 1;
};

struct Stage {
  std::string kernel;
  Domain domain;
  int64_t elements;
  int64_t vjp_elements;
  std::vector<StagePort> ports;
  std::vector<double> constants;
  std::vector<std::string> requirements;
  std::string element_name;  // For errors, such as "particle".
};

struct StepPlan {
  int64_t members;
  int64_t steps;
  DType dtype;
  std::vector<StepArray> arrays;
  std::vector<Stage> stages;
  GridShape grid{};
  int64_t scattering_elements = 0;
  int scatter_scales = -1;  // The array for KernelArgs::scatter_scales.
  std::string sorted_by;    // The positions of the scattering elements, if their order may change.

  // The array's index, or -1.
  int Find(const std::string& name) const {
    for (int i = 0; i < std::ssize(arrays); ++i) {
      if (arrays[i].name == name) return i;
    }
    return -1;
  }
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_STEP_PLAN_H_
