#ifndef PULLBACK_CORE_DERIVATIVES_ACTIVITY_H_
#define PULLBACK_CORE_DERIVATIVES_ACTIVITY_H_

// What depends on the inputs of a derivative, and where its derivatives are kept.

#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "core/ir/builder.h"

namespace pullback::derivatives {

class Activity {
 public:
  // `code` may run many times.
  Activity(ir::Function& function, const ir::Block& code, const std::set<int>& arrays,
           const ir::Values& values = {});

  bool Has(ir::Value value) const { return values_.contains(value); }
  bool HasArray(int array) const { return families_.contains(function_.arrays[array].family); }
  const std::set<int>& families() const { return families_; }
  // The array for its tangent or adjoint.
  int DerivativeOf(int array);
  // From here on, the derivatives of declared arrays but fields are the stepper's and not scratch.
  void KeepDeclared() { keeps_declared_ = true; }

 private:
  void Propagate(const ir::Instruction& instruction);

  ir::Function& function_;
  absl::flat_hash_set<ir::Value> values_;
  std::set<int> families_;
  std::map<int, int> derivatives_;  // By family.
  bool keeps_declared_ = false;
};

// `d` times the partial derivative of a pure operation by one of its `operands`. Scalars commute, so one rule
// serves both modes. Not for kSelect.
ir::Value TimesPartial(ir::Builder& builder, ir::Value d, ir::Op op, const ir::Values& operands,
                       size_t index);

}  // namespace pullback::derivatives

#endif  // PULLBACK_CORE_DERIVATIVES_ACTIVITY_H_
