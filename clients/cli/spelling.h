#ifndef PULLBACK_CLIENTS_CLI_SPELLING_H_
#define PULLBACK_CLIENTS_CLI_SPELLING_H_

// Finds what a name in another letter case stands for.

#include <filesystem>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace pullback::cli {

// In a numbered family such as `policy_w#`, # stands for any number.
using Names = std::set<std::string>;

template <class Messages>
Names NamesOf(const Messages& messages) {
  Names names;
  for (const auto& message : messages) names.insert(message.name());
  return names;
}

// `name` alone if it is known, or else the known names that differ from it only in letter case.
Names Matches(const std::string& name, const Names& known);

// The fault of a name that has several matches.
std::string DescribeAmbiguity(const std::string& name, const Names& matches);

// The path of `name` from `folder`. If there is no such file, it looks as Windows would: in any letter case,
// and with \ for /. If that finds none either, the path is as it was given.
absl::StatusOr<std::string> FindFile(const std::filesystem::path& folder, const std::string& name);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SPELLING_H_
