// Driving a rollout step by step, and the adjoint on the way back, on every simulator's sample scenes.

#include <cmath>
#include <memory>
#include <utility>

#include "core/base/random.h"
#include "core/rollout/drive.h"
#include "core/rollout/step_rows.h"
#include "tests/support/fixtures.h"

namespace pullback {
namespace {

// Row `row` of each member, from a tensor [members, rows, ...].
Tensor RowOf(const Problem& problem, const Tensor& whole, int64_t row) {
  const auto rows = whole.shape().begin() + (problem.batched ? 1 : 0);
  const Shape own(rows + 1, whole.shape().end());
  const int64_t each = ElementCount(own);
  std::vector<double> values;
  for (int64_t member = 0; member < problem.members; ++member) {
    const auto first = whole.values().begin() + (member * *rows + row) * each;
    values.insert(values.end(), first, first + each);
  }
  return {problem.WithMembers(own), std::move(values)};
}

TensorMap RowsOf(const Problem& problem, const TensorMap& tensors, int64_t row) {
  TensorMap rows;
  for (const auto& [name, whole] : tensors) rows[name] = RowOf(problem, whole, row);
  return rows;
}

// All frames of the real state.
Selection StateOverTime(const Problem& problem) {
  Selection selection{.frames = {.every = 1}};
  for (const std::string& name : RealStateNames(problem)) selection.outputs.push_back({name});
  return selection;
}

class Stepwise : public OnEachDevice {
 protected:
  Runtime Tight(const Simulation& simulation) const {
    const Footprint footprint = Must(simulation.simulator->Measure(simulation, *device_));
    return On(*device_, LeastTapeBytes(simulation.steps(), footprint) + footprint.state_bytes);
  }

  static double Tolerance(const Problem& problem) { return problem.dtype() == DType::kFloat32 ? 1e-3 : 1e-9; }
};
RUN_ON_EACH_DEVICE(Stepwise);

TEST_P(Stepwise, ADriveMatchesARolloutOfTheSameInputs) {
  for (Scene scene : SamplesWithTime(*device_)) {
    SCOPED_TRACE(scene.simulator);
    // Three members, of which the drive's own scene knows only that they are there.
    const Simulation single = Must(Bind(scene));
    const std::string state = RealStateNames(single)[0];
    const Tensor start = single.inputs.at(state).AsGiven();
    std::vector<double> starts;
    for (int member = 0; member < 3; ++member)
      starts.insert(starts.end(), start.values().begin(), start.values().end());
    scene.Apply({.batch = {{state, Tensor(Concat({3}, start.shape()), starts)}}});
    const Simulation simulation = Must(Bind(scene));

    TensorMap controls;
    Random random(5);
    for (const auto& [name, input] : simulation.inputs) {
      if (HasStepRows(input))
        controls[name] = random.Normal(simulation.WithMembers(input.full_shape), 0, 0.1);
    }
    scene.Apply({.batch = controls});
    const Selection selection = StateOverTime(simulation);
    const VjpRequest request = AskForEverything(scene, selection);
    Evaluation whole = Must(RunScene(scene, On(*device_), request, selection));
    TensorMap by_controls;
    for (const std::string& name : KeysOf(controls)) by_controls.insert(whole.gradients.extract(name));

    for (const Runtime& runtime : {On(*device_), Tight(simulation)}) {
      Drive drive = Must(
          Drive::Start(simulation, {.outputs = selection.outputs, .wrt = KeysOf(whole.gradients)}, runtime));
      for (int64_t step = 0; step < simulation.steps(); ++step) {
        ASSERT_EQ(drive.Forward(RowsOf(simulation, controls, step), {}), absl::OkStatus());
        ExpectSameBytes(Must(drive.Frame({})), RowsOf(simulation, whole.outputs, step + 1));
      }
      Must(drive.Stop());
      for (int64_t frame = simulation.steps(); frame >= 0; --frame) {
        ExpectClose(Must(drive.Back(RowsOf(simulation, request.cotangents, frame), {})),
                    frame > 0 ? RowsOf(simulation, by_controls, frame - 1) : whole.gradients,
                    Tolerance(simulation));
      }
      EXPECT_TRUE(drive.done());
    }
  }
}

// The steps from `first` to `last` of a scene, from its own state.
Scene Window(Scene scene, const Problem& problem, int64_t first, int64_t last) {
  scene.settings["start_step"] = problem.Number("start_step") + static_cast<double>(first);
  scene.settings["steps"] = static_cast<double>(last - first);
  for (const auto& [name, input] : problem.inputs) {
    if (!HasStepRows(input) || input.values.shape() != input.full_shape) continue;
    const int64_t each = ElementCount(RowShape(input));
    const auto values = input.values.values().begin();
    scene.inputs[name] =
        Tensor(Concat({last - first}, RowShape(input)), {values + first * each, values + last * each});
  }
  return scene;
}

TEST_P(Stepwise, ATruncatedGradientIsTheSumOverShortRollouts) {
  for (const Scene& scene : SamplesWithTime(*device_)) {
    SCOPED_TRACE(scene.simulator);
    const Simulation simulation = Must(Bind(scene));
    const int64_t steps = simulation.steps();
    const int64_t window = steps / 3 + 1;
    Selection selection = StateOverTime(simulation);
    selection.frames.every = window;
    VjpRequest request = AskForEverything(scene, selection);
    std::erase_if(request.wrt, [&](const std::string& name) {
      return simulation.inputs.at(name).spec->state || HasStepRows(simulation.inputs.at(name));
    });
    // With no input but its state, a simulator has only the norms to check.
    const bool has_parameters = !request.wrt.empty();
    if (!has_parameters) request.wrt = RealStateNames(simulation);
    request.truncate = window;
    request.adjoint_norms = true;
    const Evaluation truncated = Must(RunScene(scene, Tight(simulation), request, selection));

    TensorMap sums;
    SceneValues state;
    for (int64_t first = 0; first < steps; first += window) {
      const int64_t last = std::min(first + window, steps);
      VjpRequest part{.wrt = request.wrt, .adjoint_norms = true};
      double squares = 0;
      for (const auto& [name, row] : RowsOf(simulation, request.cotangents, first / window + 1)) {
        part.cotangents[name] = row.Reshaped(Concat({1}, row.shape()));
        squares += Dot(row, row);
      }
      Scene piece = Window(scene, simulation, first, last);
      piece.Apply(state);
      const Evaluation alone = Must(RunScene(piece, On(*device_), part, {.outputs = selection.outputs}));
      const auto rollout = Must(Rollout::Start(Must(Bind(piece)), {}, On(*device_), {}));
      ASSERT_EQ(RunToEnd(*rollout, {}), absl::OkStatus());
      state = Must(rollout->FinalState());
      for (const auto& [name, gradient] : alone.gradients)
        sums[name] = first == 0 ? gradient : AddScaled(sums[name], 1, gradient);
      const Tensor norms = truncated.adjoint_norms.value_or(Tensor());
      EXPECT_NEAR(norms[last] / std::sqrt(squares), 1, Tolerance(simulation));
      EXPECT_NEAR(norms[first + 1] / alone.adjoint_norms.value_or(Tensor())[1], 1, Tolerance(simulation));
    }
    if (has_parameters) ExpectClose(truncated.gradients, sums, Tolerance(simulation));
  }
}

}  // namespace
}  // namespace pullback
