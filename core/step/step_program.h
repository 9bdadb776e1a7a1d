#ifndef PULLBACK_CORE_STEP_STEP_PROGRAM_H_
#define PULLBACK_CORE_STEP_STEP_PROGRAM_H_

// A step plan laid out in memory and turned into launches, for one kind of device and one derivative mode.
// The JVP is the stages in order and the VJP the stages in reverse, less those that no wanted input reaches.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/exec/cpu/block_grid.h"
#include "core/exec/device.h"
#include "core/rollout/simulator.h"
#include "core/step/step_plan.h"

namespace pullback {

struct StepProgram {
  // The blocks of memory that a launch points into. Each of the plan's arrays has one after these, for its
  // resident values.
  enum Block { kFrom, kTo, kTrace, kFromDerivative, kToDerivative, kWorkspace, kGrids, kFirstResident };

  // Where a Span of the launch's arguments points.
  struct Pointer {
    size_t span;  // The Span's offset in KernelArgs.
    int block;
    int64_t offset;
    int64_t step_stride;
  };

  struct Launch {
    std::string kernel;
    Mode mode;
    Domain domain;
    KernelArgs args;  // Complete but for the pointers and the fault's time.
    std::vector<Pointer> pointers;
    KernelEntry entry = nullptr;  // Left for whoever runs it.
  };

  // A fault's text is "step S: BEFORE ELEMENT AFTER".
  struct Check {
    const char* reason;
    std::string before;
    std::string after;
    bool reversed;  // The fault's time counts from the last step.
    bool sorted;    // The element is a place in the particles' order.
  };

  // A shared input's adjoint is kept for each element and summed once at the end, so a step needs no
  // reduction.
  struct Accumulator {
    int array;
    FieldLayout layout;
    int64_t offset;
  };

  static StepProgram Compile(const StepPlan& plan, ScatterStyle style, const Derivatives& derivatives);

  std::vector<Launch> forward;   // Values, and in the JVP mode tangents after them.
  std::vector<Launch> backward;  // In the VJP mode.
  std::vector<Check> checks;
  Footprint footprint;

  // By array: its offset in a state or a trace, and that of an input's or temporary's derivative in the
  // workspace, or -1.
  std::vector<int64_t> offsets;
  std::vector<int64_t> derivative_offsets;

  // The workspace starts as zeros. The rest are offsets in it.
  int64_t workspace_bytes = 0;
  int64_t faults = 0;
  std::array<int64_t, 2> state_derivatives{};
  std::vector<Accumulator> accumulators;
  std::array<int64_t, 2> marks{};  // With atomics.
  int64_t marks_bytes = 0;         // For each member.

  // With private tiles. The grids that are gathered from are whole, but only their occupied parts are ever
  // written or read, so the rest takes no pages.
  std::optional<BlockGrid::Sizes> blocks;
  int64_t blocks_offset = 0;  // In a trace.
  int64_t grids_bytes = 0;

  int64_t order_offset = 0;  // In a state.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_STEP_PROGRAM_H_
