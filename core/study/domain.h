#ifndef PULLBACK_CORE_STUDY_DOMAIN_H_
#define PULLBACK_CORE_STUDY_DOMAIN_H_

#include "absl/status/status.h"

namespace pullback {

// Whether a loss that has a value at one point failed at another because of where that lies: the moved scene
// breaks a rule or cannot be simulated. Other errors, such as a cancellation, must stop a study.
inline bool IsOutsideDomain(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status);
}

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_DOMAIN_H_
