#ifndef PULLBACK_CORE_IR_VERIFIER_H_
#define PULLBACK_CORE_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "core/ir/ir.h"

namespace pullback::ir {

// An internal error unless values are defined before they are used, and types and counts agree. It keeps a
// mistake of a pass from reaching LLVM, which would end the process.
absl::Status Verify(const Function& function);

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_VERIFIER_H_
