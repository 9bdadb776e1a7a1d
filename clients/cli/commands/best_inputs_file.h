#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_BEST_INPUTS_FILE_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_BEST_INPUTS_FILE_H_

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "clients/cli/formats/saved_inputs.h"
#include "clients/cpp/client.h"

namespace pullback::cli {

// Keeps a file up to date with an optimisation's best inputs, unless it holds better ones of the same
// problem.
class BestInputsFile {
 public:
  // This run's loss with these inputs, if it has one.
  using LossOf = std::function<std::optional<double>(const SavedInputs&)>;

  // `start` holds what --inputs gave. Those that are not variables stay in the file, so that the scene and
  // this one file reproduce the loss. With `resamples`, each iteration's loss is of another draw.
  BestInputsFile(std::string path, SavedInputs start, bool resamples, LossOf loss_of);

  absl::Status Update(const client::Progress& progress);
  absl::Status Finish();

  // What the file holds of this problem. Null if nothing.
  const SavedInputs* held() const;
  std::string Summary() const;

 private:
  using Clock = std::chrono::steady_clock;

  void JudgeEarlier(const client::Progress& first);
  bool BeatsEarlier() const;
  absl::Status Save();

  const std::string path_;
  const bool resamples_;
  const LossOf loss_of_;
  SavedInputs best_;
  bool begun_ = false;
  bool was_there_ = false;
  std::optional<SavedInputs> earlier_;  // What the file held, if that is of this problem.
  bool saved_ = false;
  bool unsaved_ = false;
  Clock::time_point next_save_;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_BEST_INPUTS_FILE_H_
