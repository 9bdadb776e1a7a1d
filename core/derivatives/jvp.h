#ifndef PULLBACK_CORE_DERIVATIVES_JVP_H_
#define PULLBACK_CORE_DERIVATIVES_JVP_H_

// Forward mode: code that carries a tangent beside each value that needs one.

#include "core/derivatives/activity.h"
#include "core/ir/rewriter.h"

namespace pullback::derivatives {

class JvpRewriter : public ir::Rewriter {
 public:
  JvpRewriter(ir::Builder& builder, Activity& activity, const ir::Rewriter* outer = nullptr)
      : Rewriter(builder, outer), activity_(activity) {}

  // These take old values, and new tangents.
  void SetTangents(const ir::Values& values, const ir::Values& tangents);
  ir::Values TangentsOf(const ir::Values& values) const;

 private:
  void Visit(const ir::Instruction& instruction) override;
  ir::Value TangentOf(ir::Value value) const;
  ir::Value PureTangent(const ir::Instruction& instruction);
  void VisitWrite(const ir::Instruction& instruction);
  void VisitRoot(const ir::Instruction& root);
  // Those of `values` at the places where `guide` needs a tangent.
  ir::Values Active(const ir::Values& values, const ir::Values& guide) const;

  Activity& activity_;
  absl::flat_hash_map<ir::Value, ir::Value> tangents_;
};

// Makes the function advance the tangents of the declared arrays too. `arrays` are those that may have one
// at the start.
void AddTangents(ir::Function& function, const std::set<int>& arrays);

// Gives each kFindRoot the product with its Jacobian.
void AddNewtonProducts(ir::Function& function);

}  // namespace pullback::derivatives

#endif  // PULLBACK_CORE_DERIVATIVES_JVP_H_
