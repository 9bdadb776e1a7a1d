#ifndef PULLBACK_CORE_IR_ACCESSES_H_
#define PULLBACK_CORE_IR_ACCESSES_H_

// Which elements the iterations of a parallel loop touch.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/ir/ir.h"

namespace pullback::ir {

// The index scale · (the loop's index on `axis`) + base + offset, modulo `period` unless that is 0.
struct Affine {
  int axis = -1;  // None if it is the same in every iteration.
  int64_t scale = 0;
  Value base = kNoValue;  // From outside the loop.
  int64_t offset = 0;
  int64_t period = 0;

  auto operator<=>(const Affine&) const = default;
};

struct Access {
  using Indices = std::vector<std::optional<Affine>>;

  const Instruction* instruction;
  bool is_nested;  // In a branch or a serial loop.
  Indices indices;
  size_t first_axis = 0;  // The first that is longer than 1, or else the last.
};

class LoopAccesses {
 public:
  LoopAccesses(const Function& function, const Instruction& parallel);

  // In the order of the code.
  const std::map<int, std::vector<Access>>& by_array() const { return by_array_; }
  bool Has(int array, Op op) const;

  // Whether no two iterations touch the same element, also if the iterations of `fused` joined them.
  bool IsPrivate(int array, const LoopAccesses* fused = nullptr) const;
  // Whether iterations may add to the same element, and do nothing else with the array.
  bool IsScattered(int array) const;
  // Whether the loop runs over the array's elements, and each iteration touches only its own.
  bool IsPointwise(int array) const;
  // Whether all iterations touch the same element.
  bool IsUniform(const Access& access) const;
  // Whether each iteration touches a few elements of its own that are known, and in range, from its start.
  bool HasFixedElements(int array) const;
  // Whether it loads those, and only then stores them, and always does both.
  bool LoadsThenStores(int array) const;
  // Whether every element is stored.
  bool Covers(int array) const;

 private:
  void Collect(const Block& block, bool is_nested);
  std::optional<Affine> AffineOf(Value value, int depth = 0) const;

  const Function& function_;
  const Values& indices_;
  const Shape extents_;
  absl::flat_hash_set<Value> inside_;
  std::map<int, std::vector<Access>> by_array_;
};

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_ACCESSES_H_
