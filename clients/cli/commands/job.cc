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
  const auto found = reader::Locate(job.file, details.reason(), {violation.field(), violation.value()});
  return absl::StrCat(found ? found->place : job.path, ": ", details.message(), found ? found->advice : "");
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
