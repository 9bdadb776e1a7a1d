// The C++ client's part in test_agreement.py, which says what it does.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "clients/cpp/client.h"

namespace pullback::client {
namespace {

constexpr int64_t kSide = 1024;
constexpr std::streamsize kHeightBytes = kSide * kSide * sizeof(double);

absl::Status PrintGradient(const Client& client) {
  absl::StatusOr<Session> ball = client.CreateSession(MakeScene("bounce", {{"steps", 1}, {"dt", 0.8}},
                                                                {{"x", {{1, 2}, {0, 1.25}}},
                                                                 {"v", {{2}, {2, -1}}},
                                                                 {"gravity", {{2}, {0, -10}}},
                                                                 {"restitution", {{}, {0.8}}}}));
  if (!ball.ok()) return ball.status();
  const absl::StatusOr<std::string> snapshot = ball->Export();
  if (!snapshot.ok()) return snapshot.status();
  ball = client.ImportSession(*snapshot);
  if (ball.ok()) ball = client.AttachSession(ball->Release());
  if (!ball.ok()) return ball.status();
  v1::RolloutRequest request;
  request.set_keep_tape(true);
  const absl::StatusOr<RolloutResult> run = ball->Rollout(request);
  if (!run.ok()) return run.status();
  const absl::StatusOr<VjpResult> vjp =
      ball->Vjp(run->tape_id, {{"x", {{1, 1, 2}, {1, 1}}}}, {"v", "restitution"});
  if (!vjp.ok()) return vjp.status();
  const std::vector<double>& by_v = vjp->gradients.at("v").values;
  std::cout << std::setprecision(std::numeric_limits<double>::max_digits10) << '[' << by_v[0] << ", "
            << by_v[1] << ", " << vjp->gradients.at("restitution").values[0] << "]\n";
  return absl::OkStatus();
}

absl::Status StepWater(const Client& client, const std::string& from, const std::string& to) {
  Array height{{kSide, kSide}, std::vector<double>(kSide * kSide)};
  if (!std::ifstream(from, std::ios::binary)
           .read(reinterpret_cast<char*>(height.values.data()), kHeightBytes)) {
    return absl::InvalidArgumentError("cannot read " + from);
  }
  v1::EvaluateRequest request;
  *request.mutable_scene() =
      MakeScene("wave", {{"steps", 1}, {"dt", 0.5}, {"dx", 1}}, {{"height", height}, {"speed", {{}, {1}}}});
  request.mutable_selection()->add_outputs()->set_name("height");
  const absl::StatusOr<EvaluateResult> water = client.Evaluate(std::move(request));
  if (!water.ok()) return water.status();
  const std::vector<double>& values = water->outputs.at("height").values;
  std::ofstream file(to, std::ios::binary);
  file.write(reinterpret_cast<const char*>(values.data()),
             static_cast<std::streamsize>(values.size() * sizeof(double)));
  return file.flush() ? absl::OkStatus() : absl::InvalidArgumentError("cannot write " + to);
}

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

absl::Status Probe(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3) return absl::InvalidArgumentError("usage: probe ADDRESS HEIGHT_IN HEIGHT_OUT");
  const absl::StatusOr<Client> client =
      Client::Connect(arguments[0], {.timeout = std::chrono::seconds(60),
                                     .token = Variable("PULLBACK_TOKEN"),
                                     .tls_ca = Variable("PULLBACK_TLS_CA"),
                                     .tls_cert = Variable("PULLBACK_TLS_CERT"),
                                     .tls_key = Variable("PULLBACK_TLS_KEY")});
  if (!client.ok()) return client.status();
  if (absl::Status status = PrintGradient(*client); !status.ok()) return status;
  return StepWater(*client, arguments[1], arguments[2]);
}

}  // namespace
}  // namespace pullback::client

int main(int argc, char** argv) {
  const absl::Status status = pullback::client::Probe({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
