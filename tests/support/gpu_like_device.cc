#include "tests/support/gpu_like_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "core/base/errors.h"
#include "tests/support/gpu_like_target.h"
#include "tests/support/imitated_kernel.h"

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
  std::atomic<int> last_blocks = 0;
  std::atomic<int64_t> stalls = 0;
  std::atomic<int64_t> overlapped_bytes = 0;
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

class PinnedAllocator : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    auto* const data = static_cast<std::byte*>(std::aligned_alloc(256, bytes));
    Recycle(data, bytes);
    return data;
  }
  void Free(std::byte* data, int64_t /*bytes*/) override { std::free(data); }
  void Recycle(std::byte* data, int64_t bytes) override { std::memset(data, 0xFF, bytes); }
};

// One lane's work.
class LazyQueue {
 public:
  void Push(std::function<void()> work) { waiting_.push_back(std::move(work)); }
  int64_t done() const { return done_; }
  int64_t end() const { return done_ + std::ssize(waiting_); }
  void RunTo(int64_t place) {
    for (; done_ < place; ++done_, waiting_.pop_front()) waiting_.front()();
  }

 private:
  std::deque<std::function<void()>> waiting_;
  int64_t done_ = 0;
};

class GpuLikeStream : public GpuStream {
 public:
  GpuLikeStream(Device& device, Shared& shared, Hardware& hardware)
      : GpuStream(device, shared), device_(device), hardware_(hardware) {}
  ~GpuLikeStream() override {
    for (LazyQueue& lane : lanes_) lane.RunTo(lane.end());
  }

 private:
  struct Graph : LaunchGraph {
    std::vector<QueuedLaunch> launches;
  };

  struct Place : Mark {
    explicit Place(LazyQueue& lane) : lane(lane), place(lane.end()) {}
    bool passed() const override { return lane.done() >= place; }
    absl::Status Wait() const override {
      lane.RunTo(place);
      return absl::OkStatus();
    }

    LazyQueue& lane;
    int64_t place;
  };

  absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) override {
    return QueueKernels([this, launches] {
      for (const QueuedLaunch& launch : launches) RunThreads(launch);
    });
  }

  absl::Status RunLoaded(const LoadedLaunch& launch) override {
    hardware_.last_blocks = launch.blocks;
    return QueueKernels([this, launch] { RunImitation(launch, hardware_.order); });
  }

  absl::Status QueueKernels(const std::function<void()>& run) {
    if (hardware_.broken) {
      device_.Poison(Error(absl::StatusCode::kInternal, reason::kDeviceFailed, "the device broke"));
      return device_.failure();
    }
    if (after_kernels_ > 0 && lanes_[kWork].done() >= after_kernels_) ++hardware_.stalls;
    lanes_[kWork].Push([this, run] { hardware_.Use(run); });
    after_kernels_ = lanes_[kWork].end();
    return absl::OkStatus();
  }

  void RunThreads(const QueuedLaunch& launch) {
    const auto& [kernel, args] = launch;
    std::vector<int> threads(static_cast<size_t>(args.members) * args.elements);
    std::iota(threads.begin(), threads.end(), 0);
    std::shuffle(threads.begin(), threads.end(), hardware_.order);
    for (const int thread : threads)
      reinterpret_cast<GpuLikeTarget::Thread>(kernel)(args, thread / args.elements, thread % args.elements);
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
    lanes_[kWork].Push([=, this] { hardware_.Use([&] { std::memset(device, 0, bytes); }, {device}); });
    return absl::OkStatus();
  }

  absl::Status Copy(Lane lane, const Runs& to, const Runs& from) override {
    lanes_[lane].Push([=, this] { hardware_.Use([&] { to.CopyFrom(from); }, {to.data, from.data}); });
    if (lane != kWork) hardware_.overlapped_bytes += to.total();
    // Every other one runs as early as it may, so that too early shows as well as too late.
    if (lane == kToDevice && lanes_[lane].end() % 2 == 0) lanes_[lane].RunTo(lanes_[lane].end());
    return absl::OkStatus();
  }

  absl::StatusOr<SharedMark> MarkEnd(Lane lane) override { return std::make_shared<Place>(lanes_[lane]); }

  absl::Status Hold(Lane lane, const Mark& mark) override {
    lanes_[lane].Push([awaited = static_cast<const Place&>(mark)] { awaited.lane.RunTo(awaited.place); });
    return absl::OkStatus();
  }

  Device& device_;
  Hardware& hardware_;
  std::array<LazyQueue, kLanes> lanes_;
  int64_t after_kernels_ = 0;
};

}  // namespace

GpuLikeDevice::GpuLikeDevice() : GpuLikeDevice(Options{}) {}

GpuLikeDevice::GpuLikeDevice(const Options& options) : GpuLikeDevice(options, std::make_shared<Hardware>()) {}

GpuLikeDevice::GpuLikeDevice(const Options& options, const std::shared_ptr<Hardware>& hardware)
    : GpuDevice({.kind = "cuda",
                 .description = "GPU-like host executor, sm_" + std::to_string(options.architecture) +
                                (options.assembles_all ? ", assembled" : ""),
                 .slice_work = options.slice_work,
                 .architecture = options.architecture,
                 .compiler = {.stand_in = options.assembles_all ? CompileAndAssemble : CompileForImitation}},
                GpuLikeKernels(), std::make_unique<PoisonedAllocator>(hardware), options.memory),
      resident_blocks_(options.resident_blocks),
      hardware_(hardware),
      shared_{{std::make_unique<PinnedAllocator>(), std::make_unique<PoisonedAllocator>(hardware),
               options.staging_bytes}} {}

absl::StatusOr<std::unique_ptr<Stream>> GpuLikeDevice::NewStream() {
  return std::make_unique<GpuLikeStream>(*this, shared_, *hardware_);
}

absl::StatusOr<std::unique_ptr<LoadedKernel>> GpuLikeDevice::Load(const std::string& object) const {
  return LoadImitation(object);
}

int64_t GpuLikeDevice::graph_replays() const { return hardware_->graph_replays; }

int GpuLikeDevice::blocks() const { return hardware_->last_blocks; }

int64_t GpuLikeDevice::stalls() const { return hardware_->stalls; }

int64_t GpuLikeDevice::overlapped_bytes() const { return hardware_->overlapped_bytes; }

void GpuLikeDevice::Break() { hardware_->broken = true; }

}  // namespace pullback
