#include "cuda/cuda_device.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/gpu_stream.h"
#include "cuda/launch_shape.h"

namespace pullback {

// Defined by the build, which compiles every simulator's kernels for each target.
std::vector<KernelTable> CudaKernels();

namespace {

// After one of these, every call on the GPU fails until the process ends.
constexpr std::array kStickyErrors = {
    cudaErrorIllegalAddress,      cudaErrorLaunchTimeout,       cudaErrorAssert,
    cudaErrorHardwareStackError,  cudaErrorIllegalInstruction,  cudaErrorMisalignedAddress,
    cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,           cudaErrorLaunchFailure,
    cudaErrorECCUncorrectable,    cudaErrorNvlinkUncorrectable, cudaErrorUnknown,
    cudaErrorContained,           cudaErrorTensorMemoryLeak,    cudaErrorMpsClientTerminated,
    cudaErrorExternalDevice};

constexpr std::chrono::microseconds kMostSpinning(500);

// One GPU. CUDA's current device belongs to a thread, and a thread serves any GPU, so each use selects it.
struct Gpu {
  int ordinal;
  Device* device;  // Null while it is being opened.
  bool overlaps_launches = false;

  absl::Status Select() const { return Check(cudaSetDevice(ordinal), "selecting it"); }

  absl::Status Check(cudaError_t result, const char* doing) const {
    if (result == cudaSuccess) return absl::OkStatus();
    cudaGetLastError();  // Clears an error that does not poison the device.
    const bool no_room = result == cudaErrorMemoryAllocation;
    absl::Status error = Error(
        no_room ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
        no_room ? reason::kOutOfMemory : reason::kDeviceFailed,
        absl::StrCat("CUDA failed on GPU ", ordinal, " while ", doing, ": ", cudaGetErrorString(result)));
    if (device != nullptr && std::ranges::count(kStickyErrors, result) > 0) device->Poison(error);
    return error;
  }
};

class CudaAllocator : public Allocator, Gpu {
 public:
  explicit CudaAllocator(Gpu gpu) : Gpu(gpu) {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    void* data = nullptr;
    RETURN_IF_ERROR(Select());
    RETURN_IF_ERROR(Check(cudaMalloc(&data, bytes), "allocating memory"));
    return static_cast<std::byte*>(data);
  }
  void Free(std::byte* data, int64_t /*bytes*/) override {
    cudaSetDevice(ordinal);
    cudaFree(data);
  }
  // Taking memory again is slow, and at another address it would need new graphs.
  int64_t MostIdleBytes() const override { return INT64_MAX; }
};

// Host memory that the GPU can copy from and to by itself.
class PinnedAllocator : public Allocator, Gpu {
 public:
  explicit PinnedAllocator(Gpu gpu) : Gpu(gpu) {}

  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    void* data = nullptr;
    RETURN_IF_ERROR(Select());
    RETURN_IF_ERROR(Check(cudaMallocHost(&data, bytes), "pinning memory"));
    return static_cast<std::byte*>(data);
  }
  void Free(std::byte* data, int64_t /*bytes*/) override {
    cudaSetDevice(ordinal);
    cudaFreeHost(data);
  }
};

struct CudaMark : GpuStream::Mark, Gpu {
  explicit CudaMark(Gpu gpu) : Gpu(gpu) {}
  ~CudaMark() override {
    if (event != nullptr) cudaEventDestroy(event);
  }

  bool passed() const override { return cudaEventQuery(event) == cudaSuccess; }
  absl::Status Wait() const override {
    RETURN_IF_ERROR(Select());
    // Most waits are shorter than it takes to wake a thread.
    const auto patience = std::chrono::steady_clock::now() + kMostSpinning;
    while (cudaEventQuery(event) == cudaErrorNotReady && std::chrono::steady_clock::now() < patience) {
    }
    return Check(cudaEventSynchronize(event), "running kernels");
  }

  cudaEvent_t event = nullptr;
};

struct CudaGraph : LaunchGraph {
  ~CudaGraph() override {
    if (executable != nullptr) cudaGraphExecDestroy(executable);
  }

  cudaGraphExec_t executable = nullptr;
};

struct CudaKernel : LoadedKernel {
  ~CudaKernel() override {
    if (library != nullptr) cudaLibraryUnload(library);
  }

  cudaLibrary_t library = nullptr;
  cudaKernel_t entry = nullptr;
};

// `argument` must point at a pointer to the launch's KernelArgs, which CUDA copies.
cudaKernelNodeParams Describe(const QueuedLaunch& launch, void** argument) {
  cudaKernelNodeParams params{};
  params.func = reinterpret_cast<void*>(launch.kernel);
  params.gridDim = dim3(BlocksPerMember(launch.args) * static_cast<unsigned>(launch.args.members));
  params.blockDim = dim3(kThreadsPerBlock);
  params.kernelParams = argument;
  return params;
}

cudaError_t Link(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to,
                 [[maybe_unused]] bool overlaps) {
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData early{.from_port = cudaGraphKernelNodePortProgrammatic,
                                .type = cudaGraphDependencyTypeProgrammatic};
  return cudaGraphAddDependencies(graph, &from, &to, overlaps ? &early : nullptr, 1);
#else
  return cudaGraphAddDependencies(graph, &from, &to, 1);
#endif
}

class CudaStream : public GpuStream, Gpu {
 public:
  CudaStream(Gpu gpu, Shared& shared) : GpuStream(*gpu.device, shared), Gpu(gpu) {}
  ~CudaStream() override {
    cudaSetDevice(ordinal);
    for (cudaStream_t lane : lanes_) {
      if (lane == nullptr) continue;
      // Its work may still be using memory that is about to be reused.
      cudaStreamSynchronize(lane);
      cudaStreamDestroy(lane);
    }
  }

  absl::Status Open() {
    RETURN_IF_ERROR(Select());
    for (cudaStream_t& lane : lanes_)
      RETURN_IF_ERROR(Check(cudaStreamCreateWithFlags(&lane, cudaStreamNonBlocking), "creating a stream"));
    return absl::OkStatus();
  }

 private:
  absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) override {
    RETURN_IF_ERROR(Select());
    for (const QueuedLaunch& launch : launches) {
      void* argument = const_cast<KernelArgs*>(&launch.args);
      const cudaKernelNodeParams params = Describe(launch, &argument);
      cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
      overlap.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config{params.gridDim, params.blockDim, 0,
                                      lanes_[kWork],  &overlap,        overlaps_launches ? 1U : 0U};
      RETURN_IF_ERROR(Check(cudaLaunchKernelExC(&config, params.func, &argument), "launching a kernel"));
    }
    return absl::OkStatus();
  }

  absl::Status RunLoaded(const LoadedLaunch& launch) override {
    RETURN_IF_ERROR(Select());
    std::vector<void*> arguments;
    arguments.reserve(launch.arguments.size());
    for (const int64_t& argument : launch.arguments) arguments.push_back(const_cast<int64_t*>(&argument));
    cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    const cudaLaunchConfig_t config{dim3(launch.blocks), dim3(launch.block_threads),     0, lanes_[kWork],
                                    &cooperative,        launch.is_cooperative ? 1U : 0U};
    return Check(
        cudaLaunchKernelExC(&config, static_cast<const CudaKernel*>(launch.kernel)->entry, arguments.data()),
        "launching a program");
  }

  // A chain of kernel nodes. Unlike stream capture, this puts no limits on what other threads do meanwhile.
  absl::StatusOr<std::unique_ptr<LaunchGraph>> BuildGraph(
      const std::vector<QueuedLaunch>& launches) override {
    cudaGraph_t handle = nullptr;
    RETURN_IF_ERROR(Select());
    RETURN_IF_ERROR(Check(cudaGraphCreate(&handle, 0), "building a graph"));
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(handle, cudaGraphDestroy);
    cudaGraphNode_t previous = nullptr;
    for (const QueuedLaunch& launch : launches) {
      void* argument = const_cast<KernelArgs*>(&launch.args);
      const cudaKernelNodeParams params = Describe(launch, &argument);
      cudaGraphNode_t node = nullptr;
      RETURN_IF_ERROR(Check(cudaGraphAddKernelNode(&node, handle, nullptr, 0, &params), "building a graph"));
      if (previous != nullptr)
        RETURN_IF_ERROR(Check(Link(handle, previous, node, overlaps_launches), "building a graph"));
      previous = node;
    }
    auto result = std::make_unique<CudaGraph>();
    RETURN_IF_ERROR(Check(cudaGraphInstantiate(&result->executable, handle, 0), "building a graph"));
    return result;
  }

  absl::Status RunGraph(LaunchGraph& graph) override {
    RETURN_IF_ERROR(Select());
    return Check(cudaGraphLaunch(static_cast<CudaGraph&>(graph).executable, lanes_[kWork]),
                 "launching a graph");
  }

  absl::Status Fill(std::byte* device, int64_t bytes) override {
    RETURN_IF_ERROR(Select());
    return Check(cudaMemsetAsync(device, 0, bytes, lanes_[kWork]), "clearing memory");
  }

  absl::Status Copy(Lane lane, const Runs& to, const Runs& from) override {
    RETURN_IF_ERROR(Select());
    // A 2D copy crosses the bus row by row.
    if (to.count > 1 && to.stride == to.bytes && from.stride == from.bytes)
      return Copy(lane, {to.data, to.total()}, {from.data, from.total()});
    if (to.count > 1 && std::max(to.stride, from.stride) <= INT32_MAX) {
      return Check(cudaMemcpy2DAsync(to.data, to.stride, from.data, from.stride, to.bytes, to.count,
                                     cudaMemcpyDefault, lanes_[lane]),
                   "copying memory");
    }
    for (int64_t run = 0; run < to.count; ++run) {
      RETURN_IF_ERROR(Check(cudaMemcpyAsync(to[run], from[run], to.bytes, cudaMemcpyDefault, lanes_[lane]),
                            "copying memory"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<SharedMark> MarkEnd(Lane lane) override {
    auto mark = std::make_shared<CudaMark>(static_cast<const Gpu&>(*this));
    RETURN_IF_ERROR(Select());
    RETURN_IF_ERROR(
        Check(cudaEventCreateWithFlags(&mark->event, cudaEventDisableTiming | cudaEventBlockingSync),
              "creating an event"));
    RETURN_IF_ERROR(Check(cudaEventRecord(mark->event, lanes_[lane]), "recording an event"));
    return mark;
  }

  absl::Status Hold(Lane lane, const Mark& mark) override {
    RETURN_IF_ERROR(Select());
    return Check(cudaStreamWaitEvent(lanes_[lane], static_cast<const CudaMark&>(mark).event),
                 "ordering a copy");
  }

  std::array<cudaStream_t, kLanes> lanes_{};
};

// On the current GPU. One that could overlap launches may be running code that was built for an older one.
bool KernelsWaitByThemselves() {
  cudaFuncAttributes attributes{};
  const KernelEntry any = CudaKernels().front().kernels->entries[1][0];
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(any)) == cudaSuccess &&
         attributes.ptxVersion >= 90;
}

class CudaDevice : public GpuDevice {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, int64_t memory_limit,
             const CompilerOptions& compiler)
      : GpuDevice({.kind = "cuda",
                   .description = absl::StrCat(properties.name, ", sm_", properties.major, properties.minor),
                   .slice_work = int64_t{1} << 26,
                   .ordinal = ordinal,
                   .architecture = 10 * properties.major + properties.minor,
                   .compiler = compiler},
                  CudaKernels(), std::make_unique<CudaAllocator>(Gpu{ordinal, this}), memory_limit),
        multiprocessors_(properties.multiProcessorCount),
        gpu_{ordinal, this, KernelsWaitByThemselves()},
        shared_{{std::make_unique<PinnedAllocator>(gpu_), std::make_unique<CudaAllocator>(gpu_),
                 Staging::kUsualBytes}} {}

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    auto stream = std::make_unique<CudaStream>(gpu_, shared_);
    RETURN_IF_ERROR(stream->Open());
    return stream;
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const std::string& ptx) const override {
    auto kernel = std::make_unique<CudaKernel>();
    RETURN_IF_ERROR(gpu_.Select());
    RETURN_IF_ERROR(gpu_.Check(
        cudaLibraryLoadData(&kernel->library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "loading a program"));
    RETURN_IF_ERROR(
        gpu_.Check(cudaLibraryGetKernel(&kernel->entry, kernel->library, kEntryName), "loading a program"));
    return kernel;
  }

  absl::StatusOr<int> ResidentBlocks(const LoadedKernel& kernel, int block_threads) const override {
    int blocks = 0;
    RETURN_IF_ERROR(gpu_.Select());
    RETURN_IF_ERROR(gpu_.Check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                                   &blocks, static_cast<const CudaKernel&>(kernel).entry, block_threads, 0),
                               "loading a program"));
    return blocks * multiprocessors_;
  }

 private:
  int multiprocessors_;
  Gpu gpu_;
  GpuStream::Shared shared_;
};

}  // namespace

absl::StatusOr<int> CountCudaDevices() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return absl::UnavailableError("no GPU: there is no NVIDIA driver");
  }
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    return absl::UnavailableError(absl::StrCat("no GPU: ", cudaGetErrorString(result)));
  }
  return count;
}

absl::StatusOr<std::string> CudaIdentity(int ordinal) {
  const Gpu gpu{ordinal, nullptr};
  cudaDeviceProp properties{};
  int driver = 0;
  RETURN_IF_ERROR(gpu.Check(cudaGetDeviceProperties(&properties, ordinal), "opening the GPU"));
  RETURN_IF_ERROR(gpu.Check(cudaDriverGetVersion(&driver), "opening the GPU"));
  // That number is only the CUDA version that the driver serves.
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return absl::StrCat(release, "-",
                      absl::BytesToHexString({properties.uuid.bytes, sizeof(properties.uuid.bytes)}), "-",
                      driver);
}

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t memory_limit, int ordinal,
                                                      const CompilerOptions& compiler) {
  RETURN_IF_ERROR(CountCudaDevices().status());
  const Gpu gpu{ordinal, nullptr};
  RETURN_IF_ERROR(gpu.Select());
  cudaDeviceProp properties{};
  RETURN_IF_ERROR(gpu.Check(cudaGetDeviceProperties(&properties, ordinal), "opening the GPU"));
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(gpu.Check(cudaMemGetInfo(&free, &total), "opening the GPU"));
  return std::make_unique<CudaDevice>(
      ordinal, properties, memory_limit > 0 ? memory_limit : static_cast<int64_t>(free / 10 * 9), compiler);
}

}  // namespace pullback
