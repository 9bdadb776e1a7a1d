#ifndef PULLBACK_CORE_BASE_ERRORS_H_
#define PULLBACK_CORE_BASE_ERRORS_H_

// Statuses that carry a machine-readable reason, and the field, value and rule that are at fault.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pullback {

// Part of the public contract; docs/api.md lists them.
namespace reason {
inline constexpr char kUnknownName[] = "UNKNOWN_NAME";
inline constexpr char kMissingField[] = "MISSING_FIELD";
inline constexpr char kWrongShape[] = "WRONG_SHAPE";
inline constexpr char kInvalidValue[] = "INVALID_VALUE";
inline constexpr char kBadFile[] = "BAD_FILE";
inline constexpr char kTooLarge[] = "TOO_LARGE";
inline constexpr char kMalformedRequest[] = "MALFORMED_REQUEST";
inline constexpr char kOutOfMemory[] = "OUT_OF_MEMORY";
inline constexpr char kNotFinite[] = "NOT_FINITE";
inline constexpr char kSimulationFailed[] = "SIMULATION_FAILED";
inline constexpr char kMemberFailed[] = "MEMBER_FAILED";
inline constexpr char kSessionNotFound[] = "SESSION_NOT_FOUND";
inline constexpr char kSessionRolledBack[] = "SESSION_ROLLED_BACK";
inline constexpr char kTapeNotFound[] = "TAPE_NOT_FOUND";
inline constexpr char kStaleVersion[] = "STALE_VERSION";
inline constexpr char kOutOfOrder[] = "OUT_OF_ORDER";
inline constexpr char kDeviceFailed[] = "DEVICE_FAILED";
inline constexpr char kTooMany[] = "TOO_MANY";
inline constexpr char kUnauthenticated[] = "UNAUTHENTICATED";
inline constexpr char kShuttingDown[] = "SHUTTING_DOWN";
inline constexpr char kDamagedSnapshot[] = "DAMAGED_SNAPSHOT";
inline constexpr char kNewerSnapshot[] = "NEWER_SNAPSHOT";
inline constexpr char kOtherOptimization[] = "OTHER_OPTIMIZATION";
}  // namespace reason

struct Violation {
  std::string field;
  std::string value;
  std::string rule;
};

absl::Status Error(absl::StatusCode code, const char* reason, const std::string& message,
                   const std::optional<Violation>& violation = std::nullopt);

// "FIELD is VALUE, but RULE", as INVALID_ARGUMENT, or as RESOURCE_EXHAUSTED for kTooLarge.
absl::Status Violates(const char* reason, const std::string& field, const std::string& value,
                      const std::string& rule);
absl::Status InvalidValue(const std::string& field, double value, const std::string& rule);
// "FIELD is required", and then `detail`.
absl::Status MissingField(const std::string& field, const std::string& detail = "");
// "WHAT is not finite", and then `detail`.
absl::Status NotFinite(const std::string& what, const std::string& detail = "");
// Says that `name`, in `field`, is no known `kind` (such as "input of mpm"), and which is nearest.
absl::Status UnknownName(const std::string& field, const std::string& name, const std::string& kind,
                         const std::vector<std::string>& known);

// The same status with `prefix` before its message, and optionally another reason.
absl::Status Prefixed(const absl::Status& status, const std::string& prefix, const char* reason = nullptr);

std::string ReasonOf(const absl::Status& status);
std::optional<Violation> ViolationOf(const absl::Status& status);

// The letters to add, drop or change, whatever their case.
size_t EditDistance(const std::string& a, const std::string& b);

// The shortest text that reads back as `value`.
std::string NumberText(double value);

}  // namespace pullback

#define RETURN_IF_ERROR(expression)                                                                   \
  do {                                                                                                \
    if (::absl::Status pullback_status = (expression); !pullback_status.ok()) return pullback_status; \
  } while (false)

#define PULLBACK_CONCAT_INNER(a, b) a##b
#define PULLBACK_CONCAT(a, b) PULLBACK_CONCAT_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define PULLBACK_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  PULLBACK_ASSIGN_OR_RETURN(PULLBACK_CONCAT(pullback_result_, __COUNTER__), target, expression)

#endif  // PULLBACK_CORE_BASE_ERRORS_H_
