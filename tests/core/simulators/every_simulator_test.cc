// What must hold for every simulator in the registry, on its sample scenes and on every device.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <future>
#include <set>
#include <sstream>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/study/device_check.h"
#include "core/study/gradient_check.h"
#include "core/study/stacking.h"
#include "tests/support/fixtures.h"
#include "tests/support/gpu_like_device.h"

namespace pullback {
namespace {

std::string Describe(const Scene& scene) {
  std::string text = scene.simulator;
  for (const auto& [name, value] : scene.settings) {
    if (const auto* choice = std::get_if<std::string>(&value)) text += " " + *choice;
  }
  return scene.inputs.contains("x") ? text + " " + ShapeText(scene.inputs.at("x").shape()) : text;
}

// The start, the end and a frame between, out of order.
Selection ThreeFrames(const Scene& scene) {
  const int64_t steps = Must(Bind(scene)).steps();
  return {.frames = {{steps, 0, steps / 2}}};
}

class EverySimulator : public OnEachDevice {
 protected:
  // A real GPU takes long over one small scene, and has room for many.
  void ForEach(const std::vector<Scene>& scenes, const std::function<void(const Scene&)>& test) const {
    std::vector<std::future<void>> runs;
    runs.reserve(scenes.size());
    for (const Scene& scene : scenes)
      runs.push_back(
          std::async(GetParam() == "cuda" ? std::launch::async : std::launch::deferred, test, scene));
    for (std::future<void>& run : runs) run.get();
  }

  // Each name alone, unless the simulator is a program, which is compiled again for each group. The passes
  // that tell the groups apart are the same for all devices.
  std::vector<std::vector<std::string>> Groups(const Scene& scene, const std::vector<std::string>& names,
                                               size_t on_cpu, size_t elsewhere) const {
    const bool compiles = !Must(FindSimulator(scene.simulator))->source().empty();
    std::vector<std::vector<std::string>> groups(
        std::min(names.size(), compiles ? (GetParam() == "cpu" ? on_cpu : elsewhere) : SIZE_MAX));
    for (size_t i = 0; i < names.size(); ++i) groups[i % groups.size()].push_back(names[i]);
    return groups;
  }

  // A GPU's adjoint sums may differ by rounding.
  void ExpectSameGradients(const TensorMap& got, const TensorMap& expected) const {
    if (device_->traits().kind == "cpu") {
      ExpectSameBytes(got, expected);
    } else {
      ExpectClose(got, expected, 1e-12);
    }
  }
};
RUN_ON_EACH_DEVICE(EverySimulator);

TEST(SampleScenes, GiveEveryDifferentiableInputAGradient) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  for (const Simulator* simulator : AllSimulators()) {
    std::set<std::string> real;
    std::set<std::string> reached;
    for (const Scene& scene : simulator->SampleScenes()) {
      const Simulation simulation = Must(Bind(scene));
      for (const InputSpec& spec : simulation.schema->inputs) {
        if (!spec.integer) real.insert(spec.name);
      }
      const Selection selection = ThreeFrames(scene);
      for (const auto& [name, gradient] :
           Must(RunScene(scene, On(*device), AskForEverything(scene, selection), selection)).gradients) {
        if (Dot(gradient, gradient) > 1e-12) reached.insert(simulation.inputs.at(name).spec->name);
      }
    }
    for (const std::string& name : real) EXPECT_TRUE(reached.contains(name)) << name;
  }
}

TEST(SampleScenes, HaveTheSameBytesFromACopyOfTheSource) {
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  int copies = 0;
  for (Scene scene : Samples(*device)) {
    const std::string source = Must(FindSimulator(scene.simulator))->source();
    if (source.empty()) continue;
    const VjpRequest request = AskForEverything(scene);
    const Evaluation built_in = Must(RunScene(scene, On(*device), request));
    scene.simulator = "program";
    scene.model = {{"source", source}};
    const Evaluation copy = Must(RunScene(scene, On(*device), request));
    ExpectSameBytes(copy.outputs, built_in.outputs);
    ExpectSameBytes(copy.gradients, built_in.gradients);
    ++copies;
  }
  EXPECT_GT(copies, 2);
}

TEST(SampleScenes, ThatAreProgramsPassThroughPtxas) {
  GpuLikeDevice gpu({.assembles_all = true});
  for (Scene scene : Samples(gpu)) {
    scene.settings["precision"] = std::string("float32");
    if (Must(FindSimulator(scene.simulator))->source().empty()) continue;
    EXPECT_EQ(RunScene(scene, On(gpu), AskForEverything(scene)).status(), absl::OkStatus())
        << Describe(scene);
  }
}

// Two implementations that share no code hold each other to account.
TEST_P(EverySimulator, OnAGridMatchesItsExampleProgram) {
  for (const std::string name : {"wave", "smoke"}) {
    std::stringstream source;
    source << std::ifstream(PULLBACK_SOURCE_DIR "/examples/programs/grids/" + name + ".py").rdbuf();
    for (Scene scene : Must(FindSimulator(name))->SampleScenes()) {
      SCOPED_TRACE(Describe(scene));
      const VjpRequest request = AskForEverything(scene);
      const Evaluation built_in = Must(RunScene(scene, On(*device_), request));
      scene.simulator = "program";
      scene.model = {{"source", source.str()}};
      const Evaluation example = Must(RunScene(scene, On(*device_), request));
      ExpectClose(example.outputs, built_in.outputs, 1e-11);
      ExpectClose(example.gradients, built_in.gradients, 1e-10);
    }
  }
}

TEST_P(EverySimulator, VjpAndJvpAreTransposesForEachInput) {
  ForEach(Samples(*device_), [&](const Scene& scene) {
    SCOPED_TRACE(Describe(scene));
    const Simulation simulation = Must(Bind(scene));
    const Selection selection = ThreeFrames(scene);
    const VjpRequest all = AskForEverything(scene, selection);
    Random random(3);
    // Not all at once, so that the work for the others is skipped.
    for (const std::vector<std::string>& names : Groups(scene, all.wrt, 8, 1)) {
      const TensorMap gradients =
          Must(RunScene(scene, On(*device_), {all.cotangents, names}, selection)).gradients;
      for (const auto& [name, gradient] : gradients) {
        TensorMap tangents;
        for (const auto& [other, like] : gradients)
          tangents[other] = random.Normal(like.shape(), 0, other == name ? 1 : 0);
        const Evaluation pushed =
            Must(RunJvp(simulation, Must(MakeProbes(simulation, selection)), tangents, On(*device_), {}));
        double forward = 0;
        for (const auto& [key, output] : pushed.outputs) forward += Dot(all.cotangents.at(key), output);
        EXPECT_NEAR(Dot(gradient, tangents.at(name)), forward, 1e-10 * std::abs(forward))
            << scene.simulator << " " << name;
      }
    }
  });
}

TEST_P(EverySimulator, DerivativesMatchFiniteDifferencesForEachInput) {
  ForEach(Samples(*device_), [&](const Scene& scene) {
    SCOPED_TRACE(Describe(scene));
    const auto comparisons =
        Must(CheckGradient(scene, {.selection = ThreeFrames(scene), .tolerance = 1e-6}, On(*device_), {}));
    EXPECT_EQ(comparisons.size(), AskForEverything(scene).wrt.size());
    for (const GradientComparison& comparison : comparisons) {
      EXPECT_TRUE(comparison.passed) << scene.simulator << " " << comparison.input << " is off by "
                                     << comparison.error << " of " << comparison.vjp;
    }
  });
}

TEST_P(EverySimulator, Float32AgreesWithFloat64) {
  ForEach(Samples(*device_), [&](Scene scene) {
    const VjpRequest request = AskForEverything(scene);
    const Evaluation exact = Must(RunScene(scene, On(*device_), request));
    scene.settings["precision"] = std::string("float32");
    const Evaluation rounded = Must(RunScene(scene, On(*device_), request));
    ExpectClose(rounded.outputs, exact.outputs, 1e-4);
    ExpectClose(rounded.gradients, exact.gradients, 1e-3);
  });
}

TEST_P(EverySimulator, ABatchEqualsItsMembersRunAlone) {
  constexpr int kMembers = 3;
  ForEach(Samples(*device_), [&](const Scene& scene) {
    SCOPED_TRACE(Describe(scene));
    const Simulation simulation = Must(Bind(scene));
    std::vector<std::string> varied = KeysOf(scene.inputs);
    std::erase_if(varied, [&](const std::string& name) { return simulation.inputs.at(name).spec->table; });
    for (const std::vector<std::string>& names : Groups(scene, varied, 3, 1)) {
      // These differ between the members: integers move along, and the rest change a little.
      Scene batch = scene;
      for (const std::string& name : names) {
        const Tensor& given = scene.inputs.at(name);
        const bool integer = simulation.inputs.at(name).spec->integer;
        std::vector<double> values;
        for (int member = 0; member < kMembers; ++member) {
          for (int64_t i = 0; i < given.size(); ++i)
            values.push_back(integer ? given[(i + member) % given.size()] : given[i] * (1 + 0.01 * member));
        }
        batch.Apply({.batch = {{name, Tensor(Concat({kMembers}, given.shape()), values)}}});
      }
      const Simulation batched = Must(Bind(batch));
      VjpRequest request = AskForEverything(batch);
      const TensorMap summed = Must(RunScene(batch, On(*device_), request)).gradients;
      request.by_member = true;
      const Evaluation together = Must(RunScene(batch, On(*device_), request));

      TensorMap sums;
      for (int member = 0; member < kMembers; ++member) {
        SCOPED_TRACE(scene.simulator + " " + names[0] + " " + std::to_string(member));
        Scene single = scene;
        single.Apply({.inputs = OfMember(batch.batch, member)});
        const Evaluation alone =
            Must(RunScene(single, On(*device_), {OfMember(request.cotangents, member), request.wrt}));
        ExpectSameBytes(OfMember(together.outputs, member), alone.outputs);
        ExpectSameGradients(OfMember(together.gradients, member), alone.gradients);
        for (const auto& [input, gradient] : alone.gradients) {
          const bool shared = !batched.inputs.at(input).batched;
          if (shared) sums[input] = member == 0 ? gradient : AddScaled(sums[input], 1, gradient);
        }
      }
      ExpectClose(summed, sums, 1e-12);
    }
  });
}

TEST_P(EverySimulator, TwoChainedRolloutsEqualOneLongOne) {
  ForEach(SamplesWithTime(*device_), [&](const Scene& scene) {
    SCOPED_TRACE(Describe(scene));
    const Simulation simulation = Must(Bind(scene));
    const auto is_by_step = [&](const std::string& name) {
      return std::ranges::count(simulation.inputs.at(name).spec->leading, "steps") > 0;
    };
    const auto part = [&](int64_t first, int64_t steps) {
      Scene result = scene;
      result.settings["steps"] = static_cast<double>(steps);
      for (auto& [name, tensor] : result.inputs) {
        if (is_by_step(name)) tensor = RowsOf(tensor, first, steps);
      }
      return result;
    };
    const int64_t split = simulation.steps() / 3;
    const Scene early = part(0, split);
    Scene late = part(split, simulation.steps() - split);
    const auto rollout = Must(Rollout::Start(Must(Bind(early)), {}, On(*device_), {}));
    ASSERT_TRUE(RunToEnd(*rollout, {}).ok());
    late.Apply(Must(rollout->FinalState()));

    const VjpRequest request = AskForEverything(scene);
    const Evaluation whole = Must(RunScene(scene, On(*device_), request));
    const Evaluation second = Must(RunScene(late, On(*device_), request));
    // An output with no frame axis that is not state is a log, of which each part fills its own entries.
    TensorMap outputs = second.outputs;
    VjpRequest back{.wrt = request.wrt};
    for (const auto& [name, output] : simulation.outputs) {
      if (!simulation.inputs.contains(name)) {
        if (!output.frameless) continue;
        outputs[name] = AddScaled(outputs[name], 1, Must(RunScene(early, On(*device_))).outputs.at(name));
        back.cotangents[name] = request.cotangents.at(name);
      } else if (output.dtype != DType::kInt32) {
        back.cotangents[name] = second.gradients.at(name).Reshaped(Concat({1}, output.shape));
      }
    }
    ExpectSameBytes(outputs, whole.outputs);
    TensorMap chained = Must(RunScene(early, On(*device_), back)).gradients;
    for (auto& [name, gradient] : chained) {
      if (is_by_step(name)) {
        std::vector<double> rows = gradient.values();
        for (const double value : second.gradients.at(name).values()) rows.push_back(value);
        gradient = Tensor(whole.gradients.at(name).shape(), rows);
      } else if (!simulation.inputs.at(name).spec->state) {
        gradient = AddScaled(gradient, 1, second.gradients.at(name));
      }
    }
    ExpectClose(chained, whole.gradients, 1e-11);
  });
}

TEST_P(EverySimulator, GradientsDoNotDependOnTheTapeBudget) {
  ForEach(SamplesWithTime(*device_), [&](const Scene& scene) {
    SCOPED_TRACE(Describe(scene));
    const Simulation simulation = Must(Bind(scene));
    const Footprint footprint = Must(simulation.simulator->Measure(simulation, *device_));
    const Selection selection = ThreeFrames(scene);
    const VjpRequest request = AskForEverything(scene, selection);
    const Evaluation ample = Must(RunScene(scene, On(*device_), request, selection));
    const int64_t everything = Must(PlanCheckpoints(simulation.steps(), footprint, kAmpleTape)).bytes;
    std::set<int64_t> plans;
    for (int64_t budget = LeastTapeBytes(simulation.steps(), footprint); budget < everything;
         budget += footprint.state_bytes) {
      if (!plans.insert(Must(PlanCheckpoints(simulation.steps(), footprint, budget)).bytes).second) continue;
      const Evaluation tight = Must(RunScene(scene, On(*device_, budget), request, selection));
      ExpectSameBytes(tight.outputs, ample.outputs);
      ExpectSameGradients(tight.gradients, ample.gradients);
    }
    EXPECT_GE(plans.size(), 3);
  });
}

TEST_P(EverySimulator, MatchesTheCpu) {
  EXPECT_EQ(CheckDevice(*device_, *NewCpuDevice({.threads = 1})), absl::OkStatus());
}

}  // namespace
}  // namespace pullback
