#include "core/ir/dead_code.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "core/ir/accesses.h"

namespace pullback::ir {
namespace {

// Walks backwards with the arrays whose present contents are needed. What it learns only grows, so it goes
// round until loops have nothing new.
class Liveness {
 public:
  Liveness(Function& function, const Needs& needs)
      : function_(function), needs_(needs), values_(function.values.size()) {}

  void Run() {
    do {
      grew_ = false;
      Arrays live;
      for (int array = 0; array < std::ssize(function_.arrays); ++array) {
        if (needs_.results.contains(function_.arrays[array].role)) live.insert(array);
      }
      Mark(function_.body, live);
    } while (grew_);
    Sweep(function_.body);
  }

 private:
  using Arrays = std::set<int>;

  void Need(Value value) {
    if (values_[value]) return;
    values_[value] = true;
    // An iteration that is marked already must now make it.
    grew_ = grew_ || function_[value].op == Op::kParameter;
  }

  bool Mark(const Block& block, Arrays& live) {
    bool any = false;
    for (auto instruction = block.body.rbegin(); instruction != block.body.rend(); ++instruction) {
      function_.Spend(instruction->blocks.empty() ? 1
                                                  : std::ssize(instruction->results) + 4 * std::ssize(live));
      if (!IsNeeded(*instruction, live)) continue;
      any = true;
      needed_.insert(&*instruction);
      if (instruction->op == Op::kLoop) continue;
      for (const Value operand : instruction->operands) Need(operand);
    }
    return any;
  }

  bool IsNeeded(const Instruction& instruction, Arrays& live) {
    const bool used = std::ranges::any_of(instruction.results, [&](Value result) { return values_[result]; });
    const int array = instruction.arrays.empty() ? -1 : instruction.arrays[0];
    const bool matters = live.contains(array) && !needs_.given.contains(array);
    switch (instruction.op) {
      case Op::kIndex:
      case Op::kCheck:
        return used || needs_.faults;
      case Op::kLoad:
        if (used) live.insert(array);
        return used;
      case Op::kStore:
        if (instruction.operands.size() == 1) live.erase(array);
        return matters;
      case Op::kAccumulate:
        return matters;
      case Op::kZero:
      case Op::kCopy:
      case Op::kRestore:
        live.erase(array);
        if (matters && instruction.op == Op::kCopy) live.insert(instruction.arrays[1]);
        if (matters && instruction.op == Op::kRestore) popped_.insert(instruction.site);
        return matters;
      case Op::kSparseSolve:
        if (matters || used) live.insert(instruction.arrays.begin() + 1, instruction.arrays.end());
        return matters || used;
      case Op::kPop:
        if (used) popped_.insert(instruction.site);
        return used;
      case Op::kPush:
      case Op::kSave:
        if (instruction.op == Op::kSave && popped_.contains(instruction.site)) live.insert(array);
        return popped_.contains(instruction.site);
      case Op::kIf:
        return MarkIf(instruction, live) || used;
      case Op::kLoop:
        return MarkLoop(instruction, live, used);
      case Op::kParallel:
        return MarkParallel(instruction, live);
      case Op::kLinearSolve:
        // It finds out whether the root is the only one nearby. If not, its derivative is not 0.
        MarkSolve(instruction, live);
        return true;
      case Op::kFindRoot:
        if (matters) MarkSolve(instruction, live);
        return matters;
      default:
        return used;
    }
  }

  bool MarkIf(const Instruction& branch, Arrays& live) {
    for (size_t i = 0; i < branch.results.size(); ++i) {
      if (!values_[branch.results[i]]) continue;
      for (const Block& block : branch.blocks) Need(block.yields[i]);
    }
    Arrays other = live;
    const bool first = Mark(branch.blocks[0], live);
    const bool second = Mark(branch.blocks[1], other);
    live.merge(other);
    return first || second;
  }

  bool MarkLoop(const Instruction& loop, Arrays& live, bool used) {
    const Block& body = loop.blocks[0];
    // Python would hang in a loop that never ends, so it is a fault even if nothing reads its work.
    const bool needed = used || needed_.contains(&loop) ||
                        (needs_.faults && !function_.Is(body.yields[0], 1)) ||
                        (needs_.faults && function_[loop.operands[0]].bounds.high > kMaxStoredInt);
    for (size_t i = 0; i < body.yields.size(); ++i) {
      if (i == 0 ? !needed : !values_[loop.results[i]] && !values_[body.parameters[i]]) continue;
      Need(body.yields[i]);
      Need(loop.operands[i]);
    }
    Arrays& at_head = heads_[&loop];
    at_head.insert(live.begin(), live.end());
    live = at_head;
    const bool works = Mark(body, live);
    const size_t known = at_head.size();
    at_head.merge(live);
    live = at_head;
    grew_ = grew_ || at_head.size() > known || (works && !needed);
    return works || needed;
  }

  bool MarkParallel(const Instruction& loop, Arrays& live) {
    const auto [entry, is_new] = covered_.try_emplace(&loop);
    if (is_new) {
      const LoopAccesses accesses(function_, loop);
      for (const auto& [array, all] : accesses.by_array()) {
        if (accesses.Covers(array)) entry->second.insert(array);
      }
    }
    const bool works = Mark(loop.blocks[0], live);
    Arrays dead = entry->second;
    Walk(loop, [&](const Instruction& inner) {
      if (inner.op == Op::kLoad && needed_.contains(&inner)) dead.erase(inner.arrays[0]);
    });
    for (const int array : dead) live.erase(array);
    return works;
  }

  void MarkSolve(const Instruction& solve, Arrays& live) {
    const std::vector<int>& arrays = solve.arrays;
    if (solve.op == Op::kLinearSolve) {
      live.erase(arrays[0]);
      live.insert(arrays[1]);
    }
    for (size_t i = 0; i < solve.blocks.size(); ++i) {
      const bool is_method = solve.has_method() && i == kMethod;
      const bool multiplies = solve.op == Op::kLinearSolve || (i != kResidual && !is_method);
      Arrays inside = {arrays[multiplies ? 3 : (is_method ? 0 : 1)]};
      for (const Value yield : solve.blocks[i].yields) Need(yield);
      Mark(solve.blocks[i], inside);
      if (multiplies) inside.erase(arrays[2]);
      live.merge(inside);
    }
  }

  // Instructions are known by their addresses, so a block's insides go first.
  void Sweep(Block& block) {
    std::vector<Instruction> kept;
    for (Instruction& instruction : block.body) {
      if (!needed_.contains(&instruction)) continue;
      for (Block& inner : instruction.blocks) Sweep(inner);
      if (instruction.op == Op::kIf || instruction.op == Op::kLoop) DropUnusedResults(instruction);
      if (instruction.op == Op::kIndex && !needs_.faults) instruction.site = -1;
      kept.push_back(std::move(instruction));
    }
    block.body = std::move(kept);
  }

  void DropUnusedResults(Instruction& instruction) const {
    const bool loops = instruction.op == Op::kLoop;
    std::vector<bool> stays;
    stays.reserve(instruction.results.size());
    for (size_t i = 0; i < instruction.results.size(); ++i)
      stays.push_back(values_[instruction.results[i]] ||
                      (loops && (i == 0 || values_[instruction.blocks[0].parameters[i]])));
    const auto filter = [&](Values& values) {
      Values kept;
      for (size_t i = 0; i < values.size(); ++i) {
        if (stays[i]) kept.push_back(values[i]);
      }
      values = std::move(kept);
    };
    filter(instruction.results);
    if (loops) filter(instruction.operands);
    for (Block& block : instruction.blocks) {
      filter(block.parameters);
      filter(block.yields);
    }
  }

  Function& function_;
  const Needs& needs_;
  std::vector<bool> values_;
  absl::flat_hash_set<const Instruction*> needed_;
  absl::flat_hash_set<int> popped_;  // Sites.
  absl::node_hash_map<const Instruction*, Arrays> heads_;
  absl::node_hash_map<const Instruction*, Arrays> covered_;
  bool grew_ = false;
};

}  // namespace

void RemoveDeadCode(Function& function, const Needs& needs) { Liveness(function, needs).Run(); }

}  // namespace pullback::ir
