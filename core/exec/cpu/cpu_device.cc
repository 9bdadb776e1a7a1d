#include "core/exec/cpu/cpu_device.h"

#include <sys/mman.h>

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/machine.h"
#include "core/exec/cpu/team.h"

namespace pullback {

// Defined by the build, which compiles every simulator's kernels for each target.
std::vector<KernelTable> BaselineKernels();
std::vector<KernelTable> Avx2Kernels();

namespace {

class PageAllocator : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                   absl::StrCat("the system has no room for ", bytes, " more bytes"));
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(data);
  }
  void Free(std::byte* data, int64_t bytes) override { munmap(data, bytes); }
};

class CpuStream : public Stream {
 public:
  explicit CpuStream(Team& team) : team_(team) {}

  void Launch(KernelEntry kernel, const KernelArgs& args) override {
    const auto task = reinterpret_cast<CpuTask>(kernel);
    const int chunks = args.chunks;
    team_.Run(args.members * chunks, [task, chunks, &args](int i) { task(args, i / chunks, i % chunks); });
  }
  absl::Status Zero(std::byte* device, int64_t bytes) override {
    std::memset(device, 0, bytes);
    return absl::OkStatus();
  }
  absl::Status Write(const Runs& device, Pack pack) override {
    pack(device);
    return absl::OkStatus();
  }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  Later<Fetched> Fetch(const Runs& device) override { return Fetched{device, nullptr}; }

  Team& team_;
};

class CpuDevice : public Device {
 public:
  CpuDevice(const char* instruction_set, int vector_bytes, std::vector<KernelTable> kernels, int threads,
            int64_t memory_limit)
      : Device({.kind = "cpu",
                .description =
                    absl::StrCat(instruction_set, ", ", threads, threads == 1 ? " thread" : " threads"),
                .scatter_style = ScatterStyle::kPrivateTiles,
                .threads = threads,
                .vector_bytes = vector_bytes},
               std::move(kernels), std::make_unique<PageAllocator>(), memory_limit),
        team_(threads) {}

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return std::make_unique<CpuStream>(team_); }

 private:
  Team team_;
};

}  // namespace

std::unique_ptr<Device> NewCpuDevice(const CpuOptions& options) {
  const int threads = options.threads > 0 ? options.threads : std::min(AvailableCores(), Team::kMaxThreads);
  const int64_t memory = options.memory_limit > 0 ? options.memory_limit : AvailableMemory() / 2;
#ifdef __x86_64__
  if (!options.baseline && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return std::make_unique<CpuDevice>("AVX2", 32, Avx2Kernels(), threads, memory);
  }
#endif
  return std::make_unique<CpuDevice>("baseline", 16, BaselineKernels(), threads, memory);
}

}  // namespace pullback
