// The C++ client's part in test_scene_files_everywhere.py, which says what it does.

#include <iostream>
#include <numeric>
#include <span>
#include <string>

#include "clients/cli/formats/json.h"
#include "clients/cli/formats/scene_file.h"
#include "clients/cpp/client.h"
#include "reader/scene_names.h"

namespace pullback::cli {
namespace {

absl::StatusOr<std::string> Evaluate(const client::Client& client, const std::string& path) {
  ASSIGN_OR_RETURN(SceneFile file, ReadSceneFile(path));
  ASSIGN_OR_RETURN(const std::vector<v1::Simulator> simulators, client.ListSimulators());
  RETURN_IF_ERROR(reader::RespellNames(simulators, file));
  ASSIGN_OR_RETURN(const client::EvaluateResult result, client.Evaluate(file.request));
  std::string json = "{\"loss\": " + JsonReal(result.loss.value_or(0));
  for (const auto& [name, output] : result.outputs) {
    if (!output.values.empty())
      json += ", " + JsonString(name) + ": " +
              JsonReal(std::accumulate(output.values.begin(), output.values.end(), 0.0));
  }
  return json + "}";
}

}  // namespace
}  // namespace pullback::cli

int main(int argc, char** argv) {
  const auto client = pullback::client::Client::Connect(argv[1]).value();
  for (const char* path : std::span(argv, argc).subspan(2)) {
    const absl::StatusOr<std::string> answer = pullback::cli::Evaluate(client, path);
    std::cout << answer.value_or(pullback::cli::JsonString(std::string(answer.status().message()))) << '\n';
  }
}
