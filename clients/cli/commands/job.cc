#include "clients/cli/commands/job.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "reader/scene_names.h"

namespace pullback::cli {

std::vector<std::string> Job::Sources() const {
  std::vector<std::string> sources = {path, file.sweep.table};
  for (const auto& entry : file.files) sources.push_back(entry.second);
  return sources;
}

std::string LocatedMessage(const v1::Status& details, const Job& job) {
  const v1::Violation& violation = details.violation();
  if (violation.field().empty()) return details.message();
  // An unknown key is the value of the map that holds it.
  const auto place = reader::FindEnclosing(
      job.file.locations,
      details.reason() == "UNKNOWN_NAME" ? violation.field() + "." + violation.value() : violation.field());
  if (place == job.file.locations.end()) return absl::StrCat(job.path, ": ", details.message());
  const bool misshapen_picture =
      details.reason() == "WRONG_SHAPE" && job.file.pictures.contains(place->first);
  return absl::StrCat(place->second, ": ", details.message(),
                      misshapen_picture ? reader::kPictureAdvice : "");
}

absl::Status Explain(const absl::Status& status, const Job& job, const BackendOptions& options) {
  const std::optional<v1::Status> details = client::ErrorDetails(status);
  if (!details && options.server && (absl::IsUnavailable(status) || absl::IsCancelled(status))) {
    return {status.code(), absl::StrCat("lost the server at ", *options.server, ": ", status.message())};
  }
  if (!details) return status;
  return {status.code(), LocatedMessage(*details, job)};
}

absl::StatusOr<Job> LoadJob(const SceneOptions& options) {
  absl::StatusOr<SceneFile> file = ReadSceneFile(options.file);
  if (!file.ok()) return file.status();
  Job job{options.file, *std::move(file)};
  if (options.inputs) {
    absl::StatusOr<SavedInputs> saved = ReadSavedInputs(*options.inputs);
    if (!saved.ok()) return saved.status();
    job.saved = *std::move(saved);
  }
  return job;
}

absl::Status CompleteJob(const Backend& backend, const BackendOptions& options, Job& job) {
  const absl::StatusOr<std::vector<v1::Simulator>> simulators = backend.client.ListSimulators();
  if (!simulators.ok()) return Explain(simulators.status(), job, options);
  if (absl::Status status = reader::RespellNames(*simulators, job.file); !status.ok()) return status;
  ApplySavedInputs(job.saved, job.file);
  return absl::OkStatus();
}

}  // namespace pullback::cli
