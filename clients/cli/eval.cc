#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/job.h"
#include "clients/cli/json.h"
#include "clients/cli/warnings.h"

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

std::string FormatReport(const v1::Report& report) {
  JsonMembers members;
  if (report.has_events()) members.emplace_back("events", absl::StrCat(report.events()));
  if (report.has_smallest_approach_speed()) {
    members.emplace_back("smallest_approach_speed", JsonReal(report.smallest_approach_speed()));
  }
  std::string warnings;
  for (const v1::Warning& warning : report.warnings()) {
    absl::StrAppend(&warnings, warnings.empty() ? "[" : ",",
                    "\n      {\"reason\": ", JsonString(warning.reason()),
                    ", \"message\": ", JsonString(warning.message()), ", \"member\": ", warning.member(),
                    ", \"count\": ", warning.count(), "}");
  }
  members.emplace_back("warnings", warnings.empty() ? "[]" : warnings + "\n    ]");
  return JsonObject(members, 1);
}

std::string FormatResult(const client::EvaluateResult& result) {
  JsonMembers members;
  members.emplace_back("outputs", JsonObject(result.outputs, 1));
  members.emplace_back("gradients", JsonObject(result.gradients, 1));
  if (result.loss) members.emplace_back("loss", JsonReal(*result.loss));
  if (result.adjoint_norms) members.emplace_back("adjoint_norms", JsonArray(*result.adjoint_norms));
  if (!result.member_statuses.empty()) {
    members.emplace_back("member_statuses", FormatStatuses(result.member_statuses));
  }
  if (result.report.ByteSizeLong() > 0) members.emplace_back("report", FormatReport(result.report));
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
  PrintWarnings(result->report);
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
