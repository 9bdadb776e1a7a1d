// Sparse Fields give what dense ones do.

#include "absl/strings/str_replace.h"
#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/program_scene.h"

namespace pullback {
namespace {

// `wide` has a plane for each component, and no row is whole segments.
constexpr char kSource[] = R"(
x: State[N, 2]
gain: Input[N]
pull: Input = 0.3
nothing: Input = 0
dense: Setting = False
H = 70
W = 117
weight: Field[H, W]
wide: Field[H, W, 5]
flow: Field[H, W, 2]
seen: Field[H, W]
push: Field
spread: Output

def cell(p, a, b):
    i, j = int(floor(x[p] * vec(H, W)))
    return CELL

def step(k, t):
    if dense:
        weight[0, 0], wide[0, 0], flow[0, 0] = nothing, nothing, nothing
    for p in parallel(N):
        for a in range(2):
            for b in range(2):
                weight[cell(p, a, b)] += 1 + gain[p] ** 2
                wide[cell(p, a, b)] += gain[p] * vec(x[p], sin(x[p]), a - b)
    for i, j in parallel(H, W):
        if weight[i, j] > 0:
            UPDATE
    for p in parallel(N):
        x[p] += 0.01 * (flow[cell(p, 0, 0)] - 0.5 * flow[cell(p, 1, 1)] + push / N)

def observe():
    if dense:
        seen[0, 0] = nothing
    for p in parallel(N):
        seen[cell(p, 0, 1)] += gain[p] * x[p, 0]
    for i, j in parallel(H, W):
        spread += seen[i, j] ** 2
)";

constexpr char kPlainCell[] = "i + a, j + b";
constexpr char kPlainUpdate[] =
    "flow[i, j] = pull * (wide[i, j, :2] + wide[i, j, 2:4] * wide[i, j, 4]) / weight[i, j]";

struct Variant {
  const char* name;
  const char* cell = kPlainCell;
  const char* update = kPlainUpdate;
  int64_t particles = 2000;
  double low = 0.3;
  double high = 0.55;
};

Scene SceneFor(const Variant& variant, bool dense) {
  Random random(3);
  Scene scene = SceneOf(absl::StrReplaceAll(kSource, {{"CELL", variant.cell}, {"UPDATE", variant.update}}),
                        {{"x", random.Uniform({variant.particles, 2}, variant.low, variant.high)},
                         {"gain", random.Normal({variant.particles})}},
                        4);
  scene.settings["dense"] = dense;
  return scene;
}

class SparseFields : public testing::TestWithParam<Variant> {};

TEST_P(SparseFields, GiveWhatDenseOnesDoInLessTape) {
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 3});
  const Scene sparse = SceneFor(GetParam(), false);
  VjpRequest request = AskForEverything(sparse);
  std::erase(request.wrt, "nothing");
  const auto run = [&](const Scene& scene) {
    const Simulation simulation = Must(Bind(scene));
    const TensorMap tangents = {{"gain", scene.inputs.at("gain")}};
    return std::tuple(
        Must(RunScene(scene, On(*device), request)),
        Must(RunJvp(simulation, Must(MakeProbes(simulation, {})), tangents, On(*device), nullptr)),
        Must(simulation.simulator->Measure(simulation, *device)).residual_bytes);
  };
  const auto [got, got_tangents, sparse_bytes] = run(sparse);
  const auto [expected, expected_tangents, dense_bytes] = run(SceneFor(GetParam(), true));
  ExpectClose(got.outputs, expected.outputs, 1e-11);
  ExpectClose(got.gradients, expected.gradients, 1e-10);
  ExpectClose(got_tangents.outputs, expected_tangents.outputs, 1e-10);
  EXPECT_LT(sparse_bytes, dense_bytes / 2);
  // The memory that the first run has left must be clean.
  ExpectSameBytes(Must(RunScene(sparse, On(*device), request)).gradients, got.gradients);
}

INSTANTIATE_TEST_SUITE_P(
    With, SparseFields,
    testing::Values(
        Variant{"AClump"},
        Variant{.name = "MoreThanResidualsHold", .particles = 150, .low = 0.1, .high = 0.9},
        Variant{.name = "EdgesThatWrap", .cell = "(i + a) % H, (j + b) % W", .low = -0.1, .high = 0.1},
        Variant{.name = "NeighboursAndASum",
                .update = "flow[i, j] = wide[(i + 1) % H, j, :2] * pull + wide[i, j, 3]\n"
                          "            push += weight[i, j] * pull"},
        Variant{.name = "AnUpdateInPlace",
                .update = "weight[i, j] = 1 / weight[i, j]\n"
                          "            flow[i, j] = pull * weight[i, j] * wide[i, j, 1:3]"}),
    [](const auto& test) { return test.param.name; });

TEST(SparseField, HidesNoNanOfAnElementThatNothingHasReached) {
  const Scene scene = SceneOf(R"(
x: State = 3
g: Field[100, 40]
total: Field
def step(k, t):
    for p in parallel(2):
        g[int(x) + p, 5] += 1
    for a, b in parallel(100, 40):
        total += g[a, b] * log(abs(a - 9.0))
    x = total
)",
                              {});
  ExpectError(RunScene(scene, On(*OpenDevice("cpu"))).status(), reason::kNotFinite, "x is not finite");
}

TEST(SparseField, AMemberThatScattersOutsideLeavesNothingForTheNext) {
  const Scene alone = SceneFor({""}, false);
  std::vector<double> x = Random(1).Uniform({2000, 2}, 0.2, 1.2).values();
  std::ranges::copy(alone.inputs.at("x").values(), std::back_inserter(x));
  Scene batch = alone;
  batch.Apply({.batch = {{"x", Tensor({2, 2000, 2}, x)}}});
  const std::unique_ptr<Device> device = NewCpuDevice({.threads = 1});
  const Evaluation both = Must(RunScene(batch, On(*device)));
  ExpectError(both.member_statuses[0], reason::kSimulationFailed, "is outside");
  ExpectClose(OfMember(both.outputs, 1), Must(RunScene(alone, On(*device))).outputs, 0);
}

}  // namespace
}  // namespace pullback
