#include "core/ir/ir.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"

namespace pullback::ir {
namespace {

constexpr const char* kOpNames[] = {
    "constant",     "parameter",   "detach", "negate",     "abs",     "floor",  "sqrt",
    "exp",          "log",         "log10",  "sin",        "cos",     "tanh",   "add",
    "subtract",     "multiply",    "divide", "pow",        "atan2",   "fma",    "select",
    "less",         "less_equal",  "equal",  "not",        "and",     "or",     "variation",
    "floor_divide", "modulo",      "min",    "max",        "to_real", "to_int", "index",
    "check",        "load",        "store",  "accumulate", "zero",    "copy",   "sparse_solve",
    "push",         "pop",         "save",   "restore",    "if",      "loop",   "parallel",
    "find_root",    "linear_solve"};
static_assert(std::size(kOpNames) == static_cast<size_t>(Op::kLinearSolve) + 1);

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  std::string Text() && {
    Print(function_.body, "");
    for (const int id : arrays_) {
      const Array& array = function_.arrays[id];
      absl::StrAppend(&text_, "\n@", id, " ", array.name, ShapeText(array.shape), " type ", array.type,
                      " components ", array.component_axes, " role ", array.role,
                      array.shared ? " shared" : "", array.is_adjoint ? " adjoint" : "",
                      array.interleaves ? " interleaved" : "", array.has_padded_rows ? " padded" : "",
                      array.is_sparse() ? absl::StrCat(" sparse ", array.support) : "");
    }
    return std::move(text_);
  }

 private:
  std::string Name(Value value) {
    const Definition& definition = function_[value];
    const char* const type = std::array{"r", "i", "b"}[static_cast<int>(definition.type)];
    if (definition.op == Op::kConstant) return NumberText(definition.constant) + type;
    const auto [entry, is_new] = numbers_.try_emplace(value, numbers_.size());
    if (!is_new || definition.type != Type::kInt) return absl::StrCat(type, entry->second);
    return absl::StrCat(type, entry->second, "[", NumberText(definition.bounds.low), "..",
                        NumberText(definition.bounds.high), "]");
  }

  std::string Names(const Values& values) {
    return absl::StrJoin(values, ", ", [this](std::string* out, Value value) { *out += Name(value); });
  }

  void Print(const Block& block, const std::string& indent) {
    absl::StrAppend(&text_, " (", Names(block.parameters), ") {\n");
    for (const Instruction& instruction : block.body) {
      absl::StrAppend(&text_, indent, "  ", Names(instruction.results),
                      instruction.results.empty() ? "" : " = ", kOpNames[static_cast<int>(instruction.op)],
                      instruction.backward ? " backward " : " ");
      for (const int array : instruction.arrays) absl::StrAppend(&text_, "@", array, " ");
      arrays_.insert(instruction.arrays.begin(), instruction.arrays.end());
      text_ += Names(instruction.operands);
      if (instruction.site >= 0) absl::StrAppend(&text_, " #", instruction.site);
      if (instruction.support > 0) text_ += " sparse";
      for (const Block& inner : instruction.blocks) Print(inner, indent + "  ");
      text_ += "\n";
    }
    absl::StrAppend(&text_, indent, "} ", Names(block.yields));
  }

  const Function& function_;
  absl::flat_hash_map<Value, size_t> numbers_;
  std::set<int> arrays_;
  std::string text_;
};

}  // namespace

int Function::AddArray(Array array) {
  const int id = static_cast<int>(arrays.size());
  if (array.family < 0) array.family = id;
  arrays.push_back(std::move(array));
  return id;
}

int Function::AddScratchLike(int array, const std::string& prefix) {
  const Array& model = arrays[array];
  return AddArray({.name = prefix + model.name,
                   .type = model.type,
                   .shape = model.shape,
                   .component_axes = model.component_axes,
                   .interleaves = model.interleaves,
                   .has_padded_rows = model.has_padded_rows,
                   .support = model.support});
}

double Function::MostTrips(const Instruction& loop) const {
  const double most = values[loop.operands[0]].bounds.high;
  return most < kMaxStoredInt / 2 ? std::max(most, 0.0) : std::numeric_limits<double>::infinity();
}

Shape Function::ExtentsOf(const Instruction& parallel) const {
  Shape extents;
  for (const Value extent : parallel.operands) extents.push_back(IntOf(extent));
  return extents;
}

double Apply(Op op, const std::array<double, 3>& operands) {
  const auto [a, b, c] = operands;
  const double divisor = b == 0 ? 1 : b;
  const auto modulo = [&, a = a] {
    const double rest = std::fmod(a, divisor);
    return rest * divisor < 0 ? rest + divisor : rest + 0.0;
  };
  // clang-format off
  switch (op) {
    case Op::kVariation: return 0;
    case Op::kFloorDivide: return (a - modulo()) / divisor;
    case Op::kModulo: return modulo();
    case Op::kMin: return std::min(a, b);
    case Op::kMax: return std::max(a, b);
    case Op::kToReal: return a;
    case Op::kToInt: return std::isnan(a) ? 0 : std::trunc(std::clamp(a, -kMaxStoredInt, kMaxStoredInt));
    default: return autodiff::Apply(static_cast<autodiff::Op>(op), operands);
  }
  // clang-format on
}

void Walk(const Instruction& instruction, absl::FunctionRef<void(const Instruction&)> visit) {
  visit(instruction);
  for (const Block& block : instruction.blocks) Walk(block, visit);
}

void Walk(const Block& block, absl::FunctionRef<void(const Instruction&)> visit) {
  for (const Instruction& instruction : block.body) Walk(instruction, visit);
}

bool Contains(const Block& block, Op op) {
  bool found = false;
  Walk(block, [&](const Instruction& instruction) { found = found || instruction.op == op; });
  return found;
}

int64_t SizeOf(const Block& block) {
  int64_t size = 0;
  Walk(block, [&](const Instruction& instruction) {
    size += std::max<int64_t>(std::ssize(instruction.results), 1);
  });
  return size;
}

Effects::Effects(const Block& block) {
  for (const Instruction& instruction : block.body) Add(instruction);
}

void Effects::Add(const Instruction& instruction) {
  Walk(instruction, [this](const Instruction& inner) {
    const std::vector<int>& arrays = inner.arrays;
    if (arrays.empty()) return;
    (inner.op == Op::kLoad || inner.op == Op::kSave ? reads : writes).insert(arrays[0]);
    if (inner.op == Op::kSparseSolve) return reads.insert(arrays.begin() + 1, arrays.end());
    if (arrays.size() > 1) reads.insert(arrays[1]);
    if (arrays.size() > 2) {
      writes.insert(arrays[2]);
      reads.insert(arrays[3]);
    }
  });
}

Values FreeValues(const Function& function, const Instruction& instruction) {
  absl::flat_hash_set<Value> seen;
  Values free;
  const auto use = [&](const Values& values) {
    for (const Value value : values) {
      if (!function.IsConstant(value) && seen.insert(value).second) free.push_back(value);
    }
  };
  Walk(instruction, [&](const Instruction& inner) {
    seen.insert(inner.results.begin(), inner.results.end());
    for (const Block& block : inner.blocks) seen.insert(block.parameters.begin(), block.parameters.end());
  });
  Walk(instruction, [&](const Instruction& inner) {
    use(inner.operands);
    for (const Block& block : inner.blocks) use(block.yields);
  });
  return free;
}

std::string Print(const Function& function) { return Printer(function).Text(); }

}  // namespace pullback::ir
