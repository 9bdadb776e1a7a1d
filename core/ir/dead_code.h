#ifndef PULLBACK_CORE_IR_DEAD_CODE_H_
#define PULLBACK_CORE_IR_DEAD_CODE_H_

#include <set>

#include "core/ir/ir.h"

namespace pullback::ir {

struct Needs {
  std::set<Role> results;  // The arrays whose last contents matter.
  bool faults = true;      // False if the same work has been checked before.
  std::set<int> given;     // Arrays that hold their last contents from the start, and so need no writes.
};

// Takes out all that `needs` does not depend on.
void RemoveDeadCode(Function& function, const Needs& needs);

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_DEAD_CODE_H_
