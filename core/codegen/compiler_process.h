#ifndef PULLBACK_CORE_CODEGEN_COMPILER_PROCESS_H_
#define PULLBACK_CORE_CODEGEN_COMPILER_PROCESS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback::codegen {

// What `command` prints for `input`. As a process of low priority, a compiler that is slow or crashes costs
// no other caller anything. It is ended after `seconds`, or when `yield` fails.
absl::StatusOr<std::string> RunCompiler(const std::vector<std::string>& command, const std::string& input,
                                        int seconds, const std::function<absl::Status()>& yield);

}  // namespace pullback::codegen

#endif  // PULLBACK_CORE_CODEGEN_COMPILER_PROCESS_H_
