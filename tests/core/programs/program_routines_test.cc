// A program's own method for solve, sparse_solve, linkage, and numbers in messages.

#include <array>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/support/program_scene.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using testing::ElementsAre;

class Routines : public OnEachDevice {};
RUN_ON_EACH_DEVICE(Routines);

// u becomes the cube root of a u, by bisection, which has no derivative.
constexpr char kBisection[] = R"(
u: State[N]
a: Input
seen: State = 0
old: Field[N]
misfit: Field[N]
scratch: Field
def balance():
    for i in parallel(N):
        misfit[i] = u[i] ** 3 - a * old[i]
def bisect():
    scratch += a
    for i in parallel(N):
        low, high = 0.0, 64.0
        for _ in range(70):
            middle = (low + high) / 2
            low, high = (middle, high) if middle**3 < a * old[i] else (low, middle)
        u[i] = low
def divide(solution, right, transposed):
    for i in parallel(N):
        solution[i] = right[i] / (3 * u[i] ** 2)
    return a < 100
def step(k, t):
    old = u
    scratch = 5
    solve(balance, u, misfit, bisect, divide)
    seen = scratch
)";

TEST_P(Routines, AMethodsRootHasTheDerivativeOfTheEquation) {
  // The lanes of the first span members.
  for (const int64_t size : {2, 300}) {
    const Scene scene = SceneOf(kBisection, {{"u", Vector(std::vector<double>(size, 4))}, {"a", Tensor(2)}});
    const Evaluation result = GradientOf(scene, *device_, "u", 1);
    EXPECT_NEAR(result.outputs.at("u")[1], 2, 1e-15);
    EXPECT_NEAR(result.gradients.at("a")[0], 4.0 / 12, 1e-15);
    EXPECT_NEAR(result.gradients.at("u")[1], 2.0 / 12, 1e-15);
    EXPECT_EQ(result.outputs.at("seen")[0], 5);
    ExpectGradientsPass(With(scene, {.settings = {{"steps", 3.0}}}), *device_, 1e-7);
  }
}

TEST_P(Routines, AnInverseThatFailsFailsOnlyItsMembersGradient) {
  Scene scene = SceneOf(kBisection, {{"u", Vector({4, 4})}});
  scene.batch["a"] = Vector({2, 200, 16, 54});
  VjpRequest request = AskForEverything(scene);
  request.by_member = true;
  const Evaluation result = Must(RunScene(scene, On(*device_), request));
  ExpectError(result.member_statuses[1], reason::kSimulationFailed,
              "line 26, column 5: solve has no derivative");
  for (const int member : {0, 2, 3}) EXPECT_EQ(result.member_statuses[member], absl::OkStatus());
}

// A chain of springs hangs from node 0, and each of the others is loaded alike.
constexpr char kChain[] = R"(
skew: Setting = 0.0
patience: Setting = 1.0
u: State[N, 2]
pairs: IntInput[S, 2]
stiffness: Input
load: Input[2]
misfit: Field[N, 2]
diagonal: Field[N, 2]
blocks: Field[S, 2, 2]
weights: Field[N]
update: Field[N, 2]
def spring():
    return stiffness * mat((1, skew), (0, 1))
def balance():
    for i in parallel(N):
        misfit[i] = -load if i > 0 else u[i]
    for s in parallel(S):
        a, b = pairs[s]
        pull = spring() @ ((u[b] if b > 0 else 0) - (u[a] if a > 0 else 0))
        misfit[a] -= pull if a > 0 else 0
        misfit[b] += pull if b > 0 else 0
def inverse(solution, right, transposed):
    for i in parallel(N):
        weights[i] = i > 0
    for s in parallel(S):
        blocks[s] = spring().T if transposed else spring()
    share = 1e-5 if precision == "float32" else 1e-12
    return sparse_solve(solution, right, diagonal, blocks, pairs, weights, share, skew == 0, patience)[0]
def method():
    balance()
    assert inverse(update, misfit, False), "unsolved"
    for i in parallel(N):
        u[i] -= update[i]
def step(k, t):
    solve(balance, u, misfit, method, inverse)
)";

// Every other pair points back, and the last comes `copies` times.
Scene Chain(int64_t nodes, int64_t copies = 1) {
  std::vector<double> pairs;
  for (int64_t link = 0; link < nodes - 2 + copies; ++link) {
    const auto first = static_cast<double>(std::min(link, nodes - 2));
    pairs.insert(pairs.end(), {first + (link % 2 == 0 ? 0 : 1), first + (link % 2 == 0 ? 1 : 0)});
  }
  return SceneOf(kChain, {{"u", Tensor({nodes, 2}, std::vector<double>(2 * nodes))},
                          {"pairs", Tensor({std::ssize(pairs) / 2, 2}, pairs)},
                          {"stiffness", Tensor(4)},
                          {"load", Vector({1, 2})}});
}

TEST_P(Routines, SparseSolveFindsAHangingChainEveryWay) {
  // By a factorisation, on bands with a pair that repeats, by iterations, and by either with no symmetry.
  for (const auto& [nodes, copies, skew, patience] : std::vector<std::array<double, 4>>{
           {5, 1, 0, 0}, {70, 2, 0, 1e9}, {20, 1, 0, 1e9}, {6, 1, 0.5, 1e9}, {6, 1, 0.5, 0}}) {
    SCOPED_TRACE(testing::Message() << nodes << " " << patience);
    const auto count = static_cast<int64_t>(nodes);
    const Scene scene = With(Chain(count, static_cast<int64_t>(copies)),
                             {.settings = {{"skew", skew}, {"patience", patience}}});
    const double loads = nodes * (nodes - 1) / 2 - (1 - 1 / copies);
    const double end = loads * (1 - 2 * skew) / 4;
    const Evaluation result = GradientOf(scene, *device_, "u", 2 * count - 2);
    EXPECT_NEAR(result.outputs.at("u")[2 * count - 2], end, 1e-10 * loads);
    EXPECT_NEAR(result.gradients.at("stiffness")[0], -end / 4, 1e-10 * loads);
    EXPECT_NEAR(result.gradients.at("load")[1], -loads * skew / 4, 1e-10 * loads);
  }
  const Scene rounded = With(Chain(5), {.settings = {{"precision", std::string("float32")}}});
  EXPECT_NEAR(Must(RunScene(rounded, On(*device_))).outputs.at("u")[9], 5, 1e-4);
}

TEST_P(Routines, SparseSolveGivesEachMemberItsOwnPairsAndErrors) {
  Scene scene = Chain(3);
  scene.Apply({.batch = {{"pairs", Tensor({4, 2, 2}, {0, 1, 1, 2, 0, 1, 0, 2, 0, 1, 1, 7, 0, 1, 1, 0})}}});
  const Evaluation result = Must(RunScene(scene, On(*device_)));
  EXPECT_NEAR(result.outputs.at("u")[4], 0.75, 1e-12);
  EXPECT_NEAR(result.outputs.at("u")[10], 0.25, 1e-12);
  ExpectError(result.member_statuses[2], reason::kSimulationFailed, "the index 7 is outside");
  ExpectError(result.member_statuses[3], reason::kSimulationFailed, "unsolved");
}

Scene Edited(Scene scene, const std::string& old, const std::string& replacement) {
  scene.model["source"] =
      absl::StrReplaceAll(std::get<std::string>(scene.model.at("source")), {{old, replacement}});
  return scene;
}

TEST_P(Routines, SparseSolveFindsNoSolutionForAChainThatNothingHolds) {
  for (const int64_t nodes : {4, 70}) {
    // These blocks leave the last pivot a rounding error, and not zero.
    const Scene free = Edited(Edited(Chain(nodes), "weights[i] = i > 0", "weights[i] = 1"),
                              "blocks[s] = spring().T if transposed else spring()",
                              "blocks[s] = (0.1 + 0.2 * s) * spring()");
    for (const double skew : {0.0, 0.3}) {
      ExpectError(RunScene(With(free, {.settings = {{"skew", skew}}}), On(*device_)).status(),
                  reason::kSimulationFailed, "unsolved");
    }
  }
}

TEST_P(Routines, SparseSolveTakesLoadsWhoseSquaresAreOutOfRange) {
  for (const auto& [nodes, load, precision] : std::vector<std::tuple<int64_t, double, std::string>>{
           {5, 1e-25, "float32"}, {5, 1e20, "float32"}, {70, 1e-170, "float64"}, {70, 1e160, "float64"}}) {
    const Scene scene = With(Chain(nodes), {.settings = {{"patience", 1e9}, {"precision", precision}},
                                            .inputs = {{"load", Vector({load, 0})}}});
    EXPECT_NEAR(Must(RunScene(scene, On(*device_))).outputs.at("u")[2] / load,
                static_cast<double>(nodes - 1) / 4, 1e-4)
        << load;
  }
}

TEST_P(Routines, ABadWeightOrPairOrAMethodThatGivesUpFailsTheRun) {
  const Scene unread =
      With(Edited(Chain(3), "    balance()\n", ""), {.inputs = {{"pairs", Tensor({2, 2}, {0, 1, 1, 7})}}});
  ExpectError(RunScene(unread, On(*device_)).status(), reason::kSimulationFailed, "pair 1 of sparse_solve");
  ExpectError(RunScene(Edited(Chain(4), "weights[i] = i > 0", "weights[i] = -i"), On(*device_)).status(),
              reason::kSimulationFailed, "a weight of sparse_solve is -");
  ExpectError(
      RunScene(Edited(Chain(4), "-= update[i]", "-= update[i]\n    return stiffness < 0"), On(*device_))
          .status(),
      reason::kSimulationFailed, "its method returned False");
}

constexpr char kTables[] = R"(
links: IntInput[A, 2]
is_joint: IntInput[A]
pinned: IntInput[B]
plan = linkage(links, is_joint, pinned)
sizes: Output[5]
lone: Output[B]
def observe():
    sizes = plan.islands[len(plan.islands) - 1]
    for b in parallel(B):
        lone[b] = plan.is_lone[b]
)";

Scene Ring() {
  Scene scene = SceneOf(kTables, {{"links", Tensor({5, 2}, {0, 1, 1, 2, 2, 3, 3, 0, 3, 4})},
                                  {"is_joint", Vector({1, 1, 1, 1, 0})},
                                  {"pinned", Vector({0, 0, 0, 0, 0})}});
  scene.settings.clear();
  return scene;
}

TEST_P(Routines, ALinkageFollowsTheValuesOfItsInputs) {
  const auto outputs = [&](const Scene& scene) { return Must(RunScene(scene, On(*device_))).outputs; };
  // A ring of four joints has four entries of its own and one that elimination adds. A pinned body opens it.
  EXPECT_THAT(outputs(Ring()).at("sizes").values(), ElementsAre(4, 4, 12, 11, 5));
  EXPECT_THAT(outputs(Ring()).at("lone").values(), ElementsAre(0, 0, 0, 0, 1));
  EXPECT_THAT(outputs(With(Ring(), {.inputs = {{"pinned", Vector({1, 0, 0, 0, 0})}}})).at("sizes").values(),
              ElementsAre(4, 4, 9, 7, 3));
  const Scene batch = With(Ring(), {.batch = {{"is_joint", Tensor({2, 5}, {0, 0, 0, 0, 0, 1, 0, 0, 0, 1})}}});
  EXPECT_THAT(outputs(batch).at("sizes").values(), ElementsAre(0, 0, 0, 0, 0, 4, 2, 4, 2, 0));
}

TEST(Linkage, RefusesALinkThatDoesNotJoinTwoOfItsBodies) {
  for (const double end : {-1, 3, 5}) {
    const Scene scene =
        With(Ring(), {.inputs = {{"links", Tensor({5, 2}, {0, 1, 1, 2, 2, 3, 3, end, 3, 4})}}});
    ExpectError(Bind(scene).status(), reason::kInvalidValue, "inputs.links[3][1]");
  }
}

TEST_P(Routines, AMessageShowsItsNumber) {
  for (const auto& [message, words] : std::vector<std::array<std::string, 2>>{
           {R"("it is %g here" % u[i])", "in iteration 1: it is -0.25 here"},
           {R"("cell %d is low" % (i + 40))", "cell 41 is low"}}) {
    const std::string source = absl::StrCat(
        "u: State[N]\ndef step(k, t):\n    for i in parallel(N):\n        assert u[i] > 0, ", message);
    ExpectError(RunScene(SceneOf(source, {{"u", Vector({1, -0.25, 3})}}), On(*device_)).status(),
                reason::kSimulationFailed, words);
  }
}

TEST_P(Routines, AProgramMayAskForFloat64) {
  const Scene scene = With(SceneOf("exact: Setting = False\nIN_FLOAT64 = exact\nu: State\ndef step(k, t):\n  "
                                   "  u = (u + 2**30) - 2**30",
                                   {{"u", Tensor(3)}}),
                           {.settings = {{"precision", std::string("float32")}}});
  EXPECT_EQ(Must(RunScene(scene, On(*device_))).outputs.at("u")[0], 0);
  EXPECT_EQ(Must(RunScene(With(scene, {.settings = {{"exact", true}}}), On(*device_))).outputs.at("u")[0], 3);
}

TEST(Routine, ThatIsMisusedIsRefused) {
  const auto expect = [](const Scene& scene, const std::string& old, const std::string& replacement,
                         const std::string& words) {
    EXPECT_THAT(Bind(Edited(scene, old, replacement)).status().message(), testing::HasSubstr(words));
  };
  expect(Chain(4), "method, inverse)", "method)", "after a method");
  expect(Chain(4), "solve(balance, u, misfit, method, inverse)", "method()", "no derivative of its own");
  expect(SceneOf(kBisection, {{"u", Vector({1})}, {"a", Tensor(1)}}), "return a < 100", "pass",
         "must return whether");
  expect(Chain(4), "method, inverse)", "1, inverse)", "the function itself");
  expect(Chain(4), "right, diagonal,", "right, right,", "four different Fields");
  expect(Chain(4), "weights: Field[N]", "weights: Field[N + 1]", "weights has shape [5], but");
  expect(Chain(4), "skew == 0", "stiffness > 0", "depends only on settings");
  expect(Chain(4), "\"unsolved\"", "\"%s\" % 1", "show one number");
  expect(Ring(), "is_joint, pinned)", "is_joint)", "three IntInputs");
  expect(Ring(), "(links, is_joint,", "(is_joint, links,", "shapes [A, 2], [A] and [B]");
  expect(Ring(), "plan.is_lone", "plan.is_alone", "the nearest is \"is_lone\"");
  expect(Ring(), "plan.is_lone[b]", "plan", "use its tables");
}

}  // namespace
}  // namespace pullback
