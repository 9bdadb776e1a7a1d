#include "tests/support/scene_fixtures.h"

#include "clients/cli/formats/scene_file.h"
#include "core/study/gradient_check.h"
#include "server/handlers/wire.h"

namespace pullback {

Scene SceneOf(const std::string& yaml) {
  wire::RequestReader reader([](int64_t /*count*/) { return absl::OkStatus(); });
  return Must(reader.ReadScene(Must(cli::ParseScene(yaml, "scene")).request.scene()));
}

Scene With(Scene scene, const SceneValues& changes) {
  scene.Apply(changes);
  return scene;
}

Evaluation GradientOf(const Scene& scene, Device& device, const std::string& output, int64_t element) {
  VjpRequest request = AskForEverything(scene);
  const Shape shape = request.cotangents.at(output).shape();
  std::vector<double> one(ElementCount(shape));
  one.at(element) = 1;
  request.cotangents = {{output, Tensor(shape, one)}};
  return Must(RunScene(scene, On(device), request));
}

std::set<std::string> WarningsOf(const Evaluation& evaluation) {
  std::set<std::string> reasons;
  for (const Warning& warning : evaluation.report.warnings) reasons.insert(warning.reason);
  return reasons;
}

void ExpectSplitChangesNothing(const Scene& scene, Device& device, int64_t split, double tolerance) {
  const Simulation simulation = Must(Bind(scene));
  const Scene early = With(scene, {{{"steps", static_cast<double>(split)}}});
  const auto rollout = Must(Rollout::Start(Must(Bind(early)), {}, On(device), {}));
  ASSERT_TRUE(RunToEnd(*rollout, {}).ok());
  const Scene late = With(With(scene, Must(rollout->FinalState())),
                          {{{"steps", static_cast<double>(simulation.steps() - split)}}});

  VjpRequest request = AskForEverything(scene);
  std::erase_if(request.cotangents,
                [&](const auto& entry) { return simulation.outputs.at(entry.first).frameless; });
  std::erase(request.wrt, "force");
  const Evaluation whole = Must(RunScene(scene, On(device), request));
  const Evaluation second = Must(RunScene(late, On(device), request));
  for (auto& [name, cotangent] : request.cotangents) {
    ExpectClose(second.outputs, {{name, whole.outputs.at(name)}}, tolerance);
    cotangent = second.gradients.at(name).Reshaped(cotangent.shape());
  }
  TensorMap chained = Must(RunScene(early, On(device), request)).gradients;
  for (auto& [name, gradient] : chained) {
    if (!simulation.inputs.at(name).spec->state) gradient = AddScaled(gradient, 1, second.gradients.at(name));
  }
  std::erase_if(chained, [](const auto& entry) { return entry.second.size() == 0; });
  ExpectClose(whole.gradients, chained, tolerance);
}

void ExpectGradientsPass(const Scene& scene, Device& device, double tolerance,
                         const std::vector<std::string>& wrt) {
  for (const GradientComparison& comparison :
       Must(CheckGradient(scene, {.wrt = wrt, .tolerance = tolerance}, On(device), {}))) {
    EXPECT_TRUE(comparison.passed) << comparison.input << ": VJP " << comparison.vjp << ", JVP "
                                   << comparison.jvp << ", differences " << comparison.finite_difference;
  }
}

}  // namespace pullback
