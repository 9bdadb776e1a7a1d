#ifndef PULLBACK_CLIENTS_CLI_SWEEP_RESULTS_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_RESULTS_H_

#include <cstdint>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/sweep/folder.h"
#include "clients/cli/sweep/result_line.h"

namespace pullback::cli {

// The shards of a folder as one list. It changes nothing, so it may read a sweep that is running.
class Results {
 public:
  struct Place {
    int64_t index;
    int64_t offset;
    int32_t file;
  };

  static absl::StatusOr<Results> Read(const std::string& folder);

  const std::string& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }
  // One for each design that has a result, in their order.
  const std::vector<Place>& places() const { return places_; }
  int64_t damaged() const { return damaged_; }
  // The lines that repeat a design. The first counts.
  int64_t doubled() const { return doubled_; }
  // The number of shards, if all files agree on it, or else 0.
  int64_t shards() const { return shards_; }

  absl::StatusOr<std::string> TextAt(const Place& place);
  absl::StatusOr<ResultLine> LineAt(const Place& place, bool deep);

 private:
  std::string folder_;
  Manifest manifest_;
  std::vector<std::string> paths_;
  std::map<int32_t, std::ifstream> open_;
  std::map<int32_t, int64_t> positions_;  // Of those.
  std::vector<Place> places_;
  int64_t damaged_ = 0;
  int64_t doubled_ = 0;
  int64_t shards_ = 0;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_RESULTS_H_
