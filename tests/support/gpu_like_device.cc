#include "tests/support/gpu_like_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "tests/support/gpu_like_target.h"

namespace pullback {

std::vector<KernelTable> GpuLikeKernels();

struct GpuLikeDevice::Hardware {
  // With a protection key, where the CPU has them, a thread opens the memory with no system call.
  static int Key() {
    static const int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    return key;
  }

  // Runs `work` with the device's memory open, or at least the blocks that hold one of `places`.
  void Use(const std::function<void()>& work, std::initializer_list<const void*> places = {}) {
    const std::lock_guard lock(mutex);
    const auto protect = [&](int access) {
      if (Key() >= 0) {
        pkey_set(Key(), access == PROT_NONE ? PKEY_DISABLE_ACCESS : 0);
        return;
      }
      for (const auto& [data, bytes] : blocks) {
        const auto holds = [&, end = data + bytes, begin = data](const void* place) {
          return place >= begin && place < end;
        };
        if (places.size() == 0 || std::ranges::any_of(places, holds)) mprotect(data, bytes, access);
      }
    };
    protect(PROT_READ | PROT_WRITE);
    work();
    protect(PROT_NONE);
  }

  std::mutex mutex;
  std::map<std::byte*, int64_t> blocks;
  std::mt19937 order{1};
  std::atomic<int64_t> graph_replays = 0;
  std::atomic<bool> broken = false;
};

namespace {

using Hardware = GpuLikeDevice::Hardware;

class PoisonedAllocator : public Allocator {
 public:
  explicit PoisonedAllocator(std::shared_ptr<Hardware> hardware) : hardware_(std::move(hardware)) {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    // The page after the block stays closed.
    void* const data = mmap(nullptr, bytes + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) return absl::ResourceExhaustedError("mmap failed");
    // Without a key, opening and closing a block takes time for each of its pages.
    madvise(data, bytes, MADV_HUGEPAGE);
    if (Hardware::Key() >= 0) pkey_mprotect(data, bytes, PROT_READ | PROT_WRITE, Hardware::Key());
    hardware_->Use([&] { hardware_->blocks[static_cast<std::byte*>(data)] = bytes; }, {data});
    Recycle(static_cast<std::byte*>(data), bytes);
    return static_cast<std::byte*>(data);
  }
  void Free(std::byte* data, int64_t bytes) override {
    const std::lock_guard lock(hardware_->mutex);
    hardware_->blocks.erase(data);
    munmap(data, bytes + kPage);
  }
  void Recycle(std::byte* data, int64_t bytes) override {
    hardware_->Use([&] { std::memset(data, 0xFF, bytes); }, {data});
  }

 private:
  static constexpr int64_t kPage = 4096;
  std::shared_ptr<Hardware> hardware_;
};

class GpuLikeStream : public BatchingStream {
 public:
  GpuLikeStream(Device& device, GraphCache& graphs, Hardware& hardware)
      : BatchingStream(graphs), device_(device), hardware_(hardware) {}

 private:
  struct Graph : LaunchGraph {
    std::vector<QueuedLaunch> launches;
  };

  absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) override {
    if (hardware_.broken) {
      device_.Poison(Error(absl::StatusCode::kInternal, reason::kDeviceFailed, "the device broke"));
      return device_.failure();
    }
    hardware_.Use([&] {
      for (const auto& [kernel, args] : launches) {
        std::vector<int> threads(static_cast<size_t>(args.members) * args.elements);
        std::iota(threads.begin(), threads.end(), 0);
        std::shuffle(threads.begin(), threads.end(), hardware_.order);
        for (const int thread : threads) {
          reinterpret_cast<GpuLikeTarget::Thread>(kernel)(args, thread / args.elements,
                                                          thread % args.elements);
        }
      }
    });
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<LaunchGraph>> BuildGraph(
      const std::vector<QueuedLaunch>& launches) override {
    auto graph = std::make_unique<Graph>();
    graph->launches = launches;
    return graph;
  }

  absl::Status RunGraph(LaunchGraph& graph) override {
    ++hardware_.graph_replays;
    return RunLaunches(static_cast<Graph&>(graph).launches);
  }

  absl::Status Fill(std::byte* device, int64_t bytes) override {
    hardware_.Use([&] { std::memset(device, 0, bytes); }, {device});
    return absl::OkStatus();
  }

  absl::Status RunCopy(const Transfer& transfer) override {
    hardware_.Use([&] { transfer.CopyOnHost(); }, {transfer.to, transfer.from});
    return absl::OkStatus();
  }

  Device& device_;
  Hardware& hardware_;
};

}  // namespace

GpuLikeDevice::GpuLikeDevice() : GpuLikeDevice(std::make_shared<Hardware>()) {}

GpuLikeDevice::GpuLikeDevice(const std::shared_ptr<Hardware>& hardware)
    : Device({"cuda", "GPU-like host executor", ScatterStyle::kAtomics}, GpuLikeKernels(),
             std::make_unique<PoisonedAllocator>(hardware), int64_t{2} << 30),
      hardware_(hardware) {}

absl::StatusOr<std::unique_ptr<Stream>> GpuLikeDevice::NewStream() {
  return std::make_unique<GpuLikeStream>(*this, graphs_, *hardware_);
}

int64_t GpuLikeDevice::graph_replays() const { return hardware_->graph_replays; }

void GpuLikeDevice::Break() { hardware_->broken = true; }

}  // namespace pullback
