#include "clients/cli/commands/best_inputs_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/files.h"

namespace pullback::cli {
namespace {

// A save waits for the disk, which can take longer than a small scene's iteration.
constexpr std::chrono::milliseconds kSaveInterval{250};
// Large variables are saved less often, so that saving takes a small share of the time.
constexpr int kWorkPerSave = 20;
// Contacts magnify another machine's rounding about this far.
constexpr double kSameLoss = 0.1;

}  // namespace

BestInputsFile::BestInputsFile(std::string path, SavedInputs start, bool resamples, LossOf loss_of)
    : path_(std::move(path)), resamples_(resamples), loss_of_(std::move(loss_of)), best_(std::move(start)) {}

// The file is of this problem if its inputs give its loss again.
void BestInputsFile::JudgeEarlier(const client::Progress& first) {
  std::error_code unknown;
  was_there_ = std::filesystem::exists(path_, unknown);
  absl::StatusOr<SavedInputs> earlier = ReadSavedInputs(path_);
  const std::optional<double> loss = earlier.ok() ? loss_of_(*earlier) : std::nullopt;
  if (!loss) return;
  if (resamples_) earlier->loss = *loss;
  if (std::abs(*loss - earlier->loss) <= kSameLoss * std::abs(*loss) + 1e-9 * std::abs(first.loss))
    earlier_ = *std::move(earlier);
}

bool BestInputsFile::BeatsEarlier() const {
  // The starting point is no result.
  if (was_there_ && best_.iteration == 0) return false;
  return saved_ || !earlier_ ||
         (resamples_ ? best_.iteration >= earlier_->iteration : best_.loss <= earlier_->loss);
}

absl::Status BestInputsFile::Update(const client::Progress& progress) {
  const bool is_first = !std::exchange(begun_, true);
  if (is_first) JudgeEarlier(progress);
  // A run that starts again after a lost server repeats what it has found.
  if (is_first || progress.best_iteration > best_.iteration) {
    best_.iteration = progress.best_iteration;
    best_.loss = progress.best_loss;
    for (const auto& [name, array] : progress.best_inputs) best_.inputs[name] = array;
    for (const auto& [name, array] : progress.best_batch) best_.batch[name] = array;
    unsaved_ = BeatsEarlier();
  }
  return Clock::now() >= next_save_ ? Save() : absl::OkStatus();
}

absl::Status BestInputsFile::Finish() {
  if (resamples_ && earlier_ && !saved_ && !unsaved_ && best_.iteration > 0)
    unsaved_ = loss_of_(best_).value_or(HUGE_VAL) <= earlier_->loss;
  return Save();
}

absl::Status BestInputsFile::Save() {
  if (!std::exchange(unsaved_, false)) return absl::OkStatus();
  const Clock::time_point start = Clock::now();
  absl::Status status = ReplaceFile(path_, FormatSavedInputs(best_));
  saved_ = saved_ || status.ok();
  const Clock::time_point end = Clock::now();
  next_save_ = end + std::max<Clock::duration>(kSaveInterval, kWorkPerSave * (end - start));
  return status;
}

const SavedInputs* BestInputsFile::held() const { return saved_ ? &best_ : earlier_ ? &*earlier_ : nullptr; }

std::string BestInputsFile::Summary() const {
  if (saved_)
    return absl::StrCat("saved the inputs of iteration ", best_.iteration, " (loss ", best_.loss, ") in ",
                        path_);
  if (best_.iteration == 0 || !earlier_) return "nothing beat the start, so " + path_ + " is as it was";
  return absl::StrCat("nothing beat an earlier run's loss of ", earlier_->loss, ", so ", path_,
                      " is as it was");
}

}  // namespace pullback::cli
