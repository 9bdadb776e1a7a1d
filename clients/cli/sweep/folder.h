#ifndef PULLBACK_CLIENTS_CLI_SWEEP_FOLDER_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_FOLDER_H_

// The folder that holds a sweep's results; docs/sweeps.md gives the format.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/formats/saved_inputs.h"

namespace pullback::cli {

struct Shard {
  int64_t index = 0;
  int64_t count = 1;

  bool Owns(int64_t design) const { return design % count == index; }
  std::string Name() const;
};

// As "2/4".
std::optional<Shard> ParseShard(std::string_view text);
// The shard whose file of results this is, if its name says.
std::optional<Shard> ShardOfFile(const std::string& path);

// Counts the changes to what a scene means by default.
inline constexpr int64_t kDefaults = 2;

// What sweep.json says.
struct Manifest {
  std::string fingerprint;
  std::string simulator;
  int64_t designs = 0;
  bool has_inputs = true;        // Whether kGivenInputs is the sweep's own, if it is there.
  int64_t defaults = kDefaults;  // 1 for a folder that the first release began.
  std::string table;             // The name of the designs' file, if any.

  // What each line has of the fingerprint, since its file may be copied to another folder.
  std::string Stamp() const { return fingerprint.substr(0, 12); }
};

// Beside it: the saved inputs that the sweep was given, if any.
inline constexpr char kGivenInputs[] = "/inputs.json";
// And if it does not optimise: the inputs that its columns name, before a design's values go in.
inline constexpr char kVariedInputs[] = "/sweep.inputs.json";

absl::StatusOr<Manifest> ReadManifest(const std::string& folder);
// Makes the folder and its manifest if need be, and fails if it holds another sweep.
// `scene` is the path of the sweep's file, and `inputs` are those of --inputs.
absl::Status ClaimFolder(const std::string& folder, const Manifest& manifest, const std::string& scene,
                         const SavedInputs& inputs);
// Fails unless a line of the file at `path` that has this stamp is of the manifest's sweep.
absl::Status CheckStamp(const std::string& stamp, const Manifest& manifest, const std::string& path);

// The paths of the files of results, in order.
absl::StatusOr<std::vector<std::string>> ResultFiles(const std::string& folder);
// Gives each line without its end, and where it starts.
absl::Status ForEachLine(const std::string& path,
                         const std::function<absl::Status(const std::string&, int64_t)>& take);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_FOLDER_H_
