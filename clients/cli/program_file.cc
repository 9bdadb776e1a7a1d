#include "clients/cli/program_file.h"

#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "clients/cli/encoding.h"
#include "clients/cli/files.h"

namespace pullback::cli {
namespace {

// Far more than a server takes, so that it is the server that states the limit.
constexpr size_t kMaxProgramBytes = size_t{16} << 20;

using Sorted = std::map<std::string, v1::TensorLayout>;

// Leaves out the axes of members and frames.
void AddLayouts(const v1::EstimateResponse& layouts, const v1::Scene& scene, v1::Simulator& simulator) {
  const auto describe = [](const auto& entry, int first_axis, v1::TensorSchema& tensor) {
    tensor.set_name(entry.first);
    for (int i = first_axis; i < entry.second.shape_size(); ++i)
      tensor.add_axes(std::to_string(entry.second.shape(i)));
  };
  for (const auto& input : Sorted(layouts.inputs().begin(), layouts.inputs().end()))
    describe(input, 0, *simulator.add_inputs());
  for (const auto& output : Sorted(layouts.outputs().begin(), layouts.outputs().end()))
    describe(output, scene.batch().empty() ? 1 : 2, *simulator.add_outputs());
}

}  // namespace

bool IsProgram(const std::string& simulator) { return absl::EqualsIgnoreCase(simulator, kProgramSimulator); }

absl::StatusOr<google::protobuf::Struct> ReadProgramFile(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path, kMaxProgramBytes);
  if (!text.ok()) return text.status();
  if (!IsUtf8(*text)) return absl::InvalidArgumentError("cannot read " + path + ": it is not text in UTF-8");
  google::protobuf::Struct model;
  (*model.mutable_fields())["source"].set_string_value(*std::move(text));
  if (const std::string name = std::filesystem::path(path).filename(); IsUtf8(name))
    (*model.mutable_fields())["name"].set_string_value(name);
  return model;
}

absl::StatusOr<v1::Simulator> DescribeScene(const client::Client& client, const v1::Scene& scene) {
  v1::DescribeSimulatorRequest request;
  request.set_name(scene.simulator());
  if (IsProgram(scene.simulator())) *request.mutable_model() = scene.model();
  absl::StatusOr<v1::Simulator> simulator = client.DescribeSimulator(std::move(request));
  const std::optional<v1::Status> fault = client::ErrorDetails(simulator.status());
  if (!fault || fault->reason() != "WRONG_SHAPE") return simulator;
  // The server tried small sizes, but a program may need its scene's own.
  const absl::StatusOr<v1::EstimateResponse> layouts = client.Estimate(scene);
  if (layouts.ok()) simulator = client.DescribeSimulator(scene.simulator());
  if (simulator.ok()) AddLayouts(*layouts, scene, *simulator);
  return simulator;
}

}  // namespace pullback::cli
