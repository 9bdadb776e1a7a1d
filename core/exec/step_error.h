#ifndef PULLBACK_CORE_EXEC_STEP_ERROR_H_
#define PULLBACK_CORE_EXEC_STEP_ERROR_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {

// "step STEP: TEXT", as FAILED_PRECONDITION: how every simulator and the engine say that a run went wrong.
inline absl::Status StepError(const char* reason, int64_t step, const std::string& text) {
  return Error(absl::StatusCode::kFailedPrecondition, reason, absl::StrCat("step ", step, ": ", text));
}

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_STEP_ERROR_H_
