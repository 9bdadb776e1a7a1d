#include <map>
#include <optional>

#include "core/ir/accesses.h"
#include "core/ir/rewriter.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Role;

class Versioner : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

  void RunToNextStates() {
    const ir::Block old = std::move(function_.body);
    std::vector<int> states;
    for (int array = 0; array < std::ssize(function_.arrays); ++array) {
      if (function_.arrays[array].role == Role::kState) states.push_back(array);
    }
    frozen_.insert(states.begin(), states.end());
    function_.body = builder_.Build([&] {
      for (const Instruction& instruction : old.body) VisitOutermost(instruction);
      for (const int state : states) {
        if (MapArray(state) == state) NewVersion(state, true);
        function_.arrays[MapArray(state)].role = Role::kNextState;
      }
    });
    function_.body.parameters = old.parameters;
  }

 private:
  int MapArray(int array) const override { return latest_.contains(array) ? latest_.at(array) : array; }

  void NewVersion(int array, bool copies) {
    ir::Array version = function_.arrays[array];
    version.role = Role::kScratch;
    const int before = MapArray(array);
    latest_[array] = function_.AddArray(std::move(version));
    if (copies) builder_.Append({.op = Op::kCopy, .arrays = {latest_[array], before}});
    frozen_.erase(array);
  }

  void VisitOutermost(const Instruction& instruction) {
    const ir::Effects effects(instruction);
    std::optional<ir::LoopAccesses> accesses;
    if (instruction.op == Op::kParallel) accesses.emplace(function_, instruction);
    for (const int array : effects.writes) {
      if (function_.arrays[array].declared < 0) continue;
      const bool splits = accesses && accesses->LoadsThenStores(array);
      if (!frozen_.contains(array) && !(splits && effects.reads.contains(array))) continue;
      if (splits) loaded_from_[array] = MapArray(array);
      NewVersion(array, instruction.op != Op::kZero && !(splits && accesses->Covers(array)));
    }
    Clone(instruction);
    // For one element that a serial statement has read, a copy of the array would cost too much.
    for (const int array : instruction.blocks.empty() ? std::set<int>() : effects.reads) {
      if (!loaded_from_.contains(array)) frozen_.insert(array);
    }
    loaded_from_.clear();
  }

  void Visit(const Instruction& instruction) override {
    if (instruction.op != Op::kLoad || !loaded_from_.contains(instruction.arrays[0]))
      return Clone(instruction);
    Bind(instruction.results[0],
         builder_.Load(loaded_from_[instruction.arrays[0]], Map(instruction.operands)));
  }

  std::map<int, int> latest_;
  std::map<int, int> loaded_from_;
  std::set<int> frozen_;  // Its latest version must stay as it is.
};

}  // namespace

void VersionArrays(ir::Function& function) {
  ir::Builder builder(function);
  Versioner(builder).RunToNextStates();
}

std::set<int> SettledArrays(const ir::Function& function) {
  std::set<int> settled;
  std::set<int> unsettled;
  std::set<int> read;
  for (const Instruction& instruction : function.body.body) {
    const ir::Effects effects(instruction);
    for (const int array : effects.writes) {
      // A derivative reads the unknown of a solve only at the solution, and computes its other arrays again.
      const bool is_read =
          instruction.op == Op::kFindRoot ? array != instruction.arrays[0] : effects.reads.contains(array);
      (is_read || read.contains(array) ? unsettled : settled).insert(array);
    }
    read.insert(effects.reads.begin(), effects.reads.end());
  }
  std::erase_if(settled, [&](int array) { return unsettled.contains(array); });
  return settled;
}

}  // namespace pullback::schedule
