#ifndef PULLBACK_CORE_IR_REWRITER_H_
#define PULLBACK_CORE_IR_REWRITER_H_

#include "absl/container/flat_hash_map.h"
#include "core/ir/builder.h"

namespace pullback::ir {

// Writes code again through a builder. A pass overrides Visit for the instructions that it changes.
class Rewriter {
 public:
  // Values from outside the code are what `outer` has made of them, or else themselves.
  explicit Rewriter(Builder& builder, const Rewriter* outer = nullptr)
      : builder_(builder), function_(builder.function()), outer_(outer) {}
  virtual ~Rewriter() = default;

  // Replaces the function's body.
  void Run();
  // Writes the block's instructions where the builder is, and returns its yields.
  virtual Values Inline(const Block& block);
  // Of one with no parameters.
  Block CloneBlock(const Block& block);

  // The new value for an old one.
  Value Map(Value value) const;
  Values Map(const Values& values) const;
  void Bind(Value old_value, Value new_value) { values_[old_value] = new_value; }
  void Bind(const Values& old_values, const Values& new_values);

 protected:
  virtual void Visit(const Instruction& instruction) { Clone(instruction); }
  virtual int MapArray(int array) const { return array; }
  // The instructions of its blocks go through Visit.
  void Clone(const Instruction& instruction);

  // A branch or loop that yields further values besides its own, which these return. `inside` writes a block,
  // and returns the further values for its end. In a loop it is given those of the iteration's start.
  Values CloneIf(const Instruction& branch, absl::FunctionRef<Values(const Block& block)> inside);
  Values CloneLoop(const Instruction& loop, const Values& further,
                   absl::FunctionRef<Values(const Block& block, const Values& further)> inside);

  Builder& builder_;
  Function& function_;

 private:
  const Rewriter* const outer_;
  absl::flat_hash_map<Value, Value> values_;
};

// Folds and shares what earlier passes have brought to light.
void Simplify(Function& function);
// Once nothing more will be differentiated: takes out kDetach and kVariation, and the loads of constant
// arrays. Without the CPU's routines, each kSparseSolve leaves all to the iterations.
void FoldAfterDerivatives(Function& function, bool has_routines = true);

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_REWRITER_H_
