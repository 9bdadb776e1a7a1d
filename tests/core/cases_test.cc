// The reference cases, whose answers come from separate float64 implementations, through a server on each
// device. PULLBACK_CASES names their folder if it is not the one that the tests were built beside.

#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <filesystem>

#include "clients/cli/formats/scene_file.h"
#include "clients/cpp/client.h"
#include "server/server.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

std::filesystem::path CasesFolder() {
  const char* const folder = std::getenv("PULLBACK_CASES");
  return folder != nullptr ? folder : PULLBACK_SOURCE_DIR "/tests/cases";
}

std::vector<std::string> CaseNames() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(CasesFolder()))
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

void Flatten(const YAML::Node& node, size_t axis, Shape& shape, std::vector<double>& values) {
  if (node.IsScalar()) values.push_back(node.as<double>());
  if (!node.IsSequence()) return;
  if (shape.size() == axis) shape.push_back(static_cast<int64_t>(node.size()));
  for (const YAML::Node& item : node) Flatten(item, axis + 1, shape, values);
}

void ExpectMatches(const client::Arrays& got, const YAML::Node& expected, double tolerance) {
  for (const auto& entry : expected) {
    const auto name = entry.first.as<std::string>();
    Shape shape;
    std::vector<double> values;
    Flatten(entry.second, 0, shape, values);
    ExpectClose({{name, Tensor(got.at(name).shape, got.at(name).values)}}, {{name, Tensor(shape, values)}},
                tolerance);
  }
}

class ReferenceCase : public testing::TestWithParam<std::tuple<std::string, std::string>> {};

TEST_P(ReferenceCase, Passes) {
  const auto& [device, name] = GetParam();
  const YAML::Node file = YAML::LoadFile(CasesFolder() / (name + ".json"));
  const std::unique_ptr<Server> server = Must(Server::Start({.device = "cuda"}, OpenDevices(device)));
  const cli::SceneFile scene = Must(cli::ParseScene(YAML::Dump(file["request"]), name));
  const auto result = client::Client(server->InProcessChannel()).Evaluate(scene.request);
  if (const YAML::Node words = file["expect"]["error"]) {
    ASSERT_FALSE(result.ok());
    for (const YAML::Node& word : words) {
      EXPECT_THAT(std::string(result.status().message()), testing::HasSubstr(word.as<std::string>()));
    }
    return;
  }
  ASSERT_EQ(result.status(), absl::OkStatus());
  ExpectMatches(result->outputs, file["expect"]["outputs"], file["tolerance"].as<double>());
  ExpectMatches(result->gradients, file["expect"]["gradients"], file["tolerance"].as<double>());
}

INSTANTIATE_TEST_SUITE_P(On, ReferenceCase,
                         testing::Combine(testing::ValuesIn(TestDevices()), testing::ValuesIn(CaseNames())),
                         [](const auto& test) {
                           std::string name = std::get<1>(test.param) + "_" + std::get<0>(test.param);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace pullback
