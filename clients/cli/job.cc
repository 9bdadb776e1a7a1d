#include "clients/cli/job.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback::cli {
namespace {

constexpr char kPictureAdvice[] =
    "; beside a picture's `file`, `color: grey` gives [H, W], `color: rgb` gives [H, W, 3], and "
    "`size: [H, W]` resamples it";

}  // namespace

absl::StatusOr<Backend> OpenBackend(const BackendOptions& options) {
  if (options.server) {
    absl::StatusOr<client::Client> client = client::Client::Connect(*options.server);
    if (!client.ok()) return client.status();
    return Backend{nullptr, *std::move(client)};
  }
  absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options.in_process);
  if (!server.ok()) return server.status();
  client::Client client((*server)->InProcessChannel());
  return Backend{*std::move(server), std::move(client)};
}

absl::Status Explain(const absl::Status& status, const Job& job, const BackendOptions& options) {
  const std::optional<v1::Status> details = client::ErrorDetails(status);
  if (!details && options.server && (absl::IsUnavailable(status) || absl::IsCancelled(status))) {
    return {status.code(), absl::StrCat("lost the server at ", *options.server, ": ", status.message())};
  }
  if (!details || details->violation().field().empty()) return status;
  // An unknown key is the value of the map that holds it.
  std::string field = details->violation().field();
  const std::string entry = field + "." + details->violation().value();
  if (details->reason() == "UNKNOWN_NAME" && job.file.locations.contains(entry)) field = entry;
  // The nearest enclosing field stands in for one that has no line, such as `inputs.mass[3]`.
  while (!field.empty() && !job.file.locations.contains(field)) {
    const size_t last_part = field.find_last_of(".[");
    field.resize(last_part == std::string::npos ? 0 : last_part);
  }
  const bool misshapen_picture = details->reason() == "WRONG_SHAPE" && job.file.pictures.contains(field);
  return {status.code(), absl::StrCat(field.empty() ? job.path : job.file.locations.at(field), ": ",
                                      status.message(), misshapen_picture ? kPictureAdvice : "")};
}

absl::StatusOr<Job> LoadJob(const SceneOptions& options) {
  absl::StatusOr<SceneFile> file = ReadSceneFile(options.file);
  if (!file.ok()) return file.status();
  Job job{options.file, *std::move(file)};
  if (options.inputs) {
    absl::StatusOr<SavedInputs> saved = ReadSavedInputs(*options.inputs);
    if (!saved.ok()) return saved.status();
    job.saved = *std::move(saved);
    ApplySavedInputs(job.saved, job.file);
  }
  return job;
}

}  // namespace pullback::cli
