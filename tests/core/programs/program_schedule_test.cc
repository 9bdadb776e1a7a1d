// The CPU's schedules change no result. The same text with serial loops takes none of them.

#include "absl/strings/str_replace.h"
#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "tests/support/program_scene.h"

namespace pullback {
namespace {

void ExpectSameAsSerial(Scene scene, const VjpRequest& request) {
  const auto run = [&](int threads, int64_t tape) {
    return Must(RunScene(scene, On(*NewCpuDevice({.threads = threads}), tape), request));
  };
  const Evaluation one = run(1, kAmpleTape);
  const Evaluation three = run(3, kAmpleTape / 16);
  ExpectSameBytes(three.outputs, one.outputs);
  ExpectSameBytes(three.gradients, one.gradients);
  scene.model["source"] =
      absl::StrReplaceAll(std::get<std::string>(scene.model["source"]),
                          {{"for i, j in parallel(H, W):", "for i in range(H):\n      for j in range(W):"},
                           {"parallel", "range"}});
  const Evaluation serial = run(1, kAmpleTape);
  const double tolerance = scene.settings.contains("precision") ? 1e-4 : 1e-11;
  ExpectClose(one.outputs, serial.outputs, tolerance);
  ExpectClose(one.gradients, serial.gradients, tolerance);
}

void ExpectSameAsSerial(const Scene& scene) { ExpectSameAsSerial(scene, AskForEverything(scene)); }

// `at` reads beyond the edges in each test's way.
Scene Stencil(const std::string& at, int64_t rows, int64_t columns) {
  return SceneOf(R"(
u: State[H, W]
old: State[H, W] = 0
c: Input[H, W]
new: Field[H, W]
def at(a, i, j):
    return )" + at + R"(
def cell(i, j):
    around = at(u, i - 2, j) + at(u, i + 1, j) + at(u, i, j - 1) + at(u, i, j + 3) + at(old, i + 1, j - 1)
    new[i, j] = c[i, j] * around - old[i, j] / 4
def step(k, t):
    for i, j in parallel(H, W):
        cell(i, j)
    old = u
    u = new
)",
                 {{"u", Random(1).Normal({rows, columns})},
                  {"c", Random(2).Uniform({rows, columns}, 0.1, 0.2)}},
                 70);
}

TEST(ProgramSchedule, StencilsThatAreBlockedInTime) {
  for (const char* const at : {"a[i, j] if 0 <= i < H and 0 <= j < W else 0", "a[i % H, j % W]",
                               "a[clamp(i, 0, H - 1), clamp(j, 0, W - 1)]"}) {
    for (const auto& [rows, columns] : {std::pair{301, 131}, {5, 64}}) {
      SCOPED_TRACE(at);
      ExpectSameAsSerial(Stencil(at, rows, columns));
    }
  }
}

// A step that is linear in the state is taken back with no states.
TEST(ProgramSchedule, ALinearStepsGradientByItsState) {
  const Scene scene = Stencil("a[i, j] if 0 <= i < H and 0 <= j < W else 0", 150, 90);
  VjpRequest request = AskForEverything(scene);
  request.wrt = {"u"};
  ExpectSameAsSerial(scene, request);
}

// The wavefront meets the upper rows' fault, of a later step, first.
TEST(ProgramSchedule, TheFaultOfTheEarliestStepIsReported) {
  const Scene scene = SceneOf(R"(
u: State[400, 200] = 1
new: Field[400, 200]
def step(k, t):
    for i, j in parallel(400, 200):
        new[i, j] = sqrt(u[max(i - 1, 0), j] - (2 if j == 7 and (i == 390 and k == 3 or i == 2 and k == 5) else 0))
    u = new
)",
                              {}, 20);
  for (const int threads : {1, 3}) {
    EXPECT_THAT(RunScene(scene, On(*NewCpuDevice({.threads = threads}))).status().message(),
                testing::AllOf(testing::HasSubstr("step 3:"), testing::HasSubstr("390, 7")));
  }
}

// Lanes span a matrix's rows, and nodes' components lie side by side. Short loops are one wide batch.
void ExpectMeshSameAsSerial(int64_t nodes, int64_t dimensions, const std::vector<double>& ends) {
  const int64_t links = std::ssize(ends) / 2;
  Scene scene = SceneOf(R"(
x: State[N, D]
ends: IntInput[S, 2]
w: Input[S, N]
mass: Input[N]
pull: Field[S]
force: Field[N, D]
def step(k, t):
    for s in parallel(S):
        total = 0
        for n in range(N):
            total += w[s, n] * x[n, 1]
        pull[s] = tanh(total)
    for s in parallel(S):
        a, b = ends[s]
        if pull[s] > -0.2:
            span = pull[s] * (x[b] - x[a]) / mass[a]
            force[a] += span
            force[b] -= span
    for n in parallel(N):
        x[n] += dt * force[n] / 10
)",
                        {{"x", Random(1).Normal({nodes, dimensions})},
                         {"ends", Tensor({links, 2}, ends)},
                         {"mass", Random(3).Uniform({nodes}, 1, 2)},
                         {"w", Random(2).Normal({links, nodes}, 0, 0.1)}},
                        3);
  ExpectSameAsSerial(scene);
  scene.settings["precision"] = std::string("float32");
  ExpectSameAsSerial(scene);
}

TEST(ProgramSchedule, MeshesInNoOrder) {
  for (const auto& [nodes, links] : {std::pair{67, 300}, {20, 46}, {17, 33}, {61, 9}, {32, 64}}) {
    SCOPED_TRACE(nodes);
    std::vector<double> ends(2 * static_cast<size_t>(links));
    for (size_t i = 0; i < ends.size(); ++i) ends[i] = static_cast<double>(i * i % nodes);
    ExpectMeshSameAsSerial(nodes, 2 + nodes % 2, ends);
  }
}

// Most batches then load and add whole vectors, up to the array's end.
TEST(ProgramSchedule, MeshesThatAreNumberedRegularly) {
  std::vector<double> ends;
  for (const int gap : {1, 7, 20}) {
    for (int node = 0; node + gap < 81; ++node) ends.insert(ends.end(), {node + 0.0, node + 0.0 + gap});
  }
  for (const int dimensions : {2, 3}) ExpectMeshSameAsSerial(81, dimensions, ends);
}

}  // namespace
}  // namespace pullback
