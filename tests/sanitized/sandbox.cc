#include "tests/sanitized/sandbox.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>

#include "core/exec/cpu/cpu_device.h"
#include "proto/attachment.h"

namespace pullback::fuzz {
namespace {

ServerState& SharedServerState() {
  static Log log(LogLevel::kOff);
  static ServerState* const server_state = [] {
    std::vector<std::unique_ptr<Device>> devices;
    devices.push_back(NewCpuDevice({.threads = 1, .memory_limit = 32 << 20}));
    const ServerOptions options{.tape_memory = 4 << 20, .limits = {.host_memory = 32 << 20, .max_work = 1e6}};
    auto* const made = new ServerState(std::move(devices), options, log);
    made->handlers().set_address("");
    return made;
  }();
  return *server_state;
}

}  // namespace

void Require(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "Requirement failed: " << what << '\n';
  std::abort();
}

Sandbox::Sandbox()
    : server_state_(SharedServerState()),
      deadline_(std::chrono::steady_clock::now() + std::chrono::milliseconds(100)) {}

Sandbox::~Sandbox() {
  for (const std::shared_ptr<Session>& session : server_state_.sessions().All())
    server_state_.sessions().Delete("", session->id()).IgnoreError();
  const Bytes left = server_state_.users().budget().used();
  Require(left.host == 0 && left.device == 0, "all reserved memory is given back");
  Require(server_state_.devices().all().front().device->memory().used() == 0,
          "all device memory is given back");
}

Caller Sandbox::NewCaller() {
  return {server_state_.users().Enter("").value(), server_state_.scheduler(), [this] {
            return std::chrono::steady_clock::now() < deadline_ ? absl::OkStatus()
                                                                : absl::DeadlineExceededError("");
          }};
}

void Sandbox::RequireFinite(google::protobuf::Message& response) {
  ForEachTensor(response, [&](const v1::Tensor& tensor) {
    // A header gives only shapes.
    if (tensor.data().empty() && tensor.values().empty()) return;
    std::vector<int64_t> shape;
    const std::vector<double> values = ReadElements(tensor, shape).value();
    Require(std::ranges::all_of(values, [](double value) { return std::isfinite(value); }),
            response.GetTypeName() + " is finite");
  });
}

}  // namespace pullback::fuzz
