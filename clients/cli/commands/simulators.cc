#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "clients/cli/commands/backend.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/job.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/scene_schema.h"
#include "clients/cli/formats/schema_text.h"
#include "clients/cli/terminal/table.h"
#include "reader/spelling.h"

namespace pullback::cli {
namespace {

std::string FormatList(const std::vector<v1::Simulator>& simulators) {
  Table table = {{"SIMULATOR", "DEVICES", "DESCRIPTION"}};
  for (const v1::Simulator& simulator : simulators) {
    table.push_back({simulator.name(), absl::StrJoin(simulator.devices(), ", "), simulator.help()});
  }
  return FormatTable(table);
}

std::string FormatSchema(const v1::Simulator& simulator) {
  Table settings = {{"SETTING", "VALUES", "DEFAULT", "UNIT", "DESCRIPTION"}};
  for (const v1::SettingSchema& setting : simulator.settings()) {
    const std::string values = setting.choices().empty()
                                   ? absl::StrCat(setting.type(), " ", FormatRange(setting.range()))
                                   : absl::StrJoin(setting.choices(), ", ");
    settings.push_back({setting.name(), values, FormatDefault(setting), setting.unit(), setting.help()});
  }
  Table inputs = {{"INPUT", "SHAPE", "DEFAULT", "RANGE", "UNIT", "DESCRIPTION"}};
  for (const v1::TensorSchema& input : simulator.inputs()) {
    inputs.push_back({input.name(), FormatShape(input, input.optional_axes()),
                      input.required() ? "required" : input.default_value(), FormatRange(input.range()),
                      input.unit(), input.help()});
  }
  Table outputs = {{"OUTPUT", "SHAPE", "READ", "UNIT", "DESCRIPTION"}};
  for (const v1::TensorSchema& output : simulator.outputs()) {
    outputs.push_back({output.name(), FormatShape(output, 0),
                       output.frameless() ? "at the end" : "each frame", output.unit(), output.help()});
  }
  return absl::StrCat(
      simulator.name(), ": ", simulator.help(), "\nDevices: ", absl::StrJoin(simulator.devices(), ", "),
      simulator.takes_model() ? "\nTakes a `model`, which names further inputs and outputs." : "", "\n\n",
      FormatTable(settings), "\n", FormatTable(inputs), "\n", FormatTable(outputs),
      "\nAn input may leave out leading axes marked ?. All but int inputs are differentiable.\n"
      "An output that is read at the end has no frame axis.\n");
}

absl::StatusOr<std::string> Describe(const client::Client& client, const std::optional<std::string>& name,
                                     bool as_source) {
  const absl::StatusOr<std::vector<v1::Simulator>> simulators = client.ListSimulators();
  if (!simulators.ok()) return simulators.status();
  if (!name) return FormatList(*simulators);
  const reader::Names matches = reader::Matches(*name, reader::NamesOf(*simulators));
  const absl::StatusOr<v1::Simulator> simulator =
      client.DescribeSimulator(matches.size() == 1 ? *matches.begin() : *name);
  if (!simulator.ok()) return simulator.status();
  if (!as_source) return FormatSchema(*simulator);
  if (!simulator->source().empty()) return simulator->source();
  return absl::InvalidArgumentError(
      absl::StrCat("--source: ", simulator->name(), " has no program of its own"));
}

absl::StatusOr<v1::Simulator> CheckProgram(const Backend& backend, const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path, reader::kMaxDocumentBytes));
  v1::Scene scene;
  scene.set_simulator(reader::kProgramSimulator);
  ASSIGN_OR_RETURN(*scene.mutable_model(), reader::ProgramModel({path, std::move(text)}));
  return DescribeScene(backend.client, scene);
}

// Estimate checks it at its own sizes.
absl::StatusOr<v1::Simulator> CheckScene(const Backend& backend, const BackendOptions& backend_options,
                                         const SceneOptions& scene_options) {
  absl::StatusOr<Job> job = LoadJob(scene_options);
  if (!job.ok()) return job.status();
  if (absl::Status status = CompleteJob(backend, backend_options, *job); !status.ok()) return status;
  const v1::EvaluateRequest& request = job->file.request;
  const absl::Status status = backend.client.Estimate(request.scene(), request.selection()).status();
  absl::StatusOr<v1::Simulator> simulator =
      status.ok() ? DescribeScene(backend.client, request.scene()) : status;
  return simulator.ok() ? simulator : Explain(simulator.status(), *job, backend_options);
}

}  // namespace

Outcome RunSimulators(const BackendOptions& backend_options, const std::optional<std::string>& name,
                      bool as_source) {
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  const absl::StatusOr<std::string> text = Describe(backend->client, name, as_source);
  if (!text.ok()) return text.status();
  if (absl::Status status = Print(*text); !status.ok()) return status;
  return EXIT_SUCCESS;
}

Outcome RunCheck(const BackendOptions& backend_options, const SceneOptions& scene_options) {
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  absl::StatusOr<v1::Simulator> simulator = absl::EndsWithIgnoreCase(scene_options.file, ".py")
                                                ? CheckProgram(*backend, scene_options.file)
                                                : CheckScene(*backend, backend_options, scene_options);
  if (!simulator.ok()) return simulator.status();
  // The tables already have all that a program names.
  if (reader::IsProgram(simulator->name())) simulator->set_takes_model(false);
  if (absl::Status status = Print(FormatSchema(*simulator)); !status.ok()) return status;
  return EXIT_SUCCESS;
}

Outcome RunSchema(const BackendOptions& backend_options) {
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  const absl::StatusOr<std::vector<v1::Simulator>> simulators = backend->client.ListSimulators();
  if (!simulators.ok()) return simulators.status();
  if (absl::Status status = Print(FormatSceneSchema(*simulators)); !status.ok()) return status;
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
