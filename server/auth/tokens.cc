#include "server/auth/tokens.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"
#include "server/common/digest.h"
#include "server/common/files.h"

namespace pullback {
namespace {

constexpr size_t kShortestToken = 16;

}  // namespace

absl::StatusOr<Tokens::Table> Tokens::Parse(const std::string& path, std::string_view text) {
  if (text.find('\0') != text.npos)
    return absl::InvalidArgumentError(path + ": must be text in UTF-8, not UTF-16");
  Table users;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix({text.data(), text.size()}, "\xEF\xBB\xBF"), '\n')) {
    const auto fault = [&, place = ++number](const std::string& rule) {
      return absl::InvalidArgumentError(absl::StrCat(path, ":", place, ": ", rule));
    };
    std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](const std::string& word) { return word[0] == '#'; }),
                words.end());
    if (words.empty()) continue;
    if (words.size() != 2) return fault("a line must be a user's name, a space and a token");
    const std::string& token = words[1];
    if (token.size() < kShortestToken || !std::ranges::all_of(token, absl::ascii_isgraph)) {
      return fault(absl::StrCat("a token must be at least ", kShortestToken,
                                " printable ASCII characters; `openssl rand -hex 32` makes one"));
    }
    if (users.emplace(Digest::Of(token), words[0]).first->second != words[0])
      return fault("this token is another user's already");
  }
  return users;
}

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Read(const std::string& path) {
  auto tokens = std::make_unique<Tokens>();
  tokens->path_ = path;
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path));
  ASSIGN_OR_RETURN(tokens->users_, Parse(path, text));
  if (tokens->users_.empty())
    return absl::InvalidArgumentError(path + ": has no line with a user and a token");
  tokens->seen_ = tokens->handled_ = text;
  return tokens;
}

std::optional<std::string> Tokens::UserOf(std::string_view token) const {
  const std::string digest = Digest::Of(token);
  const std::lock_guard lock(mutex_);
  const auto found = users_.find(digest);
  return found == users_.end() ? std::nullopt : std::optional(found->second);
}

void Tokens::Refresh(Log& log) {
  const absl::StatusOr<std::string> text = ReadWholeFile(path_);
  if (std::exchange(seen_, text) != text || std::exchange(handled_, text) == text) return;
  const absl::StatusOr<Table> users = text.ok() ? Parse(path_, *text) : text.status();
  if (!users.ok()) {
    log.Write(LogLevel::kError, "tokens_unchanged", {{"message", std::string(users.status().message())}});
    return;
  }
  {
    const std::lock_guard lock(mutex_);
    users_ = *users;
  }
  log.Write(users->empty() ? LogLevel::kWarning : LogLevel::kInfo, "tokens_reloaded",
            {{"tokens", static_cast<double>(users->size())}});
}

}  // namespace pullback
