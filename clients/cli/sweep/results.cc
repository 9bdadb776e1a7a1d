#include "clients/cli/sweep/results.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "clients/cli/formats/files.h"
#include "core/base/errors.h"

namespace pullback::cli {
namespace {

constexpr size_t kMostOpenFiles = 200;

}  // namespace

absl::StatusOr<Results> Results::Read(const std::string& folder) {
  Results results;
  results.folder_ = folder;
  ASSIGN_OR_RETURN(results.manifest_, ReadManifest(folder));
  ASSIGN_OR_RETURN(results.paths_, ResultFiles(folder));
  std::set<int64_t> shardings;
  for (int32_t file = 0; file < std::ssize(results.paths_); ++file) {
    shardings.insert(ShardOfFile(results.paths_[file]).value_or(Shard{0, 0}).count);
    RETURN_IF_ERROR(ForEachLine(results.paths_[file], [&](const std::string& text, int64_t offset) {
      const std::optional<ResultLine> line = ParseResultLine(text, false);
      if (line) RETURN_IF_ERROR(CheckStamp(line->stamp, results.manifest_, results.paths_[file]));
      if (line && line->index < results.manifest_.designs) {
        results.places_.push_back({line->index, offset, file});
      } else {
        ++results.damaged_;
      }
      return absl::OkStatus();
    }));
  }
  if (shardings.size() == 1) results.shards_ = *shardings.begin();
  std::ranges::sort(results.places_, {},
                    [](const Place& place) { return std::tuple(place.index, place.file, place.offset); });
  const auto repeats = std::ranges::unique(results.places_, {}, &Place::index);
  results.doubled_ = std::ssize(repeats);
  results.places_.erase(repeats.begin(), repeats.end());
  return results;
}

absl::StatusOr<std::string> Results::TextAt(const Place& place) {
  if (!open_.contains(place.file)) {
    if (open_.size() == kMostOpenFiles) open_.erase(std::prev(open_.end()));
    open_.try_emplace(place.file, paths_[place.file], std::ios::binary);
    positions_[place.file] = 0;
  }
  std::ifstream& file = open_.at(place.file);
  // Seeking would empty its buffer.
  if (positions_[place.file] != place.offset) file.seekg(place.offset);
  std::string text;
  if (!std::getline(file, text)) return SystemError("read", paths_[place.file]);
  positions_[place.file] = place.offset + std::ssize(text) + 1;
  return text;
}

absl::StatusOr<ResultLine> Results::LineAt(const Place& place, bool deep) {
  ASSIGN_OR_RETURN(const std::string text, TextAt(place));
  std::optional<ResultLine> line = ParseResultLine(text, deep);
  if (line && line->index == place.index) return *std::move(line);
  return absl::AbortedError(paths_[place.file] + " changed while it was being read");
}

}  // namespace pullback::cli
