#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_JOB_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_JOB_H_

// Loads the scene of a subcommand, and says where in its files a server's complaint applies.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/commands/backend.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/formats/saved_inputs.h"
#include "clients/cli/formats/scene_file.h"

namespace pullback::cli {

// A scene file, and any saved inputs to read over it.
struct Job {
  std::string path;
  SceneFile file;
  SavedInputs saved;

  // The scene's file, and those that it names.
  std::vector<std::string> Sources() const;
};

absl::StatusOr<Job> LoadJob(const SceneOptions& options);

// Spells the scene's names as the server does, and then reads the saved inputs over its own.
absl::Status CompleteJob(const Backend& backend, const BackendOptions& options, Job& job);

// Puts the file and line of the field at fault, if there is one, before the message of `details`.
std::string LocatedMessage(const v1::Status& details, const Job& job);

// Adds to a failed call's message what the server cannot know: where a field was written, or which server
// was lost.
absl::Status Explain(const absl::Status& status, const Job& job, const BackendOptions& options);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_JOB_H_
