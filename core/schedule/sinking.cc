#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

void SinkLoadsOf(ir::Block& body) {
  const std::set<int> written = ir::Effects(body).writes;
  std::vector<ir::Instruction> sunk;
  absl::flat_hash_map<ir::Value, ir::Instruction> waiting;
  const auto need = [&](const ir::Values& values) {
    for (const ir::Value value : values) {
      if (auto load = waiting.extract(value)) sunk.push_back(std::move(load.mapped()));
    }
  };
  const auto need_operands = [&](const ir::Instruction& instruction) {
    need(instruction.operands);
    for (const ir::Block& block : instruction.blocks) need(block.yields);
  };
  for (ir::Instruction& instruction : body.body) {
    need_operands(instruction);
    for (const ir::Block& block : instruction.blocks) Walk(block, need_operands);
    if (instruction.op == ir::Op::kLoad && !written.contains(instruction.arrays[0])) {
      const ir::Value result = instruction.results[0];
      waiting.emplace(result, std::move(instruction));
    } else {
      sunk.push_back(std::move(instruction));
    }
  }
  body.body = std::move(sunk);
}

}  // namespace

void SinkLoads(ir::Block& block) {
  for (ir::Instruction& instruction : block.body) {
    for (ir::Block& inner : instruction.blocks)
      instruction.op == ir::Op::kParallel ? SinkLoadsOf(inner) : SinkLoads(inner);
  }
}

}  // namespace pullback::schedule
