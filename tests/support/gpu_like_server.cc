// A server on the imitated GPU, for tests in other languages. It prints its address, and stops when its input
// ends.

#include <iostream>
#include <limits>

#include "server/server.h"
#include "tests/support/gpu_like_device.h"

int main() {
  std::vector<std::unique_ptr<pullback::Device>> devices;
  devices.push_back(std::make_unique<pullback::GpuLikeDevice>());
  const auto server =
      pullback::Server::Start({.listen = "127.0.0.1:0", .device = "cuda"}, std::move(devices));
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << (*server)->address() << '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
}
