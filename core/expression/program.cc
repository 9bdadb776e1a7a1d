#include "core/expression/program.h"

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>

namespace pullback::expression {
namespace {

using autodiff::Op;
using autodiff::Sym;
using Code = std::span<const Program::Instruction>;
using Spaces = std::array<const Lanes*, 4>;

Program::Place PlaceAt(Program::Space space, size_t index) {
  return {space, static_cast<uint32_t>(index * sizeof(Lanes))};
}

constexpr int kUnused = -1;
constexpr Pair kFalse = {0, 0};
constexpr Pair kTrue = {1, 1};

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

// Arithmetic is done on the first kWidth lanes, in loops that the compiler vectorises. The rest calls libm
// for each active lane, because a SIMD sine picks its algorithm by looking at all lanes.
template <int kWidth>
[[gnu::always_inline]] inline void Execute(Code code, const Spaces& spaces, int active) {
  const auto find = [&](Program::Place place) {
    const char* bytes = reinterpret_cast<const char*>(spaces[place.space]) + place.offset;
    return reinterpret_cast<const Lanes*>(bytes)->at;
  };
  for (const Program::Instruction& instruction : code) {
    auto* result = const_cast<double*>(find(instruction.result));  // In the scratch or the outputs.
    const double* a = find(instruction.operands[0]);
    const double* b = find(instruction.operands[1]);
    const auto wide = [&](auto f) __attribute__((always_inline)) {
      const double* c = find(instruction.operands[2]);
#pragma GCC unroll 4
      for (int i = 0; i < kWidth; i += 2)
        StorePair(f(LoadPair(a + i), LoadPair(b + i), LoadPair(c + i)), result + i);
    };
    const auto each = [&](auto f) __attribute__((always_inline)) {
      for (int i = 0; i < active; ++i) result[i] = f(i);
    };
    using P = Pair;
    // clang-format off
    switch (instruction.op) {
      case Op::kConstant: case Op::kInput: case Op::kDetach: case Op::kSkippable: wide([](P x, P, P) { return x; }); break;
      case Op::kNegate: wide([](P x, P, P) { return -x; }); break;
      case Op::kAbs: wide([](P x, P, P) { return P{std::abs(x[0]), std::abs(x[1])}; }); break;
      case Op::kSqrt: wide([](P x, P, P) { return P{std::sqrt(x[0]), std::sqrt(x[1])}; }); break;
      case Op::kAdd: wide([](P x, P y, P) { return x + y; }); break;
      case Op::kSubtract: wide([](P x, P y, P) { return x - y; }); break;
      case Op::kMultiply: wide([](P x, P y, P) { return x * y; }); break;
      case Op::kDivide: wide([](P x, P y, P) { return x / y; }); break;
      case Op::kSelect: wide([](P x, P y, P z) { return x != kFalse ? y : z; }); break;
      case Op::kLess: wide([](P x, P y, P) { return x < y ? kTrue : kFalse; }); break;
      case Op::kLessEqual: wide([](P x, P y, P) { return x <= y ? kTrue : kFalse; }); break;
      case Op::kEqual: wide([](P x, P y, P) { return x == y ? kTrue : kFalse; }); break;
      case Op::kNot: wide([](P x, P, P) { return x == kFalse ? kTrue : kFalse; }); break;
      case Op::kAnd: wide([](P x, P y, P) { return x != kFalse ? y : x; }); break;
      case Op::kOr: wide([](P x, P y, P) { return x != kFalse ? x : y; }); break;
      case Op::kFloor: each([&](int i) { return std::floor(a[i]); }); break;
      case Op::kExp: each([&](int i) { return std::exp(a[i]); }); break;
      case Op::kLog: each([&](int i) { return std::log(a[i]); }); break;
      case Op::kLog10: each([&](int i) { return std::log10(a[i]); }); break;
      case Op::kSin: each([&](int i) { return std::sin(a[i]); }); break;
      case Op::kCos: each([&](int i) { return std::cos(a[i]); }); break;
      case Op::kTanh: each([&](int i) { return std::tanh(a[i]); }); break;
      case Op::kPow: each([&](int i) { return std::pow(a[i], b[i]); }); break;
      case Op::kAtan2: each([&](int i) { return std::atan2(a[i], b[i]); }); break;
      case Op::kFma: each([&](int i) { return std::fma(a[i], b[i], find(instruction.operands[2])[i]); }); break;
    }
    // clang-format on
  }
}

}  // namespace

Program Program::Compile(const autodiff::Graph& graph, const std::vector<Sym>& inputs,
                         const std::vector<Sym>& outputs) {
  Program program;
  const auto constant = [&](double value) {
    program.constants_.emplace_back(value);
    return PlaceAt(kConstants, program.constants_.size() - 1);
  };
  std::vector<std::optional<Place>> places(graph.size());
  for (size_t i = 0; i < inputs.size(); ++i) places[inputs[i].id()] = PlaceAt(kInputs, i);
  // An output is computed where it belongs, unless it has a place already.
  std::vector<Instruction> copies;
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
    Instruction instruction{node.op};
    for (int i = 0; i < 3; ++i) {
      const int operand = node.operands[i < Arity(node.op) ? i : 0];
      instruction.operands[i] = *places[operand];
      if (places[operand]->space == kScratch && last_readers[operand] == id) {
        spare.push_back(*places[operand]);
        last_readers[operand] = kUnused;  // x * x frees x once.
      }
    }
    if (!places[id]) {
      if (spare.empty()) spare.push_back(PlaceAt(kScratch, program.registers_++));
      places[id] = spare.back();
      spare.pop_back();
    }
    instruction.result = *places[id];
    program.code_.push_back(instruction);
  }
  program.code_.insert(program.code_.end(), copies.begin(), copies.end());
  return program;
}

void Program::Run(const Lanes* inputs, Lanes* outputs, Lanes* scratch, int active) const {
  const Spaces spaces = {scratch, outputs, inputs, constants_.data()};
  if (active <= 2) {
    Execute<2>(code_, spaces, active);
  } else {
    Execute<kLanes>(code_, spaces, active);
  }
}

}  // namespace pullback::expression
