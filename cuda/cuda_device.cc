#include "cuda/cuda_device.h"

#include <cuda_runtime_api.h>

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

absl::Status Check(cudaError_t result, const char* doing) {
  if (result == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Clears an error that does not poison the device.
  const bool no_room = result == cudaErrorMemoryAllocation;
  return Error(no_room ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
               no_room ? reason::kOutOfMemory : reason::kDeviceFailed,
               absl::StrCat("CUDA failed while ", doing, ": ", cudaGetErrorString(result)));
}

class CudaAllocator : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes) override {
    void* data = nullptr;
    RETURN_IF_ERROR(Check(cudaMalloc(&data, bytes), "allocating memory"));
    return static_cast<std::byte*>(data);
  }
  void Free(std::byte* data, int64_t /*bytes*/) override { cudaFree(data); }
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
  params.blockDim = dim3(kThreadsPerBlock);
  params.kernelParams = argument;
  return params;
}

class CudaStream : public BatchingStream {
 public:
  CudaStream(GraphCache& graphs, cudaStream_t stream) : BatchingStream(graphs), stream_(stream) {}
  ~CudaStream() override {
    // After a failed launch, earlier ones may still be using memory that is about to be reused.
    cudaStreamSynchronize(stream_);
    cudaStreamDestroy(stream_);
  }

 private:
  absl::Status Wait() const { return Check(cudaStreamSynchronize(stream_), "running kernels"); }

  absl::Status RunLaunches(const std::vector<QueuedLaunch>& launches) override {
    for (const QueuedLaunch& launch : launches) {
      void* argument = const_cast<KernelArgs*>(&launch.args);
      const cudaKernelNodeParams params = Describe(launch, &argument);
      RETURN_IF_ERROR(
          Check(cudaLaunchKernel(params.func, params.gridDim, params.blockDim, &argument, 0, stream_),
                "launching a kernel"));
    }
    return Wait();
  }

  // A chain of kernel nodes. Unlike stream capture, this puts no limits on what other threads do meanwhile.
  absl::StatusOr<std::unique_ptr<LaunchGraph>> BuildGraph(
      const std::vector<QueuedLaunch>& launches) override {
    cudaGraph_t handle = nullptr;
    RETURN_IF_ERROR(Check(cudaGraphCreate(&handle, 0), "building a graph"));
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> graph(handle, cudaGraphDestroy);
    cudaGraphNode_t previous = nullptr;
    for (const QueuedLaunch& launch : launches) {
      void* argument = const_cast<KernelArgs*>(&launch.args);
      const cudaKernelNodeParams params = Describe(launch, &argument);
      const bool first = previous == nullptr;
      cudaGraphNode_t node = nullptr;
      RETURN_IF_ERROR(
          Check(cudaGraphAddKernelNode(&node, handle, first ? nullptr : &previous, first ? 0 : 1, &params),
                "building a graph"));
      previous = node;
    }
    auto result = std::make_unique<CudaGraph>();
    RETURN_IF_ERROR(Check(cudaGraphInstantiate(&result->executable, handle, 0), "building a graph"));
    return result;
  }

  absl::Status RunGraph(LaunchGraph& graph) override {
    RETURN_IF_ERROR(
        Check(cudaGraphLaunch(static_cast<CudaGraph&>(graph).executable, stream_), "launching a graph"));
    return Wait();
  }

  absl::Status Fill(std::byte* device, int64_t bytes) override {
    RETURN_IF_ERROR(Check(cudaMemsetAsync(device, 0, bytes, stream_), "clearing memory"));
    return Wait();
  }

  absl::Status Copy(void* to, const void* from, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    RETURN_IF_ERROR(Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying memory"));
    return Wait();
  }

  cudaStream_t stream_;
};

class CudaDevice : public Device {
 public:
  CudaDevice(std::string description, int64_t memory_limit)
      : Device({"cuda", std::move(description), ScatterStyle::kAtomics, int64_t{1} << 26}, CudaKernels(),
               std::make_unique<CudaAllocator>(), memory_limit) {}

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    cudaStream_t stream = nullptr;
    RETURN_IF_ERROR(Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
    return std::make_unique<CudaStream>(graphs_, stream);
  }

 private:
  GraphCache graphs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> NewCudaDevice(int64_t memory_limit) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return absl::UnavailableError("no GPU: there is no NVIDIA driver");
  }
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    return absl::UnavailableError(absl::StrCat("no GPU: ", cudaGetErrorString(result)));
  }
  cudaDeviceProp properties{};
  RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, 0), "opening the GPU"));
  size_t free = 0;
  size_t total = 0;
  RETURN_IF_ERROR(Check(cudaMemGetInfo(&free, &total), "opening the GPU"));
  return std::make_unique<CudaDevice>(
      absl::StrCat(properties.name, ", sm_", properties.major, properties.minor),
      memory_limit > 0 ? memory_limit : static_cast<int64_t>(free / 10 * 9));
}

}  // namespace pullback
