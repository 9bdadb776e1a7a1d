#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "core/ir/accesses.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Op;

// Each holds a register until its use.
constexpr int kMaxHoistedLoads = 40;

void HoistLoads(ir::Block& body) {
  absl::flat_hash_set<ir::Value> computed;
  std::set<int> written;
  std::vector<Instruction> first;
  std::vector<Instruction> rest;
  for (Instruction& instruction : body.body) {
    const bool is_ready =
        instruction.op == Op::kLoad && !written.contains(instruction.arrays[0]) &&
        std::ranges::none_of(instruction.operands, [&](ir::Value index) { return computed.contains(index); });
    computed.insert(instruction.results.begin(), instruction.results.end());
    written.merge(ir::Effects(instruction).writes);
    (is_ready && first.size() < kMaxHoistedLoads ? first : rest).push_back(std::move(instruction));
  }
  std::ranges::move(rest, std::back_inserter(first));
  body.body = std::move(first);
}

// To the loop that next touches the array, if the same threads touch it there, or if it sums in fixed point.
void SinkZeros(const ir::Function& function, std::vector<Instruction>& code) {
  std::map<int, size_t> next_use;
  std::map<size_t, ir::LoopAccesses> loops;
  std::vector<size_t> places(code.size());
  for (size_t i = code.size(); i-- > 0;) {
    places[i] = i;
    if (code[i].op == Op::kZero) {
      const int array = code[i].arrays[0];
      if (const auto use = next_use.find(array);
          use != next_use.end() && code[use->second].op == Op::kParallel) {
        const ir::LoopAccesses& accesses =
            loops.try_emplace(use->second, function, code[use->second]).first->second;
        if (accesses.IsPointwise(array) ||
            (accesses.IsScattered(array) && !function.arrays[array].is_adjoint))
          places[i] = use->second;
      }
    }
    ir::Effects effects(code[i]);
    effects.reads.merge(effects.writes);
    for (const int array : effects.reads) next_use[array] = i;
  }
  // Equal keys keep their order, so a zero stays before the loop whose place it shares.
  std::multimap<size_t, Instruction> placed;
  for (size_t i = 0; i < code.size(); ++i) placed.emplace(places[i], std::move(code[i]));
  code.clear();
  for (auto& [place, instruction] : placed) code.push_back(std::move(instruction));
}

}  // namespace

void OrderForGpu(const ir::Function& function, ir::Block& block) {
  SinkZeros(function, block.body);
  for (Instruction& instruction : block.body) {
    for (ir::Block& inner : instruction.blocks)
      instruction.op == Op::kParallel ? HoistLoads(inner) : OrderForGpu(function, inner);
  }
}

}  // namespace pullback::schedule
