#ifndef PULLBACK_SERVER_HANDLERS_FINGERPRINT_H_
#define PULLBACK_SERVER_HANDLERS_FINGERPRINT_H_

#include <string>

#include "core/study/optimize.h"

namespace pullback {

// Equal for optimisations that may go on from each other's state: those with the same objective, variables,
// method and fresh draws. Snapshots hold it, so what it was for an optimisation must never change.
std::string FingerprintOf(const Optimization& optimization);

}  // namespace pullback

#endif  // PULLBACK_SERVER_HANDLERS_FINGERPRINT_H_
