#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/job.h"
#include "clients/cli/json.h"

namespace pullback::cli {
namespace {

std::string FormatStatuses(const client::MemberStatuses& statuses) {
  std::string json;
  for (const v1::Status& status : statuses) {
    const std::string code = absl::StatusCodeToString(static_cast<absl::StatusCode>(status.code()));
    absl::StrAppend(&json, json.empty() ? "[" : ",", "\n    {\"code\": ", JsonString(code));
    if (status.code() != 0) {
      absl::StrAppend(&json, ", \"reason\": ", JsonString(status.reason()),
                      ", \"message\": ", JsonString(status.message()));
    }
    json += "}";
  }
  return json + "\n  ]";
}

std::string FormatResult(const client::EvaluateResult& result) {
  JsonMembers members;
  members.emplace_back("outputs", JsonObject(result.outputs, 1));
  members.emplace_back("gradients", JsonObject(result.gradients, 1));
  if (result.loss) members.emplace_back("loss", JsonReal(*result.loss));
  if (!result.member_statuses.empty()) {
    members.emplace_back("member_statuses", FormatStatuses(result.member_statuses));
  }
  return JsonObject(members) + "\n";
}

void ReportFailedMembers(const client::MemberStatuses& statuses) {
  constexpr int kMostListed = 10;
  int failed = 0;
  for (size_t member = 0; member < statuses.size(); ++member) {
    if (statuses[member].code() == 0 || ++failed > kMostListed) continue;
    PrintToStderr(absl::StrCat("pullback: member ", member, " failed: ", statuses[member].message(), "\n"));
  }
  if (failed > kMostListed) {
    PrintToStderr(absl::StrCat("pullback: ", failed, " members failed in all; see member_statuses\n"));
  }
}

}  // namespace

Outcome RunEval(const BackendOptions& backend_options, const SceneOptions& scene_options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  const absl::StatusOr<client::EvaluateResult> result =
      backend->client.Evaluate(std::move(job->file.request));
  if (!result.ok()) return Explain(result.status(), *job, backend_options);
  if (absl::Status status = Print(FormatResult(*result)); !status.ok()) return status;
  ReportFailedMembers(result->member_statuses);
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
