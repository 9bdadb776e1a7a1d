// A GPU server spreads sessions over its GPUs, and runs the simulators that have no GPU version on a CPU.

#include <arpa/inet.h>
#include <google/protobuf/wrappers.pb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "clients/cli/formats/scene_file.h"
#include "clients/cpp/client.h"
#include "grpcpp/channel.h"
#include "grpcpp/impl/codegen/client_unary_call.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "proto/attachment.h"
#include "server/server.h"
#include "tests/support/fixtures.h"
#include "tests/support/gpu_like_device.h"

namespace pullback {
namespace {

constexpr char kCpuOnly[] = R"(
simulator: hybrid
settings: {steps: 4, dt: 0.2}
model: {state: [y, v], flow: {y: v, v: -10}, events: [{when: y, direction: falling, set: {v: -restitution * v}}]}
inputs: {y: 1.25, v: 0, restitution: 0.8}
objective: [{kind: squared_distance, output: y, target: 0.6}]
optimizer: {method: lbfgs, variables: [restitution]}
)";
constexpr char kEitherDevice[] =
    "{simulator: mpm, settings: {grid: 16, dt: 0.01, steps: 1}, inputs: {x: [[0.5, 0.5]]}}";

// The value of one gauge at the metrics endpoint on this loopback address.
double ReadGauge(const std::string& address, const std::string& name) {
  const sockaddr_in peer{.sin_family = AF_INET,
                         .sin_port = htons(std::stoi(address.substr(address.find(':') + 1))),
                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(connect(connection, reinterpret_cast<const sockaddr*>(&peer), sizeof(peer)), 0);
  const std::string request = "GET /metrics HTTP/1.0\r\n\r\n";
  EXPECT_EQ(write(connection, request.data(), request.size()), std::ssize(request));
  std::string page;
  for (char c = 0; read(connection, &c, 1) == 1;) page += c;
  close(connection);
  return std::stod(page.substr(page.find("\n" + name + " ")).substr(name.size() + 2));
}

class GpuServer : public testing::Test {
 protected:
  // The kinds of the devices that a session with a tape takes memory on.
  std::vector<std::string> DevicesUsedBy(const char* scene) const {
    const v1::GetServerInfoResponse before = Must(client_.GetServerInfo());
    client::Session session = Must(client_.CreateSession(Must(cli::ParseScene(scene, "")).request.scene()));
    v1::RolloutRequest request;
    request.set_keep_tape(true);
    Must(session.Rollout(request));
    const v1::GetServerInfoResponse after = Must(client_.GetServerInfo());
    std::vector<std::string> kinds;
    for (int i = 0; i < after.devices_size(); ++i) {
      if (after.devices(i).memory_used() > before.devices(i).memory_used())
        kinds.push_back(after.devices(i).kind());
    }
    return kinds;
  }

  const std::unique_ptr<Server> server_ = Must(
      Server::Start({.device = "cuda", .threads = 3, .device_memory = 1 << 26}, OpenDevices("gpu_like")));
  const client::Client client_{server_->InProcessChannel()};
};

TEST_F(GpuServer, ListsTheCpuWithItsThreadsAndMemory) {
  const v1::GetServerInfoResponse info = Must(client_.GetServerInfo());
  ASSERT_EQ(info.devices_size(), 2);
  EXPECT_EQ(info.devices(0).kind(), "cuda");
  EXPECT_EQ(info.devices(1).kind(), "cpu");
  EXPECT_THAT(info.devices(1).description(), testing::EndsWith("3 threads"));
  EXPECT_EQ(info.devices(1).memory_limit(), 1 << 26);
}

TEST_F(GpuServer, PlacesASessionByItsSimulator) {
  EXPECT_THAT(DevicesUsedBy(kCpuOnly), testing::ElementsAre("cpu"));
  EXPECT_THAT(DevicesUsedBy(kEitherDevice), testing::ElementsAre("cuda"));
}

class AutomaticPlacement : public testing::Test {
 protected:
  client::Client Connect(const std::string& device) const {
    return Must(client::Client::Connect(server_->address(), {.device = device}));
  }
  static client::Session Open(const client::Client& client, const std::string& scene) {
    return Must(client.CreateSession(Must(cli::ParseScene(scene, "")).request.scene()));
  }
  double StepsOn(const std::string& device) const {
    return ReadGauge(server_->metrics_address(),
                     "pullback_steps_total{device=\"" + device + "\",simulator=\"mpm\"}");
  }

  const std::unique_ptr<Server> server_ = [] {
    std::vector<std::unique_ptr<Device>> fast;
    fast.push_back(std::make_unique<GpuLikeDevice>(GpuLikeDevice::Options{.slice_work = 1 << 26}));
    return Must(Server::Start({.listen = "127.0.0.1:0", .metrics_listen = "127.0.0.1:0"}, std::move(fast)));
  }();
};

TEST_F(AutomaticPlacement, GoesByTheSizeOfEachCallUnlessTheCallerInsists) {
  v1::RolloutRequest large;
  (*large.mutable_changes()->mutable_inputs())["x"] =
      MakeTensor(v1::D_TYPE_FLOAT64, {4000, 2}, std::vector<double>(8000, 0.5));
  for (const auto& [device, small_on, large_on] :
       {std::tuple{"auto", "cpu", "cuda:0"}, {"cuda", "cuda:0", "cuda:0"}, {"cpu", "cpu", "cpu"}}) {
    SCOPED_TRACE(device);
    client::Session session = Open(Connect(device), kEitherDevice);
    EXPECT_EQ(Must(session.Describe()).device(), small_on);
    for (const auto& [request, expected] : {std::pair{v1::RolloutRequest(), small_on}, {large, large_on}}) {
      const double before = StepsOn(expected);
      Must(session.Rollout(request));
      EXPECT_EQ(StepsOn(expected), before + 1);
    }
  }
}

TEST_F(AutomaticPlacement, KeepsSerialWorkAndManyBarriersOnTheCpu) {
  const auto device_of = [&](const std::string& loops, int size) {
    const std::string scene = "{simulator: program, settings: {dt: 1, steps: 1}, inputs: {u: {shape: [" +
                              std::to_string(size) +
                              "], normal: {}}}, model: {source: \"u: State[N]\\ndef step(k, t):\\n " + loops +
                              "\\n        u[i] = sin(u[i])\"}}";
    return Must(Open(Connect("auto"), scene).Describe()).device();
  };
  EXPECT_EQ(device_of("for i in parallel(N):", 400000), "cuda:0");
  EXPECT_EQ(device_of("for i in range(N):", 400000), "cpu");
  EXPECT_EQ(device_of("for n in range(4000):\\n  for i in parallel(N):", 2048), "cpu");
}

TEST_F(AutomaticPlacement, KeepsOneImplicitClothOnTheCpuUnlessItIsLarge) {
  const auto device_of = [&](const std::string& nodes, const std::string& springs) {
    const std::string scene =
        "{simulator: springs, settings: {dt: 1, steps: 1, integrator: avf}, inputs: {x: {shape: [" + nodes +
        ", 3], normal: {}}, edges: [0, 1], rest_length: 1, stiffness: {shape: [" + springs +
        "], uniform: {low: 1, high: 2}}}}";
    return Must(Open(Connect("auto"), scene).Describe()).device();
  };
  EXPECT_EQ(device_of("1024", "4000"), "cpu");
  EXPECT_EQ(device_of("100000", "400000"), "cuda:0");
}

TEST(DeviceHeader, IsRefusedIfItNamesNoDeviceOfTheServer) {
  const auto server = Must(Server::Start({.listen = "127.0.0.1:0", .device = "cpu"}));
  const auto error_for = [&](const std::string& device) {
    return client::Client::Connect(server->address(), {.device = device}).status().ToString();
  };
  EXPECT_THAT(error_for("cuda"), testing::HasSubstr("device is cuda, but this server has no GPU"));
  EXPECT_THAT(error_for("gpu"), testing::HasSubstr("must be auto, cpu or cuda"));
}

TEST(GpuServerMetrics, CountTheMemoryOfBothDevices) {
  const auto server =
      Must(Server::Start({.metrics_listen = "127.0.0.1:0", .device = "cuda"}, OpenDevices("gpu_like")));
  const client::Client both(server->InProcessChannel());
  const client::Session on_cpu =
      Must(both.CreateSession(Must(cli::ParseScene(kCpuOnly, "")).request.scene()));
  const client::Session on_gpu =
      Must(both.CreateSession(Must(cli::ParseScene(kEitherDevice, "")).request.scene()));
  const v1::GetServerInfoResponse info = Must(both.GetServerInfo());
  ASSERT_GT(std::min(info.devices(0).memory_used(), info.devices(1).memory_used()), 0);
  for (const v1::Device& device : info.devices()) {
    EXPECT_EQ(ReadGauge(server->metrics_address(),
                        "pullback_device_memory_bytes{device=\"" + device.name() + "\"}"),
              device.memory_used());
  }
}

TEST_F(GpuServer, AnswersStatelessCallsAsACpuServerDoes) {
  const cli::SceneFile file = Must(cli::ParseScene(kCpuOnly, ""));
  const v1::Scene& scene = file.request.scene();
  const std::unique_ptr<Server> cpu_server = Must(Server::Start({.device = "cpu", .threads = 3}));
  const client::Client cpu(cpu_server->InProcessChannel());
  EXPECT_EQ(Must(cpu.GetServerInfo()).devices_size(), 1);
  EXPECT_EQ(Must(client_.Estimate(scene)).rollout_bytes(), Must(cpu.Estimate(scene)).rollout_bytes());
  EXPECT_EQ(Must(client_.Evaluate(file.request)).outputs, Must(cpu.Evaluate(file.request)).outputs);

  v1::CheckGradientRequest check;
  *check.mutable_scene() = scene;
  check.add_wrt("restitution");
  EXPECT_TRUE(Must(client_.CheckGradient(check)).passed());

  // It ends at y = 1.5 restitution − 0.45.
  v1::OptimizeRequest optimize;
  *optimize.mutable_scene() = scene;
  *optimize.mutable_objective() = file.request.objective();
  *optimize.mutable_optimizer() = file.optimizer.value();
  const client::Progress last = Must(client_.Optimize(optimize));
  EXPECT_NEAR(last.best_inputs.at("restitution").values.at(0), 0.7, 1e-9);
  EXPECT_EQ(last.best_report.events(), 1);
}

class TwoGpus : public testing::Test {
 protected:
  TwoGpus() {
    std::vector<std::unique_ptr<Device>> devices = OpenDevices("gpu_like", 2);
    first_ = static_cast<GpuLikeDevice*>(devices[0].get());
    server_ = Must(Server::Start({.metrics_listen = "127.0.0.1:0", .device = "cuda"}, std::move(devices)));
  }

  client::Client client() const { return client::Client(server_->InProcessChannel()); }
  client::Session Open(int particles) const {
    const client::Array x{{particles, 2}, std::vector<double>(size_t{2} * particles, 0.5)};
    return Must(client().CreateSession(
        client::MakeScene("mpm", {{"grid", 16}, {"dt", 0.01}, {"steps", 1}}, {{"x", x}})));
  }
  static std::string DeviceOf(const client::Session& session) { return Must(session.Describe()).device(); }

  bool IsServing() const {
    // On the wire these are the health check's messages.
    const google::protobuf::StringValue service;
    google::protobuf::Int32Value status;
    grpc::ClientContext context;
    const grpc::internal::RpcMethod check("/grpc.health.v1.Health/Check",
                                          grpc::internal::RpcMethod::NORMAL_RPC);
    EXPECT_TRUE(grpc::internal::BlockingUnaryCall(server_->InProcessChannel().get(), check, &context, service,
                                                  &status)
                    .ok());
    return status.value() == 1;
  }

  GpuLikeDevice* first_;
  std::unique_ptr<Server> server_;
};

TEST_F(TwoGpus, ASessionGoesWhereTheMostMemoryIsFree) {
  client::Session large = Open(20'000);
  const client::Session small = Open(1);
  const std::string taken = DeviceOf(large);
  EXPECT_THAT((std::vector{taken, DeviceOf(small)}), testing::UnorderedElementsAre("cuda:0", "cuda:1"));
  EXPECT_EQ(DeviceOf(Open(1)), DeviceOf(small));
  ASSERT_EQ(large.Close(), absl::OkStatus());
  EXPECT_EQ(DeviceOf(Open(1)), taken);
}

TEST_F(TwoGpus, APoisonedOneFailsItsSessionsAndTheHealthCheck) {
  client::Session lost = Open(1);
  client::Session spared = Open(1);
  if (DeviceOf(lost) != "cuda:0") std::swap(lost, spared);
  const client::Arrays expected = Must(spared.Rollout()).outputs;
  ASSERT_TRUE(IsServing());

  first_->Break();
  EXPECT_EQ(client::ErrorDetails(lost.Rollout().status())->reason(), "DEVICE_FAILED");
  EXPECT_THAT(std::string(lost.Rollout().status().message()),
              testing::ContainsRegex("until the server restarts.*exported: the device broke"));
  for (int tries = 0; tries < 6000 && IsServing(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_FALSE(IsServing());
  EXPECT_EQ(Must(client().GetServerInfo()).devices(0).failure(), "the device broke");
  EXPECT_EQ(ReadGauge(server_->metrics_address(), "pullback_device_failed{device=\"cuda:0\"}"), 1);

  EXPECT_EQ(Must(spared.Rollout()).outputs, expected);
  client::Session rescued = Must(client().ImportSession(Must(lost.Export())));
  EXPECT_EQ(DeviceOf(rescued), "cuda:1");
  EXPECT_EQ(Must(rescued.Rollout()).outputs, expected);
}

}  // namespace
}  // namespace pullback
