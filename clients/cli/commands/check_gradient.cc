#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/job.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/terminal/table.h"
#include "clients/cli/terminal/warnings.h"

namespace pullback::cli {
namespace {

v1::CheckGradientRequest MakeRequest(v1::EvaluateRequest from_file, const CheckGradientOptions& options) {
  v1::CheckGradientRequest request;
  request.mutable_scene()->Swap(from_file.mutable_scene());
  request.mutable_selection()->Swap(from_file.mutable_selection());
  request.mutable_cotangents()->swap(*from_file.mutable_cotangents());
  request.mutable_objective()->Swap(from_file.mutable_objective());
  request.mutable_wrt()->Swap(from_file.mutable_wrt());
  if (options.tolerance) request.set_tolerance(*options.tolerance);
  request.set_seed(options.seed);
  return request;
}

const char* Verdict(const v1::GradientComparison& row) {
  if (row.passed()) return "agrees";
  return row.discontinuous() ? "discontinuity" : "wrong";
}

std::string FormatComparisons(const v1::CheckGradientResponse& check) {
  Table table = {{"INPUT", " VJP", " JVP", " FINITE DIFFERENCE", "STEP", "ERROR", "RESULT"}};
  for (const v1::GradientComparison& row : check.comparisons()) {
    const bool has_difference = row.step() > 0;
    table.push_back({row.input(), absl::StrFormat("% .9e", row.vjp()), absl::StrFormat("% .9e", row.jvp()),
                     has_difference ? absl::StrFormat("% .9e", row.finite_difference()) : " -",
                     has_difference ? absl::StrFormat("%.0e", row.step()) : "-",
                     absl::StrFormat("%.1e", row.error()), Verdict(row)});
  }
  return FormatTable(table);
}

std::string DescribeFailure(const v1::CheckGradientResponse& check) {
  std::vector<std::string> wrong;
  std::vector<std::string> discontinuous;
  for (const v1::GradientComparison& row : check.comparisons()) {
    if (!row.passed()) (row.discontinuous() ? discontinuous : wrong).push_back(row.input());
  }
  std::vector<std::string> parts;
  if (!wrong.empty()) parts.push_back("the gradient is wrong for " + absl::StrJoin(wrong, ", "));
  if (!discontinuous.empty()) {
    parts.push_back(
        "finite differences cannot judge the gradient for " + absl::StrJoin(discontinuous, ", ") +
        ", because the loss jumps, bends or ends at or next to this point; move the scene a little "
        "and check again");
  }
  return absl::StrJoin(parts, "; ");
}

}  // namespace

Outcome RunCheckGradient(const BackendOptions& backend_options, const SceneOptions& scene_options,
                         const CheckGradientOptions& options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  if (!options.wrt.empty()) {
    job->file.request.mutable_wrt()->Assign(options.wrt.begin(), options.wrt.end());
    reader::ExtractLocations(job->file.locations, "wrt");
    job->file.locations["wrt"] = "--wrt";
  }
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  if (absl::Status status = CompleteJob(*backend, backend_options, *job); !status.ok()) return status;
  const absl::StatusOr<v1::CheckGradientResponse> check =
      backend->client.CheckGradient(MakeRequest(std::move(job->file.request), options));
  if (!check.ok()) return Explain(check.status(), *job, backend_options);
  if (absl::Status status = Print(FormatComparisons(*check)); !status.ok()) return status;
  PrintWarnings(check->report());
  if (check->passed()) return EXIT_SUCCESS;
  return absl::FailedPreconditionError(DescribeFailure(*check));
}

}  // namespace pullback::cli
