#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/job.h"
#include "clients/cli/commands/save_plan.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/json.h"
#include "clients/cli/terminal/warnings.h"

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
  if (report.has_steps())
    members.insert(members.end(), {{"steps", absl::StrCat(report.steps())}, {"dt", JsonReal(report.dt())}});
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

// Where a tensor was saved.
struct Receipt {
  std::vector<std::string> paths;  // As JSON.
  std::optional<std::pair<double, double>> range;
};
// By group and key.
using Receipts = std::map<std::pair<std::string, std::string>, Receipt>;

// Goes on after a failure. A tensor with no receipt is printed, so it is not lost.
absl::Status SaveAll(const SavePlan& plan, const client::EvaluateResult& result, Receipts& receipts) {
  absl::Status status;
  std::vector<std::pair<std::string, std::string>> failed;
  for (const PlannedSave& save : plan.saves) {
    const client::Arrays& group = save.group == "outputs"     ? result.outputs
                                  : save.group == "gradients" ? result.gradients
                                                              : plan.inputs;
    std::map<std::string, const client::Array*> point_data;
    for (const std::string& key : save.point_data) point_data[key] = &group.at(key);
    const absl::StatusOr<Saved> saved = Save(save.destination, group.at(save.key), save.layout, point_data);
    status.Update(saved.status());
    if (!saved.ok()) {
      failed.emplace_back(save.group, save.key);
      continue;
    }
    Receipt& receipt = receipts[{save.group, save.key}];
    receipt.paths.push_back(JsonString(saved->path));
    if (saved->range) receipt.range = saved->range;
    for (const std::string& key : save.point_data)
      receipts[{save.group, key}].paths.push_back(JsonString(saved->path));
  }
  for (const auto& tensor : failed) receipts.erase(tensor);
  return status;
}

std::string FormatReceipt(const client::Array& array, const Receipt& receipt) {
  std::string json = absl::StrCat("{\"shape\": [", absl::StrJoin(array.shape, ", "), "], \"paths\": [",
                                  absl::StrJoin(receipt.paths, ", "), "]");
  if (receipt.range)
    json += ", \"range\": " + JsonArray({{2}, {receipt.range->first, receipt.range->second}});
  return json + "}";
}

std::string FormatGroup(const std::string& group, const client::Arrays& arrays, const Receipts& receipts) {
  JsonMembers members;
  for (const auto& [key, array] : arrays) {
    const auto receipt = receipts.find({group, key});
    members.emplace_back(
        key, receipt == receipts.end() ? JsonArray(array) : FormatReceipt(array, receipt->second));
  }
  return JsonObject(members, 1);
}

std::string FormatResult(const client::EvaluateResult& result, const client::Arrays& inputs,
                         const Receipts& receipts) {
  JsonMembers members;
  members.emplace_back("outputs", FormatGroup("outputs", result.outputs, receipts));
  members.emplace_back("gradients", FormatGroup("gradients", result.gradients, receipts));
  if (!inputs.empty()) members.emplace_back("inputs", FormatGroup("inputs", inputs, receipts));
  if (result.loss) members.emplace_back("loss", JsonReal(*result.loss));
  if (result.adjoint_norms) members.emplace_back("adjoint_norms", JsonArray(*result.adjoint_norms));
  if (!result.member_statuses.empty()) {
    members.emplace_back("member_statuses", FormatStatuses(result.member_statuses));
  }
  if (result.report.ByteSizeLong() > 0) members.emplace_back("report", FormatReport(result.report));
  return JsonObject(members) + "\n";
}

void ReportFailedMembers(const client::MemberStatuses& statuses, const Job& job) {
  constexpr int kMostListed = 10;
  int failed = 0;
  for (size_t member = 0; member < statuses.size(); ++member) {
    if (statuses[member].code() == 0 || ++failed > kMostListed) continue;
    PrintToStderr(
        absl::StrCat("pullback: member ", member, " failed: ", LocatedMessage(statuses[member], job), "\n"));
  }
  if (failed > kMostListed) {
    PrintToStderr(absl::StrCat("pullback: ", failed, " members failed in all; see member_statuses\n"));
  }
}

}  // namespace

Outcome RunEval(const BackendOptions& backend_options, const SceneOptions& scene_options,
                SaveOptions save_options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  if (absl::Status status = CompleteJob(*backend, backend_options, *job); !status.ok()) return status;
  save_options.sources = job->Sources();
  if (scene_options.inputs) save_options.sources.push_back(*scene_options.inputs);
  const absl::StatusOr<SavePlan> plan = PlanSaves(save_options, backend->client, job->file.request);
  if (!plan.ok()) return Explain(plan.status(), *job, backend_options);
  const absl::StatusOr<client::EvaluateResult> result =
      backend->client.Evaluate(std::move(job->file.request));
  if (!result.ok()) return Explain(result.status(), *job, backend_options);
  Receipts receipts;
  absl::Status save_status = SaveAll(*plan, *result, receipts);
  if (absl::Status status = Print(FormatResult(*result, plan->inputs, receipts)); !status.ok()) return status;
  ReportFailedMembers(result->member_statuses, *job);
  PrintWarnings(result->report);
  if (!save_status.ok()) return save_status;
  const client::MemberStatuses& statuses = result->member_statuses;
  return statuses.empty() || std::ranges::count(statuses, 0, &v1::Status::code) > 0 ? EXIT_SUCCESS
                                                                                    : EXIT_FAILURE;
}

}  // namespace pullback::cli
