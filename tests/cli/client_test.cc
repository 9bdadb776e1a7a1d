// The C++ client against a real server on a loopback port, with gRPC's default limits.

#include "clients/cpp/client.h"

#include <chrono>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "clients/cli/formats/scene_file.h"
#include "gtest/gtest.h"
#include "server/server.h"

namespace pullback::client {
namespace {

// A lone particle with no stiffness falls freely: after n steps, x = x0 + n dt v + n (n + 1) / 2 dt^2 g.
constexpr double kDt = 0.01;
constexpr char kFreeParticle[] = R"(
simulator: mpm
settings: {grid: 16, dt: 0.01, steps: 10}
inputs: {x: [[0.5, 0.5]], v: [1, 0], gravity: [0, -2]}
outputs: [x]
objective: [{kind: squared_distance, output: x, target: [0.45, 0.59]}]
optimizer: {method: gradient_descent, learning_rate: 25, iterations: 4, variables: [v]}
)";

void ExpectNear(const Array& actual, const Array& expected) {
  ASSERT_EQ(actual.shape, expected.shape);
  for (size_t i = 0; i < expected.values.size(); ++i) {
    EXPECT_NEAR(actual.values[i], expected.values[i], 1e-10) << i;
  }
}

class ClientTest : public testing::Test {
 protected:
  v1::OptimizeRequest OptimizeRequest(int64_t iterations) const {
    v1::OptimizeRequest request;
    *request.mutable_scene() = scene_;
    *request.mutable_objective() = file_.request.objective();
    *request.mutable_optimizer() = file_.optimizer.value();
    request.mutable_optimizer()->set_iterations(iterations);
    return request;
  }

  v1::RolloutRequest TapedRollout() const {
    v1::RolloutRequest request;
    *request.mutable_selection() = file_.request.selection();
    request.set_keep_tape(true);
    return request;
  }

  std::unique_ptr<Server> server_ = Server::Start({.listen = "127.0.0.1:0", .device = "cpu"}).value();
  Client client_ = Client::Connect(server_->address()).value();
  cli::SceneFile file_ = cli::ParseScene(kFreeParticle, "free.yaml").value();
  v1::Scene& scene_ = *file_.request.mutable_scene();
};

TEST(Array, KeepsItsShapeAndTypeThroughATensor) {
  for (const v1::DType dtype : {v1::D_TYPE_FLOAT64, v1::D_TYPE_FLOAT32, v1::D_TYPE_INT32, v1::D_TYPE_INT64}) {
    const Array array{{1, 3}, {-2, 0, 7}, dtype};
    EXPECT_EQ(FromTensor(ToTensor(array)).value(), array);
  }
  EXPECT_FALSE(FromTensor(ToTensor({{3}, {1, 2}})).ok());
}

TEST(Array, SendsValuesThatItsIntegerTypeWouldChangeAsTheyAre) {
  for (const double value : {0.5, 0x1p31, -1e300}) {
    EXPECT_EQ(FromTensor(ToTensor({{}, {value}, v1::D_TYPE_INT32})).value(), Scalar(value));
  }
}

TEST_F(ClientTest, WritesWhatASceneFileDoes) {
  v1::RolloutRequest request;
  *request.mutable_selection() = Select({"x"}, {2, 5});
  *request.mutable_changes() = MakeChanges({{"v", Vector({0, 1})}}, {{"precision", "float32"}, {"steps", 5}});
  const v1::Scene scene = MakeScene("mpm", {{"grid", 16}, {"dt", kDt}, {"steps", 10}},
                                    {{"x", {{1, 2}, {0.5, 0.5}}}, {"gravity", Vector({0, -2})}});
  const RolloutResult run = client_.CreateSession(scene).value().Rollout(request).value();
  EXPECT_EQ(run.outputs.at("x").dtype, v1::D_TYPE_FLOAT32);
  EXPECT_NEAR(run.outputs.at("x").values.at(3), 0.5 + 5 * kDt - 2 * 15 * kDt * kDt, 1e-6);
  EXPECT_EQ(run.outputs, client_.CreateSession(scene_).value().Rollout(request).value().outputs);
  EXPECT_TRUE(MakeScene("", {{"flag", true}}, {}).settings().fields().at("flag").bool_value());
}

TEST_F(ClientTest, DescribesTheServerAndAScene) {
  EXPECT_EQ(client_.GetServerInfo().value().version(), PULLBACK_VERSION);
  const std::string name = client_.ListSimulators().value().at(0).name();
  EXPECT_EQ(client_.DescribeSimulator(name).value().name(), name);
  const v1::TensorLayout x = client_.Estimate(scene_).value().outputs().at("x");
  EXPECT_EQ(std::vector(x.shape().begin(), x.shape().end()), (std::vector<int64_t>{1, 1, 2}));
}

TEST_F(ClientTest, AssemblesTheFramesOfABatchMemberFirst) {
  scene_.mutable_inputs()->erase("v");
  (*scene_.mutable_batch())["v"] = ToTensor({{2, 2}, {1, 0, -1, 1}});
  v1::RolloutRequest request = TapedRollout();
  request.mutable_selection()->set_every(5);
  const RolloutResult run = client_.CreateSession(scene_).value().Rollout(request).value();
  EXPECT_EQ(run.steps, (std::vector<int64_t>{0, 5, 10}));
  EXPECT_EQ(run.member_statuses.size(), 2);
  ExpectNear(run.outputs.at("x"),
             {{2, 3, 1, 2}, {0.5, 0.5, 0.55, 0.497, 0.6, 0.489, 0.5, 0.5, 0.45, 0.547, 0.4, 0.589}});
}

TEST_F(ClientTest, TakesFramelessOutputsAndTheReportFromTheSummary) {
  // The members land at t = 0.5 and 0.6. With this many slots their times need an attachment.
  constexpr char kDrops[] = R"(
simulator: bounce
settings: {steps: 2, dt: 0.4, max_impacts: 512}
inputs: {restitution: 0.8, gravity: [0, -10], v: {shape: [600, 2], normal: {std: 0}}}
batch: {x: [[0, 1.25], [0, 1.8]]}
outputs: [impacts, {name: x, elements: [0]}, impact_time]
frames: [0, 2]
)";
  const v1::EvaluateRequest file = cli::ParseScene(kDrops, "drops.yaml").value().request;
  Session session = client_.CreateSession(file.scene()).value();
  v1::RolloutRequest request;
  *request.mutable_selection() = file.selection();
  const RolloutResult run = session.Rollout(request).value();
  ExpectNear(run.outputs.at("x"), {{2, 2, 1, 2}, {0, 1.25, 0, 0.75, 0, 1.8, 0, 0.76}});
  EXPECT_EQ(run.outputs.at("impacts"), (Array{{2, 600}, std::vector(1200, 1.0), v1::D_TYPE_INT32}));
  const Array& times = run.outputs.at("impact_time");
  ASSERT_EQ(times.shape, (std::vector<int64_t>{2, 600, 512}));
  EXPECT_NEAR(times.values[0], 0.5, 1e-12);
  EXPECT_NEAR(times.values[times.values.size() - 512], 0.6, 1e-12);
  EXPECT_EQ(run.report.events(), 1200);

  request.mutable_selection()->mutable_outputs()->DeleteSubrange(1, 2);
  const RolloutResult counts = session.Rollout(request).value();
  EXPECT_TRUE(counts.steps.empty());
  EXPECT_EQ(counts.outputs, (Arrays{{"impacts", run.outputs.at("impacts")}}));
}

TEST_F(ClientTest, DifferentiatesOnATapeUntilItIsDeleted) {
  Session session = client_.CreateSession(scene_).value();
  const std::string tape = session.Rollout(TapedRollout()).value().tape_id;
  const Arrays cotangents = {{"x", {{1, 1, 2}, {1, 3}}}};
  ExpectNear(session.Vjp(tape, cotangents, {"v"}).value().gradients.at("v"), {{2}, {10 * kDt, 30 * kDt}});
  ExpectNear(session.Jvp(tape, {{"gravity", {{2}, {0, 1}}}}).value().tangents.at("x"),
             {{1, 1, 2}, {0, 55 * kDt * kDt}});
  ASSERT_TRUE(session.DeleteTape(tape).ok());
  EXPECT_EQ(session.Vjp(tape, cotangents, {"v"}).status().code(), absl::StatusCode::kNotFound);
}

TEST_F(ClientTest, StreamsFramesUntilItIsToldToStop) {
  Session session = client_.CreateSession(scene_).value();
  v1::RolloutRequest request = TapedRollout();
  request.mutable_selection()->set_every(5);
  std::vector<Frame> frames;
  const auto keep = [&](const Frame& frame) {
    frames.push_back(frame);
    return true;
  };
  const RolloutResult run = session.Frames(request, keep).value();
  ASSERT_EQ(frames.size(), 3);
  EXPECT_EQ(frames[1].index, 1);
  EXPECT_EQ(frames[1].step, 5);
  ExpectNear(frames[1].outputs.at("x"), {{1, 2}, {0.55, 0.497}});
  EXPECT_EQ(run.steps, (std::vector<int64_t>{0, 5, 10}));
  EXPECT_TRUE(run.outputs.empty());
  EXPECT_TRUE(session.DeleteTape(run.tape_id).ok());

  int calls = 0;
  EXPECT_TRUE(absl::IsCancelled(session.Frames(request, [&](const Frame&) { return ++calls < 2; }).status()));
  EXPECT_EQ(calls, 2);
  EXPECT_TRUE(client_.ListSessions().value().at(0).tape_ids().empty());
}

TEST_F(ClientTest, RefusesALargeArrayWithMoreValuesThanItsShape) {
  (*scene_.mutable_inputs())["x"] = ToTensor({{100'000, 2}, std::vector(400'000, 0.5)});
  EXPECT_TRUE(absl::IsInvalidArgument(client_.CreateSession(scene_).status()));
}

TEST_F(ClientTest, GivesJacobiansOfASceneAndOfASession) {
  v1::JacobianRequest request;
  *request.mutable_selection() = Select({"x", "v"});
  request.add_wrt("v");
  request.add_wrt("gravity");
  const JacobianResult of_session = client_.CreateSession(scene_).value().Jacobian(request).value();
  const auto diagonal = [](double value) { return Array{{1, 1, 2, 2}, {value, 0, 0, value}}; };
  ExpectNear(of_session.outputs.at("x"), {{1, 1, 2}, {0.6, 0.489}});
  ExpectNear(of_session.jacobians.at("x").at("v"), diagonal(10 * kDt));
  ExpectNear(of_session.jacobians.at("x").at("gravity"), diagonal(55 * kDt * kDt));
  ExpectNear(of_session.jacobians.at("v").at("v"), diagonal(1));
  *request.mutable_scene() = scene_;
  EXPECT_EQ(client_.Jacobian(request).value().jacobians, of_session.jacobians);
}

TEST_F(ClientTest, PushesSeveralTangentsAtOnce) {
  Session session = client_.CreateSession(scene_).value();
  v1::JvpRequest request;
  request.set_tape_id(session.Rollout(TapedRollout()).value().tape_id);
  *request.mutable_tangents() = ToTensors({{"v", {{2, 2}, {1, 0, 0, 3}}}});
  request.set_directions(2);
  ExpectNear(session.Jvp(request).value().tangents.at("x"), {{2, 1, 1, 2}, {10 * kDt, 0, 0, 30 * kDt}});
}

TEST_F(ClientTest, CarriesTheCurrentStateToAnotherSession) {
  Session session = client_.CreateSession(scene_).value();
  ASSERT_TRUE(session.Rollout().ok());
  v1::RolloutRequest request;
  *request.mutable_changes() = session.CurrentState().value();
  const RolloutResult run = client_.CreateSession(scene_).value().Rollout(request).value();
  ExpectNear(run.outputs.at("x"), {{1, 1, 2}, {0.5 + 20 * kDt, 0.5 - 2 * 210 * kDt * kDt}});
}

TEST_F(ClientTest, StudiesASessionsScene) {
  const Session session = client_.CreateSession(scene_).value();
  EXPECT_EQ(session.Estimate().value().outputs().at("x").shape_size(), 3);
  v1::CheckGradientRequest check;
  check.add_wrt("v");
  EXPECT_TRUE(session.CheckGradient(check).value().passed());
  v1::OptimizeRequest request = OptimizeRequest(1);
  request.clear_scene();
  ExpectNear(session.Optimize(request).value().best_inputs.at("v"), Vector({0.25, 0.505}));
}

TEST_F(ClientTest, EndsCallsOfEachKindAtTheirDeadlineOrWhenStopped) {
  Session session = client_.CreateSession(scene_).value();
  std::stop_source stopped;
  stopped.request_stop();
  for (const auto& [options, code] :
       {std::pair{CallOptions{.timeout = std::chrono::seconds(-1)}, absl::StatusCode::kDeadlineExceeded},
        std::pair{CallOptions{.stop = stopped.get_token()}, absl::StatusCode::kCancelled},
        std::pair{CallOptions{.timeout = std::chrono::milliseconds::max()}, absl::StatusCode::kOk}}) {
    EXPECT_EQ(client_.GetServerInfo(options).status().code(), code);
    EXPECT_EQ(client_.CreateSession(scene_, options).status().code(), code);
    EXPECT_EQ(client_.Evaluate(file_.request, options).status().code(), code);
    EXPECT_EQ(client_.Optimize(OptimizeRequest(1), {}, options).status().code(), code);
    EXPECT_EQ(session.Describe(options).status().code(), code);
    EXPECT_EQ(session.Rollout({}, options).status().code(), code);
    EXPECT_EQ(session.Drive({}, options).status().code(), code);
  }
}

TEST_F(ClientTest, RefusesCallsOnASessionThatWasClosedOrMoved) {
  Session first = client_.CreateSession(scene_).value();
  Session second = std::move(first);
  EXPECT_FALSE(first.Rollout().ok());  // NOLINT(bugprone-use-after-move)
  ASSERT_TRUE(second.Close().ok());
  EXPECT_FALSE(second.Rollout().ok());
}

TEST_F(ClientTest, UpdatesASession) {
  Session session = client_.CreateSession(scene_).value();
  const uint64_t version = session.Describe().value().state_version();
  const Array v{{2}, {3, 4}};
  v1::UpdateSessionRequest request;
  (*request.mutable_changes()->mutable_inputs())["v"] = ToTensor(v);
  EXPECT_GT(session.Update(request).value().state_version(), version);
  EXPECT_EQ(session.ReadInputs({"v"}).value().at("v"), v);
}

TEST_F(ClientTest, FreesEachSessionOnceItsOwnerIsGone) {
  {
    Session first = client_.CreateSession(scene_).value();
    Session second = client_.CreateSession(scene_).value();
    const std::string kept = second.id();
    first = std::move(second);
    const std::vector<v1::Session> sessions = client_.ListSessions().value();
    ASSERT_EQ(sessions.size(), 1);
    EXPECT_EQ(sessions[0].id(), kept);
  }
  EXPECT_TRUE(client_.ListSessions().value().empty());
}

TEST_F(ClientTest, MovesTensorsPastTheMessageLimitBothWays) {
  constexpr int64_t kParticles = 400'000;
  Array v{{kParticles, 2}, std::vector<double>(2 * kParticles)};
  std::iota(v.values.begin(), v.values.end(), 0);
  for (double& value : v.values) value *= 1e-7;
  (*scene_.mutable_inputs())["x"] = ToTensor({v.shape, std::vector(v.values.size(), 0.5)});
  (*scene_.mutable_inputs())["v"] = ToTensor(v);
  (*scene_.mutable_settings()->mutable_fields())["steps"].set_number_value(1);
  v1::RolloutRequest request = TapedRollout();
  request.mutable_selection()->mutable_outputs(0)->set_name("v");
  request.mutable_selection()->add_frames(0);
  Session session = client_.CreateSession(scene_).value();
  const RolloutResult run = session.Rollout(request).value();
  // Frame 0 is the input itself, so its VJP is the identity. EXPECT_EQ would print every value.
  EXPECT_TRUE(run.outputs.at("v").values == v.values);
  EXPECT_TRUE(session.Vjp(run.tape_id, run.outputs, {"v"}).value().gradients.at("v") == v);
}

TEST_F(ClientTest, EvaluatesAndChecksAnObjective) {
  file_.request.add_wrt("v");
  const EvaluateResult result = client_.Evaluate(file_.request).value();
  EXPECT_NEAR(result.loss.value(), 0.15 * 0.15 + 0.101 * 0.101, 1e-12);
  ExpectNear(result.gradients.at("v"), {{2}, {2 * 0.15 * 10 * kDt, -2 * 0.101 * 10 * kDt}});

  v1::CheckGradientRequest check;
  *check.mutable_scene() = scene_;
  check.add_wrt("v");
  EXPECT_TRUE(client_.CheckGradient(check).value().passed());
}

TEST_F(ClientTest, ReportsEachIteration) {
  // At this rate each step halves the distance from v to the answer, [-0.5, 1.01].
  std::vector<int64_t> iterations;
  const auto record = [&](const Progress& progress) {
    iterations.push_back(progress.iteration);
    return true;
  };
  const Progress last = client_.Optimize(OptimizeRequest(2), record).value();
  EXPECT_EQ(iterations, (std::vector<int64_t>{0, 1, 2}));
  EXPECT_EQ(last.stop_reason, "iterations");
  ExpectNear(last.best_inputs.at("v"), {{2}, {-0.5 + 1.5 / 4, 1.01 - 1.01 / 4}});
}

TEST_F(ClientTest, CancelsAnOptimisation) {
  v1::OptimizeRequest endless = OptimizeRequest(1'000'000);
  endless.mutable_optimizer()->set_learning_rate(1e-6);
  int calls = 0;
  EXPECT_TRUE(
      absl::IsCancelled(client_.Optimize(endless, [&](const Progress&) { return ++calls < 3; }).status()));
  EXPECT_EQ(calls, 3);

  std::stop_source stop;
  const auto request_stop = [&](const Progress&) {
    stop.request_stop();
    return true;
  };
  EXPECT_TRUE(absl::IsCancelled(client_.Optimize(endless, request_stop, stop.get_token()).status()));
}

TEST_F(ClientTest, AsksForNormsAndATruncatedGradient) {
  Session session = client_.CreateSession(scene_).value();
  v1::VjpRequest request;
  request.set_tape_id(session.Rollout(TapedRollout()).value().tape_id);
  *request.mutable_cotangents() = ToTensors({{"x", {{1, 1, 2}, {1, 0}}}});
  request.add_wrt("gravity");
  request.set_adjoint_norms(true);
  request.set_truncate(1);
  const VjpResult result = session.Vjp(request).value();
  ExpectNear(result.gradients.at("gravity"), {{2}, {kDt * kDt, 0}});
  ExpectNear(result.adjoint_norms.value_or(Array{}), {{11}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}});
}

constexpr char kPushedBall[] = R"(
simulator: balls
settings: {dt: 0.5, steps: 10}
inputs: {x: [[0, 0]], radius: 1, mass: 2}
)";

TEST_F(ClientTest, DrivesASessionAndWalksBack) {
  Session session =
      client_.CreateSession(cli::ParseScene(kPushedBall, "ball.yaml").value().request.scene()).value();
  v1::StepOpen open;
  open.add_wrt("mass");
  Drive drive = session.Drive(open).value();
  EXPECT_EQ(drive.steps(), 10);
  ExpectNear(drive.frame().at("v"), {{1, 2}, {0, 0}});
  ExpectNear(drive.Step({{"force", {{2}, {4, 0}}}}).value().at("v"), {{1, 2}, {1, 0}});
  ASSERT_TRUE(drive.Stop().ok());
  EXPECT_TRUE(drive.frame().contains("impact_time"));
  EXPECT_EQ(session.Describe().value().current_step(), 1);
  ExpectNear(drive.Back({{"v", {{1, 2}, {1, 0}}}}).value().at("force"), {{2}, {0.25, 0}});
  ExpectNear(drive.Back({}).value().at("mass"), {{}, {-0.5}});
  EXPECT_TRUE(absl::IsFailedPrecondition(drive.Back({}).status()));

  drive = session.Drive().value();
  const absl::Status status = drive.Step({{"force", {{3}, {1, 2, 3}}}}).status();
  EXPECT_EQ(ErrorDetails(status).value_or(v1::Status()).violation().field(), "inputs.force");
  // One that is dropped changes nothing.
  EXPECT_TRUE(session.Drive().value().Step({}).ok());
  EXPECT_EQ(session.Describe().value().state_version(), 2);
}

TEST_F(ClientTest, GivesTheDetailsOfAnError) {
  (*scene_.mutable_inputs())["gravity"] = ToTensor({{}, {-9.8}});
  const absl::Status status = client_.CreateSession(scene_).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_EQ(ErrorDetails(status).value().violation().field(), "inputs.gravity");
}

TEST_F(ClientTest, NamesAServerThatHasGone) {
  const std::string address = server_->address();
  server_.reset();
  const absl::Status status = Client::Connect(address).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_TRUE(absl::StrContains(status.message(), "cannot reach a Pullback server at " + address)) << status;
}

}  // namespace
}  // namespace pullback::client
