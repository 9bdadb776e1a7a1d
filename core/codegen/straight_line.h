#ifndef PULLBACK_CORE_CODEGEN_STRAIGHT_LINE_H_
#define PULLBACK_CORE_CODEGEN_STRAIGHT_LINE_H_

// Compiles operations of the expression graph, in float64 and with no control flow, for one SIMD batch.

#include <array>
#include <cstdint>
#include <span>

#include "core/codegen/machine_code.h"

namespace pullback::codegen {

struct Operation {
  enum Space : int32_t { kScratch, kOutputs, kInputs, kConstants };
  struct Place {
    Space space;
    int32_t offset;  // In doubles. A constant is one for all lanes.
  };

  autodiff::Op op;  // kInput copies.
  Place result;
  std::array<Place, 3> operands;
};

// The arrays are by Space. Lanes from `active` on may be left out.
using LineKernel = void (*)(double* scratch, double* outputs, const double* inputs, const double* constants,
                            int64_t active);

// Its kernel is a LineKernel. The time that this takes is linear in the code's length.
absl::StatusOr<MachineCode> Compile(std::span<const Operation> code, InstructionSet set,
                                    const CompilerOptions& options, const std::string& digest,
                                    const Pace& pace);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_STRAIGHT_LINE_H_
