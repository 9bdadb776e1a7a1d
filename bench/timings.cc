// Times a rollout and its VJP through gRPC on loopback, on the CPU and on a GPU if there is one, and compares
// their gradients. It needs no Python, so it runs from the bundle.
//
// Usage: pullback_bench [--threads N] [--tape-memory BYTES] [--steps N] [--rounds N] SCENE...

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "clients/cli/formats/scene_file.h"
#include "clients/cpp/client.h"
#include "core/base/errors.h"
#include "core/base/tensor.h"
#include "server/server.h"

namespace pullback {
namespace {

// A GPU builds its graphs on the second run.
constexpr int kWarmUpRounds = 2;
// Float32 rollouts with contact drift apart by rounding.
constexpr double kTolerance = 1e-2;

struct Timing {
  std::vector<double> rollout_ms;
  std::vector<double> total_ms;
  client::Arrays gradients;
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

absl::StatusOr<Timing> Time(const Server& server, const v1::EvaluateRequest& request, int64_t rounds) {
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Connect(server.address()));
  ASSIGN_OR_RETURN(client::Session session, client.CreateSession(request.scene()));
  ASSIGN_OR_RETURN(const client::Arrays cotangents, client::FromTensors(request.cotangents()));
  v1::RolloutRequest rollout;
  *rollout.mutable_selection() = request.selection();
  rollout.set_keep_tape(true);
  Timing timing;
  for (int64_t round = -kWarmUpRounds; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [&] {
      return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    };
    ASSIGN_OR_RETURN(const client::RolloutResult run, session.Rollout(rollout));
    if (round >= 0) timing.rollout_ms.push_back(elapsed());
    ASSIGN_OR_RETURN(const client::VjpResult vjp,
                     session.Vjp(run.tape_id, cotangents, {request.wrt().begin(), request.wrt().end()}));
    RETURN_IF_ERROR(session.DeleteTape(run.tape_id));
    if (round >= 0) timing.total_ms.push_back(elapsed());
    timing.gradients = vjp.gradients;
  }
  return timing;
}

double Difference(const client::Arrays& gradients, const client::Arrays& reference) {
  double worst = 0;
  for (const auto& [name, array] : reference) {
    worst = std::max(
        worst, RelativeDifference({array.shape, gradients.at(name).values}, {array.shape, array.values}));
  }
  return worst;
}

absl::Status Run(const std::vector<std::string>& arguments) {
  ServerOptions options{.listen = "127.0.0.1:0"};
  std::map<std::string, int64_t> flags = {
      {"--threads", 0}, {"--tape-memory", options.tape_memory}, {"--steps", 0}, {"--rounds", 9}};
  std::vector<std::string> scenes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto flag = flags.find(arguments[i]);
    if (flag == flags.end()) {
      scenes.push_back(arguments[i]);
      continue;
    }
    ++i;
    if (i == arguments.size() || !absl::SimpleAtoi(arguments[i], &flag->second) || flag->second < 1) {
      return absl::InvalidArgumentError(flag->first + " needs a positive whole number");
    }
  }
  if (scenes.empty()) return absl::InvalidArgumentError("name a scene file with `cotangents` and `wrt`");
  options.threads = static_cast<int>(flags["--threads"]);
  options.tape_memory = flags["--tape-memory"];

  std::vector<std::unique_ptr<Server>> servers;
  for (const char* device : {"cpu", "cuda"}) {
    options.device = device;
    absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
    if (!server.ok() && (servers.empty() || !absl::IsUnavailable(server.status()))) return server.status();
    std::cout << (server.ok() ? (*server)->device_description() : std::string(server.status().message()))
              << "\n";
    if (server.ok()) servers.push_back(*std::move(server));
  }

  std::cout << "\n| Scene | Device | Rollout, ms | With VJP, ms | Best, ms | Gradient against the CPU's "
               "|\n|---|---|---:|---:|---:|---:|\n";
  absl::Status verdict;
  for (const std::string& path : scenes) {
    ASSIGN_OR_RETURN(cli::SceneFile file, cli::ReadSceneFile(path));
    if (flags["--steps"] > 0) {
      (*file.request.mutable_scene()->mutable_settings()->mutable_fields())["steps"].set_number_value(
          static_cast<double>(flags["--steps"]));
    }
    client::Arrays reference;
    for (const std::unique_ptr<Server>& server : servers) {
      ASSIGN_OR_RETURN(const Timing timing, Time(*server, file.request, flags["--rounds"]));
      if (server == servers.front()) reference = timing.gradients;
      const double difference = Difference(timing.gradients, reference);
      if (difference > kTolerance)
        verdict = absl::InternalError("the GPU's gradient differs from the CPU's on " + path);
      std::cout << absl::StrFormat("| %s | %s | %.1f | %.1f | %.1f | %.1e |\n", path,
                                   server == servers.front() ? "cpu" : "cuda", Median(timing.rollout_ms),
                                   Median(timing.total_ms), std::ranges::min(timing.total_ms), difference);
    }
  }
  return verdict;
}

}  // namespace
}  // namespace pullback

int main(int argc, char** argv) {
  const absl::Status status = pullback::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
