#include "core/exec/cpu/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/machine.h"

namespace pullback {

// Defined by the build, which compiles every simulator's kernels for each target.
std::vector<KernelTable> BaselineKernels();
std::vector<KernelTable> Avx2Kernels();
std::vector<KernelTable> Avx512Kernels();

namespace {

class PageAllocator : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override { return Map(bytes, 0, MADV_HUGEPAGE); }
  absl::StatusOr<std::byte*> Reserve(int64_t bytes) override {
    return Map(bytes, MAP_NORESERVE, MADV_NOHUGEPAGE);
  }
  void Free(std::byte* data, int64_t bytes) override { munmap(data, bytes); }

 private:
  static absl::StatusOr<std::byte*> Map(int64_t bytes, int flags, int advice) {
    void* const data =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (data == MAP_FAILED) {
      return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                   absl::StrCat("the system has no room for ", bytes, " more bytes"));
    }
    madvise(data, bytes, advice);
    return static_cast<std::byte*>(data);
  }
};

class CpuStream : public Stream {
 public:
  explicit CpuStream(ThreadPool& thread_pool) : thread_pool_(thread_pool) {}

  void Launch(KernelEntry kernel, const KernelArgs& args) override {
    const auto task = reinterpret_cast<CpuTask>(kernel);
    const int chunks = args.chunks;
    thread_pool_.Run(args.members * chunks,
                     [task, chunks, &args](int i) { task(args, i / chunks, i % chunks); });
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
  Future<Fetched> Fetch(const Runs& device) override { return Fetched{device, nullptr}; }

  ThreadPool& thread_pool_;
};

// Of the set and of those that it falls back on, the widest first.
std::vector<KernelTable> KernelsOf([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if (set != InstructionSet::kBaseline) {
    std::vector<KernelTable> tables = Avx2Kernels();
    if (set == InstructionSet::kAvx2) return tables;
    const std::vector<KernelTable> wide = Avx512Kernels();
    tables.insert(tables.begin(), wide.begin(), wide.end());
    return tables;
  }
#endif
  return BaselineKernels();
}

// Those that have AVX-512 kernels. A kernel's name starts with its simulator's and a dot.
const std::set<std::string>& WideSimulators() {
  static const auto* const kNames = [] {
    auto* const names = new std::set<std::string>;
#ifdef __x86_64__
    for (const KernelTable& table : Avx512Kernels()) {
      const std::string_view name = table.kernels->name;
      names->emplace(name.substr(0, name.find('.')));
    }
#endif
    return names;
  }();
  return *kNames;
}

}  // namespace

CpuDevice::CpuDevice(const CpuOptions& options)
    : Device({.kind = "cpu",
              .description =
                  absl::StrCat(std::array{"baseline", "AVX2", "AVX-512"}[static_cast<int>(options.widest)],
                               ", ", options.threads, options.threads == 1 ? " thread" : " threads"),
              .threads = options.threads,
              .compiler = options.compiler},
             KernelsOf(options.widest), std::make_unique<PageAllocator>(), options.memory_limit),
      options_(options),
      thread_pool_(options.threads) {}

int CpuDevice::VectorBytes(const std::string& simulator) const {
  if (instruction_set() == InstructionSet::kAvx512 && WideSimulators().contains(simulator)) return 64;
  return instruction_set() == InstructionSet::kBaseline ? 16 : 32;
}

absl::StatusOr<std::unique_ptr<Stream>> CpuDevice::NewStream() {
  return std::make_unique<CpuStream>(thread_pool_);
}

InstructionSet WidestInstructionSet() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw");
    return wide ? InstructionSet::kAvx512 : InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kBaseline;
}

std::unique_ptr<Device> NewCpuDevice(const CpuOptions& options) {
  const int threads =
      options.threads > 0 ? options.threads : std::min(AvailableCores(), ThreadPool::kMaxThreads);
  const int64_t memory = options.memory_limit > 0 ? options.memory_limit : AvailableMemory() / 2;
  return std::make_unique<CpuDevice>(
      CpuOptions{threads, memory, std::min(options.widest, WidestInstructionSet()), options.compiler});
}

}  // namespace pullback
