#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/job.h"
#include "clients/cli/table.h"

namespace pullback::cli {
namespace {

v1::CheckGradientRequest MakeRequest(v1::EvaluateRequest from_file, const CheckGradientOptions& options) {
  v1::CheckGradientRequest request;
  request.mutable_scene()->Swap(from_file.mutable_scene());
  request.mutable_selection()->Swap(from_file.mutable_selection());
  request.mutable_cotangents()->swap(*from_file.mutable_cotangents());
  request.mutable_objective()->Swap(from_file.mutable_objective());
  request.mutable_wrt()->Swap(from_file.mutable_wrt());
  if (!options.wrt.empty()) request.mutable_wrt()->Assign(options.wrt.begin(), options.wrt.end());
  if (options.tolerance) request.set_tolerance(*options.tolerance);
  request.set_seed(options.seed);
  return request;
}

std::string FormatReport(const v1::CheckGradientResponse& report) {
  Table table = {{"INPUT", " VJP", " JVP", " FINITE DIFFERENCE", "STEP", "ERROR", "RESULT"}};
  for (const v1::GradientComparison& row : report.comparisons()) {
    table.push_back({row.input(), absl::StrFormat("% .9e", row.vjp()), absl::StrFormat("% .9e", row.jvp()),
                     absl::StrFormat("% .9e", row.finite_difference()), absl::StrFormat("%.0e", row.step()),
                     absl::StrFormat("%.1e", row.error()), row.passed() ? "ok" : "FAILED"});
  }
  return FormatTable(table);
}

}  // namespace

Outcome RunCheckGradient(const BackendOptions& backend_options, const SceneOptions& scene_options,
                         const CheckGradientOptions& options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  if (!options.wrt.empty()) job->file.locations["wrt"] = "--wrt";
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  const absl::StatusOr<v1::CheckGradientResponse> report =
      backend->client.CheckGradient(MakeRequest(std::move(job->file.request), options));
  if (!report.ok()) return Explain(report.status(), *job, backend_options);
  if (absl::Status status = Print(FormatReport(*report)); !status.ok()) return status;
  if (report->passed()) return EXIT_SUCCESS;
  std::vector<std::string> failed;
  for (const v1::GradientComparison& row : report->comparisons()) {
    if (!row.passed()) failed.push_back(row.input());
  }
  return absl::FailedPreconditionError("the gradient check failed for " + absl::StrJoin(failed, ", "));
}

}  // namespace pullback::cli
