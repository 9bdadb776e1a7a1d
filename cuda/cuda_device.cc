#include "cuda/cuda_device.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/batching_stream.h"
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
    cudaErrorECCUncorrectable,    cudaErrorNvlinkUncorrectable, cudaErrorUnknown};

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

struct CudaGraph : LaunchGraph {
  ~CudaGraph() override {
    if (executable != nullptr) cudaGraphExecDestroy(executable);
  }

  cudaGraphExec_t executable = nullptr;
};

// `argument` must point at a pointer to the launch's KernelArgs, which CUDA copies.
cudaKernelNodeParams Describe(const QueuedLaunch& launch, void** argument) {
  cudaKernelNodeParams params{};
  params.func = reinterpret_cast<void*>(launch.kernel);
  params.gridDim = dim3(BlocksPerMember(launch.args) * static_cast<unsigned>(launch.args.members));
  params.blockDim = dim3(launch.args.crew_threads > 0 ? launch.args.crew_threads : kThreadsPerBlock);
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

class CudaStream : public BatchingStream, Gpu {
 public:
  CudaStream(Gpu gpu, GraphCache& graphs, cudaStream_t stream)
      : BatchingStream(graphs), Gpu(gpu), stream_(stream) {}
  ~CudaStream() override {
    // After a failed launch, earlier ones may still be using memory that is about to be reused.
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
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
                                      stream_,        &overlap,        overlaps_launches ? 1U : 0U};
      RETURN_IF_ERROR(Check(cudaLaunchKernelExC(&config, params.func, &argument), "launching a kernel"));
    }
    return absl::OkStatus();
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
    return Check(cudaGraphLaunch(static_cast<CudaGraph&>(graph).executable, stream_), "launching a graph");
  }

  absl::Status Fill(std::byte* device, int64_t bytes) override {
    RETURN_IF_ERROR(Select());
    return Check(cudaMemsetAsync(device, 0, bytes, stream_), "clearing memory");
  }

  cudaError_t StartCopy(const Transfer& transfer) const {
    const auto& [to, to_stride, from, from_stride, bytes, runs] = transfer;
    if (runs > 1 && std::max(to_stride, from_stride) <= INT32_MAX)
      return cudaMemcpy2DAsync(to, to_stride, from, from_stride, bytes, runs, cudaMemcpyDefault, stream_);
    cudaError_t result = cudaSuccess;
    for (int64_t run = 0; run < runs && result == cudaSuccess; ++run)
      result =
          cudaMemcpyAsync(transfer.Run(run).to, transfer.Run(run).from, bytes, cudaMemcpyDefault, stream_);
    return result;
  }

  absl::Status RunCopy(const Transfer& transfer) override {
    RETURN_IF_ERROR(Select());
    if (transfer.bytes > 0) RETURN_IF_ERROR(Check(StartCopy(transfer), "copying memory"));
    return Check(cudaStreamSynchronize(stream_), "running kernels");
  }

  cudaStream_t stream_;
};

// On the current GPU. One that could overlap launches may be running code that was built for an older one.
bool KernelsWaitByThemselves() {
  cudaFuncAttributes attributes{};
  const KernelEntry any = CudaKernels().front().kernels->entries[1][0];
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(any)) == cudaSuccess &&
         attributes.ptxVersion >= 90;
}

class CudaDevice : public Device {
 public:
  CudaDevice(int ordinal, const cudaDeviceProp& properties, int64_t memory_limit)
      : Device({.kind = "cuda",
                .description = absl::StrCat(properties.name, ", sm_", properties.major, properties.minor),
                .scatter_style = ScatterStyle::kAtomics,
                .slice_work = int64_t{1} << 26,
                .ordinal = ordinal},
               CudaKernels(), std::make_unique<CudaAllocator>(Gpu{ordinal, this}), memory_limit),
        gpu_{ordinal, this, KernelsWaitByThemselves()} {}

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    cudaStream_t stream = nullptr;
    RETURN_IF_ERROR(gpu_.Select());
    RETURN_IF_ERROR(
        gpu_.Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
    return std::make_unique<CudaStream>(gpu_, graphs_, stream);
  }

 private:
  Gpu gpu_;
  GraphCache graphs_;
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

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t memory_limit, int ordinal) {
  RETURN_IF_ERROR(CountCudaDevices().status());
  const Gpu gpu{ordinal, nullptr};
  RETURN_IF_ERROR(gpu.Select());
  cudaDeviceProp properties{};
  RETURN_IF_ERROR(gpu.Check(cudaGetDeviceProperties(&properties, ordinal), "opening the GPU"));
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(gpu.Check(cudaMemGetInfo(&free, &total), "opening the GPU"));
  return std::make_unique<CudaDevice>(ordinal, properties,
                                      memory_limit > 0 ? memory_limit : static_cast<int64_t>(free / 10 * 9));
}

}  // namespace pullback
