#include "core/ir/rewriter.h"
#include "core/schedule/launches.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Op;

// In elements. A grid gains sooner, since it need not hold up the stencils around it.
constexpr int64_t kLeastGrid = int64_t{1} << 12;
constexpr int64_t kLeastList = int64_t{1} << 16;

class WholeArrayExpander : public ir::Rewriter {
  using Rewriter::Rewriter;

  void Visit(const ir::Instruction& instruction) override {
    if (instruction.op != Op::kZero && instruction.op != Op::kCopy) return Clone(instruction);
    const ir::Array& array = function_.arrays[instruction.arrays[0]];
    const bool is_grid = std::ssize(array.shape) - array.component_axes > 1;
    if (array.is_sparse() || function_.arrays[instruction.arrays.back()].is_sparse() ||
        Layout(array).count < (is_grid ? kLeastGrid : kLeastList) ||
        Layout(array).components > ir::kMaxComponents)
      return Clone(instruction);
    builder_.ForEachElement(instruction.arrays[0], [&](const ir::Values& indices) {
      builder_.Write(
          Op::kStore, instruction.arrays[0], indices,
          instruction.op == Op::kZero ? builder_.Real(0) : builder_.Load(instruction.arrays[1], indices));
    });
  }
};

}  // namespace

void ExpandWholeArrays(ir::Function& function) {
  ir::Builder builder(function);
  WholeArrayExpander(builder).Run();
}

}  // namespace pullback::schedule
