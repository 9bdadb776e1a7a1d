#include <map>
#include <string>

#include "core/ir/accesses.h"
#include "core/schedule/launches.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

// What the right layout saves a gather or scatter, over what the wrong one costs an access in order.
constexpr double kGain = 4;

// The accesses of parallel loops to an array, by what differs from lane to lane.
struct Visits {
  double irregular = 0;
  double by_first_axis = 0;
  double others = 0;
};

// By name, which the arrays that are copied to each other share.
using VisitsByName = std::map<std::string, Visits>;

// `counts` has the count that each access of the parallel loop around adds to.
void Count(const ir::Function& function, const ir::Block& block, double times,
           std::map<const ir::Instruction*, double*>& counts, VisitsByName& visits) {
  for (const ir::Instruction& instruction : block.body) {
    if (const auto count = counts.find(&instruction); count != counts.end()) *count->second += times;
    if (instruction.op == ir::Op::kParallel) {
      const ir::LoopAccesses accesses(function, instruction);
      const int lane_axis = LaneAxis(function.ExtentsOf(instruction));
      for (const auto& [array, all] : accesses.by_array()) {
        Visits& own = visits[function.arrays[array].name];
        for (const ir::Access& access : all) {
          if (accesses.IsUniform(access)) continue;
          const std::optional<ir::Affine>& first = access.indices[access.first_axis];
          counts[access.instruction] =
              !first ? &own.irregular : (first->axis == lane_axis ? &own.by_first_axis : &own.others);
        }
      }
    }
    for (const ir::Block& inner : instruction.blocks)
      Count(function, inner, times * LikelyTrips(function, instruction), counts, visits);
  }
}

}  // namespace

void ChooseLayouts(ir::Function& step, ir::Function& observe) {
  VisitsByName visits;
  for (const ir::Function* function : {&step, &observe}) {
    std::map<const ir::Instruction*, double*> counts;
    Count(*function, function->body, 1, counts, visits);
  }
  for (ir::Function* function : {&step, &observe}) {
    for (ir::Array& array : function->arrays) {
      const auto [irregular, by_first_axis, others] = visits[array.name];
      if (array.shape.size() == 2 && array.component_axes == 0 && by_first_axis > irregular + others &&
          array.shape[0] > 1 && (array.role == ir::Role::kInput || array.shape[1] <= ir::kMaxComponents))
        array.component_axes = 1;
      const int64_t components = Layout(array).components;
      array.interleaves = kGain * irregular > by_first_axis + others && array.type == ir::Type::kReal &&
                          components >= 2 && components <= 4 &&
                          std::ssize(array.shape) > array.component_axes;
    }
  }
}

}  // namespace pullback::schedule
