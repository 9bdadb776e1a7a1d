#include "core/base/errors.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pullback {
namespace {

constexpr char kReasonKey[] = "pullback/reason";
constexpr char kFieldKey[] = "pullback/field";
constexpr char kValueKey[] = "pullback/value";
constexpr char kRuleKey[] = "pullback/rule";

// A status travels in a trailer of a few kilobytes, so what the caller wrote is quoted only in part.
std::string Shortened(const std::string& text, size_t most) {
  if (text.size() <= most) return text;
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xC0U) == 0x80U)
    --most;  // Whole UTF-8 characters.
  return text.substr(0, most) + "...";
}

std::string Payload(const absl::Status& status, const char* key) {
  return std::string(status.GetPayload(key).value_or(absl::Cord()));
}

size_t Unlikeness(const std::string& a, const std::string& b) {
  // A name that holds the other, as lame_mu holds mu, is nearer than its length says.
  const bool nested = std::min(a.size(), b.size()) > 1 && (a.find(b) != a.npos || b.find(a) != b.npos);
  return std::min<size_t>(EditDistance(a, b), nested ? 1 : SIZE_MAX);
}

}  // namespace

absl::Status Error(absl::StatusCode code, const char* reason, const std::string& message,
                   const std::optional<Violation>& violation) {
  absl::Status status(code, Shortened(message, 800));
  status.SetPayload(kReasonKey, absl::Cord(reason));
  if (violation) {
    // From a view: Clang and GCC give Cord's constructor from a string different symbols.
    const auto put = [&](const char* key, absl::string_view text) {
      status.SetPayload(key, absl::Cord(text));
    };
    put(kFieldKey, Shortened(violation->field, 100));
    put(kValueKey, Shortened(violation->value, 100));
    put(kRuleKey, Shortened(violation->rule, 400));
  }
  return status;
}

absl::Status Violates(const char* reason, const std::string& field, const std::string& value,
                      const std::string& rule) {
  const bool too_large = std::strcmp(reason, reason::kTooLarge) == 0;
  return Error(too_large ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInvalidArgument, reason,
               absl::StrCat(Shortened(field, 100), " is ", Shortened(value, 100), ", but ", rule),
               Violation{field, value, rule});
}

absl::Status InvalidValue(const std::string& field, double value, const std::string& rule) {
  return Violates(reason::kInvalidValue, field, NumberText(value), rule);
}

absl::Status NotFinite(const std::string& what, const std::string& detail) {
  return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite, what + " is not finite" + detail);
}

absl::Status MissingField(const std::string& field, const std::string& detail) {
  return Error(absl::StatusCode::kInvalidArgument, reason::kMissingField, field + " is required" + detail,
               Violation{field, "", "is required"});
}

absl::Status UnknownName(const std::string& field, const std::string& name, const std::string& kind,
                         const std::vector<std::string>& known) {
  const std::string shown = Shortened(name, 60);
  std::string message = absl::StrCat(field, ": \"", shown, "\" is no ", kind);
  const auto distance = [&](const std::string& other) { return Unlikeness(shown, Shortened(other, 60)); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  // A name that differs from the nearest one in most letters is no misspelling of it.
  if (nearest != known.end() && 2 * distance(*nearest) <= std::max(shown.size(), nearest->size())) {
    absl::StrAppend(&message, "; the nearest is \"", *nearest, "\"");
  } else if (!known.empty()) {
    absl::StrAppend(&message, "; there are ", absl::StrJoin(known, ", "));
  }
  return Error(absl::StatusCode::kInvalidArgument, reason::kUnknownName, message,
               Violation{field, name, "must be one of " + absl::StrJoin(known, ", ")});
}

absl::Status Prefixed(const absl::Status& status, const std::string& prefix, const char* reason) {
  if (status.ok()) return status;
  return Error(status.code(), reason != nullptr ? reason : ReasonOf(status).c_str(),
               absl::StrCat(prefix, status.message()), ViolationOf(status));
}

std::string ReasonOf(const absl::Status& status) { return Payload(status, kReasonKey); }

std::optional<Violation> ViolationOf(const absl::Status& status) {
  if (!status.GetPayload(kFieldKey)) return std::nullopt;
  return Violation{Payload(status, kFieldKey), Payload(status, kValueKey), Payload(status, kRuleKey)};
}

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(b[j]);
      diagonal =
          std::exchange(row[j + 1], std::min({diagonal + (differs ? 1 : 0), row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

std::string NumberText(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e15;
  std::array<char, 32> text{};
  const auto format = whole ? std::chars_format::fixed : std::chars_format::general;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format).ptr};
}

}  // namespace pullback
