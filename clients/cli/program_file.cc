#include "clients/cli/program_file.h"

#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "clients/cli/encoding.h"
#include "clients/cli/files.h"

namespace pullback::cli {
namespace {

// Far more than a server takes, so that it is the server that states the limit.
constexpr size_t kMaxProgramBytes = size_t{16} << 20;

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
  return client.DescribeSimulator(request);
}

}  // namespace pullback::cli
