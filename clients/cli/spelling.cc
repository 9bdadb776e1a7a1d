#include "clients/cli/spelling.h"

#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace pullback::cli {
namespace {

namespace fs = std::filesystem;

Names EntriesOf(const fs::path& folder) {
  Names names;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / ".", unreadable)) {
    names.insert(entry.path().filename());
  }
  return names;
}

}  // namespace

Names Matches(const std::string& name, const Names& known) {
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

absl::StatusOr<std::string> FindFile(const fs::path& folder, const std::string& name) {
  std::string given = folder / name;
  std::error_code unreadable;
  if (fs::exists(given, unreadable)) return given;
  const fs::path wanted = absl::StrReplaceAll(name, {{"\\", "/"}});
  fs::path found = folder / wanted.root_path();
  for (const fs::path& part : wanted.relative_path()) {
    const Names matches =
        fs::exists(found / part, unreadable) ? Names{part} : Matches(part, EntriesOf(found));
    if (matches.empty()) return given;
    if (matches.size() > 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot read ", given, ": ", DescribeAmbiguity(part, matches)));
    }
    found /= *matches.begin();
  }
  return found.string();
}

}  // namespace pullback::cli
