#include "core/expression/program.h"

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "core/base/memo.h"

namespace pullback::expression {
namespace {

using autodiff::Op;
using autodiff::Sym;
using codegen::MachineCode;
using codegen::Operation;
using Place = Operation::Place;
using enum Operation::Space;

Place PlaceAt(Operation::Space space, size_t index) {
  return {space, static_cast<int32_t>(index * (space == kConstants ? 1 : kLanes))};
}

constexpr int kUnused = -1;
// Estimates of the memory that machine code holds.
constexpr int64_t kBytesForAProgram = int64_t{64} << 10;
constexpr int64_t kBytesForAnOperation = 16;

// For each node, the last one that reads it. Outputs are read after all of them.
std::vector<int> LastReaders(const autodiff::Graph& graph, const std::vector<Sym>& outputs) {
  std::vector<int> last(graph.size(), kUnused);
  for (const Sym output : outputs) {
    if (!output.is_constant()) last[output.id()] = graph.size();
  }
  for (int id = graph.size() - 1; id >= 0; --id) {
    if (last[id] == kUnused) continue;
    for (const int operand : graph.node(id).operands) {
      if (operand >= 0 && last[operand] == kUnused) last[operand] = id;
    }
  }
  return last;
}

}  // namespace

Program::Program(const autodiff::Graph& graph, const std::vector<Sym>& inputs,
                 const std::vector<Sym>& outputs) {
  const auto constant = [&](double value) {
    constants_.emplace_back(value);
    return PlaceAt(kConstants, constants_.size() - 1);
  };
  std::vector<std::optional<Place>> places(graph.size());
  for (size_t i = 0; i < inputs.size(); ++i) places[inputs[i].id()] = PlaceAt(kInputs, i);
  // An output is computed where it belongs, unless it has a place already.
  std::vector<Operation> copies;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Sym output = outputs[i];
    if (output.is_constant() || places[output.id()]) {
      const Place from = output.is_constant() ? constant(output.constant()) : *places[output.id()];
      copies.push_back({Op::kInput, PlaceAt(kOutputs, i), {from, from, from}});
    } else {
      places[output.id()] = PlaceAt(kOutputs, i);
    }
  }

  std::vector<int> last_readers = LastReaders(graph, outputs);
  std::vector<Place> spare;
  for (int id = 0; id < graph.size(); ++id) {
    const autodiff::Node& node = graph.node(id);
    if (last_readers[id] == kUnused) continue;
    if (node.op == Op::kConstant) places[id] = constant(node.value);
    if (node.op == Op::kInput && (!places[id] || places[id]->space != kInputs)) {
      throw std::logic_error("a program reads an input that it is not given");
    }
    if (Arity(node.op) == 0) continue;
    Operation operation{node.op};
    for (int i = 0; i < 3; ++i) {
      const int operand = node.operands[i < Arity(node.op) ? i : 0];
      operation.operands[i] = *places[operand];
      if (places[operand]->space == kScratch && last_readers[operand] == id) {
        spare.push_back(*places[operand]);
        last_readers[operand] = kUnused;  // x * x frees x once.
      }
    }
    if (!places[id]) {
      if (spare.empty()) spare.push_back(PlaceAt(kScratch, registers_++));
      places[id] = spare.back();
      spare.pop_back();
    }
    operation.result = *places[id];
    code_.push_back(operation);
  }
  code_.insert(code_.end(), copies.begin(), copies.end());
  static_assert(std::has_unique_object_representations_v<Operation>);
  digest_ =
      codegen::DigestOf({}, {reinterpret_cast<const char*>(code_.data()), code_.size() * sizeof(Operation)});
}

absl::StatusOr<Routine> Program::Compile(const Device& device, const codegen::Pace& pace) const {
  static auto* const kMachineCodes = new Memo<MachineCode>(int64_t{128} << 20);
  Routine routine;
  if (code_.empty()) return routine;
  const auto* const cpu = dynamic_cast<const CpuDevice*>(&device);
  const InstructionSet set = cpu != nullptr ? cpu->instruction_set() : InstructionSet::kBaseline;
  const std::string digest = absl::StrCat(digest_, static_cast<int>(set));
  const auto compile = [&]() -> absl::StatusOr<Memo<MachineCode>::Made> {
    CompilerOptions options = device.traits().compiler;
    options.stand_in = nullptr;
    ASSIGN_OR_RETURN(MachineCode machine, codegen::Compile(code_, set, options, digest, pace));
    return Memo<MachineCode>::Made{std::make_shared<MachineCode>(std::move(machine)),
                                   kBytesForAProgram + size() * kBytesForAnOperation};
  };
  ASSIGN_OR_RETURN(routine.machine_, kMachineCodes->Get(digest, compile));
  routine.kernel_ =
      reinterpret_cast<codegen::LineKernel>(reinterpret_cast<void (*)()>(routine.machine_->kernel));
  routine.constants_ = constants_.data();
  routine.width_ = codegen::LanesOf(set, DType::kFloat64);
  return routine;
}

}  // namespace pullback::expression
