#include "core/ir/verifier.h"

#include <algorithm>
#include <string>

namespace pullback::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), visible_(function.values.size()) {}

  std::string FirstMistake() {
    Check(function_.body, false);
    return mistake_;
  }

 private:
  void Require(bool condition, const char* mistake) {
    if (!condition && mistake_.empty()) mistake_ = mistake;
  }

  void Use(const Values& values) {
    for (const Value value : values)
      Require(visible_[value] || function_.IsConstant(value), "a value is used where it is not defined");
  }

  void Show(const Values& values, bool visible) {
    for (const Value value : values) visible_[value] = visible;
  }

  bool SameTypes(const Values& a, const Values& b, int skipped = 0) const {
    const auto type = [&](Value value) { return function_[value].type; };
    return a.size() == b.size() &&
           std::ranges::equal(a.begin() + skipped, a.end(), b.begin() + skipped, b.end(), {}, type, type);
  }

  bool AllAre(const Values& values, Type type) const {
    return std::ranges::all_of(values, [&](Value value) { return function_[value].type == type; });
  }

  void Check(const Block& block, bool in_parallel) {
    Show(block.parameters, true);
    for (const Instruction& instruction : block.body) {
      Use(instruction.operands);
      CheckTypes(instruction);
      const bool is_serial =
          instruction.op >= Op::kParallel || (!instruction.arrays.empty() && !IsAccess(instruction.op));
      Require(!in_parallel || !is_serial, "a parallel loop holds work on whole arrays");
      for (const Block& inner : instruction.blocks)
        Check(inner, in_parallel || instruction.op == Op::kParallel);
      Show(instruction.results, true);
    }
    Use(block.yields);
    Show(block.parameters, false);
    for (const Instruction& instruction : block.body) Show(instruction.results, false);
  }

  void CheckTypes(const Instruction& instruction) {
    const Values& operands = instruction.operands;
    if (IsPure(instruction.op)) {
      const Values numbers(operands.begin() + (instruction.op == Op::kSelect ? 1 : 0), operands.end());
      Require(AllAre(numbers, function_[numbers[0]].type), "operands differ in type");
    } else if (IsAccess(instruction.op)) {
      const Array& array = function_.arrays[instruction.arrays[0]];
      Require(instruction.indices().size() == array.shape.size() && AllAre(instruction.indices(), Type::kInt),
              "indices do not fit their array");
      Require(instruction.op == Op::kLoad || function_[operands.back()].type == array.type,
              "a value does not fit its array");
    } else if (instruction.op == Op::kIf) {
      for (const Block& block : instruction.blocks)
        Require(SameTypes(block.yields, instruction.results), "branches differ in their yields");
    } else if (instruction.op == Op::kLoop) {
      const Block& body = instruction.blocks[0];
      Require(SameTypes(operands, body.parameters) && SameTypes(operands, instruction.results) &&
                  SameTypes(operands, body.yields, 1),
              "a loop's carried values differ");
    }
    if (instruction.op == Op::kIf || instruction.op == Op::kSelect || instruction.op == Op::kCheck)
      Require(function_[operands[0]].type == Type::kBool, "a condition is no truth");
  }

  const Function& function_;
  std::vector<bool> visible_;
  std::string mistake_;
};

}  // namespace

absl::Status Verify(const Function& function) {
  const std::string mistake = Verifier(function).FirstMistake();
  return mistake.empty() ? absl::OkStatus()
                         : absl::InternalError("the compiler has made a mistake: " + mistake);
}

}  // namespace pullback::ir
