#include "reader/spelling.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pullback::reader {

Names Matches(const std::string& name, const Names& known) {
  if (known.contains(name)) return {name};
  const std::string number = name.substr(name.find_last_not_of("0123456789") + 1);
  Names matches;
  for (std::string candidate : known) {
    if (candidate.ends_with('#') && !number.empty()) candidate.replace(candidate.size() - 1, 1, number);
    if (candidate == name) return {name};
    if (absl::EqualsIgnoreCase(candidate, name)) matches.insert(candidate);
  }
  return matches;
}

std::string DescribeAmbiguity(const std::string& name, const Names& matches) {
  return absl::StrCat("`", name, "` could be `", absl::StrJoin(matches, "` or `"),
                      "`, which differ only in letter case");
}

}  // namespace pullback::reader
