#include "core/exec/gpu_stream.h"

#include <algorithm>
#include <cstring>

#include "core/exec/sizes.h"
#include "core/exec/transfer_kernels.h"

namespace pullback {
namespace {

// Below this a graph saves less than it costs to find.
constexpr size_t kFewestGraphLaunches = 8;
constexpr int64_t kFirstGraphLaunches = 48;
// A smaller copy crosses the bus in less time than it takes to hand it to another lane.
constexpr int64_t kLeastOverlappedBytes = int64_t{64} << 10;

}  // namespace

absl::Status GpuStream::Flush() {
  const std::vector<QueuedLaunch> launches = std::exchange(queue_, {});
  // The GPU starts on a graph only when the host has handed all of it over, so the first ones are short.
  int64_t count = kFirstGraphLaunches;
  for (auto first = launches.begin(); first != launches.end(); count *= 4) {
    const auto end = first + std::min<int64_t>(count, launches.end() - first);
    RETURN_IF_ERROR(Replay({std::exchange(first, end), end}));
  }
  return absl::OkStatus();
}

absl::Status GpuStream::Replay(std::vector<QueuedLaunch> launches) {
  if (launches.size() < kFewestGraphLaunches) return RunLaunches(launches);
  // Building a graph costs more than launching its kernels, so it waits until the run comes again.
  auto [seen, graph] = shared_.graphs.Take(launches);
  if (seen && graph == nullptr) {
    ASSIGN_OR_RETURN(graph, BuildGraph(launches));
  }
  RETURN_IF_ERROR(graph != nullptr ? RunGraph(*graph) : RunLaunches(launches));
  shared_.graphs.Put(std::move(launches), std::move(graph));
  return absl::OkStatus();
}

absl::Status GpuStream::Run(const LoadedLaunch& launch) {
  RETURN_IF_ERROR(Flush());
  return RunLoaded(launch);
}

absl::Status GpuStream::Zero(std::byte* device, int64_t bytes) {
  RETURN_IF_ERROR(Flush());
  return Fill(device, bytes);
}

absl::Status GpuStream::Finish() {
  RETURN_IF_ERROR(Flush());
  ASSIGN_OR_RETURN(const SharedMark end, MarkEnd(kWork));
  RETURN_IF_ERROR(end->Wait());
  DropPassed(*retired_);
  return absl::OkStatus();
}

void GpuStream::DropPassed(Retired& retired) {
  while (!retired.empty() && retired.front().second->passed()) retired.pop_front();
}

std::optional<Stage> GpuStream::CutStage(int64_t bytes) {
  if (bytes > Staging::kBlockBytes) return shared_.staging.Take(bytes);
  if (block_used_ + bytes > Staging::kBlockBytes) {
    block_ = {};
    block_used_ = Staging::kBlockBytes;
    std::optional<Stage> block = shared_.staging.Take(Staging::kBlockBytes);
    if (!block) return std::nullopt;
    block_ = *std::move(block);
    block_used_ = 0;
  }
  return block_.From(std::exchange(block_used_, block_used_ + RoundUp(bytes, 256)));
}

absl::StatusOr<std::optional<Stage>> GpuStream::TakeStage(int64_t bytes) {
  // The device works on while the host packs or waits.
  RETURN_IF_ERROR(Flush());
  DropPassed(*retired_);
  if (bytes > shared_.staging.most_bytes()) return std::nullopt;
  while (true) {
    std::optional<Stage> stage = CutStage(bytes);
    if (stage || retired_->empty()) return stage;
    RETURN_IF_ERROR(retired_->front().second->Wait());
    retired_->pop_front();
  }
}

absl::StatusOr<GpuStream::SharedMark> GpuStream::Retire(const Stage& stage, Lane lane) {
  ASSIGN_OR_RETURN(SharedMark end, MarkEnd(lane));
  return retired_->emplace_back(stage, std::move(end)).second;
}

absl::Status GpuStream::Follow(Lane follower, Lane leader) {
  ASSIGN_OR_RETURN(const SharedMark end, MarkEnd(leader));
  return Hold(follower, *end);
}

// From the stage's host memory to its device memory, for the work that is queued next.
absl::Status GpuStream::Send(const Stage& stage, int64_t bytes) {
  const Lane lane = bytes < kLeastOverlappedBytes ? kWork : kToDevice;
  RETURN_IF_ERROR(Copy(lane, {stage.device.get(), bytes}, {stage.host.get(), bytes}));
  return lane == kWork ? absl::OkStatus() : Follow(kWork, lane);
}

absl::Status GpuStream::Write(const Runs& device, Pack pack) {
  if (device.total() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<Stage> stage, TakeStage(device.total()));
  std::vector<std::byte> unpinned(stage ? 0 : device.total());
  Runs from = device.At(stage ? stage->host.get() : unpinned.data());
  pack(from);
  if (stage && device.total() >= kLeastOverlappedBytes) {
    RETURN_IF_ERROR(Send(*stage, device.total()));
    from.data = stage->device.get();
  }
  RETURN_IF_ERROR(Copy(kWork, device, from));
  return stage ? Retire(*stage, kWork).status() : Finish();
}

absl::Status GpuStream::Add(const Runs& device, DType dtype, Pack pack) {
  if (device.total() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const KernelEntry kernel, device_.FindKernel(AddNumbers::kName, dtype, Mode::kValue));
  ASSIGN_OR_RETURN(const std::optional<Stage> stage, TakeStage(device.total()));
  if (!stage) return Stream::Add(device, dtype, pack);
  std::memset(stage->host.get(), 0, device.total());
  pack(device.At(stage->host.get()));
  RETURN_IF_ERROR(Send(*stage, device.total()));
  KernelArgs args{.members = static_cast<int32_t>(device.count),
                  .elements = static_cast<int32_t>(device.bytes / BytesOf(dtype))};
  args.values[AddNumbers::kTerms] = {stage->device.get(), device.bytes};
  args.values[AddNumbers::kSums] = {device.data, device.stride};
  // Not in the queue, where the stage's changing address would keep a graph from being replayed.
  RETURN_IF_ERROR(RunLaunches({{kernel, args}}));
  return Retire(*stage, kWork).status();
}

Future<Stream::Fetched> GpuStream::Fetch(const Runs& device) {
  if (device.total() == 0)
    return Future<Fetched>::From([device] { return Fetched{device.At(nullptr), nullptr}; });
  ASSIGN_OR_RETURN(const std::optional<Stage> stage, TakeStage(device.total()));
  if (!stage) {
    const auto unpinned = std::make_shared<std::vector<std::byte>>(device.total());
    const Runs host = device.At(unpinned->data());
    RETURN_IF_ERROR(Copy(kWork, host, device));
    RETURN_IF_ERROR(Finish());
    return Fetched{host, {unpinned, host.data}};
  }
  const Fetched fetched{device.At(stage->host.get()), stage->host};
  const Lane lane = device.total() < kLeastOverlappedBytes ? kWork : kToHost;
  const Runs from = lane == kWork ? device : device.At(stage->device.get());
  if (lane == kToHost) {
    // A copy within the device is quick, and after it the kernels may overwrite the original.
    RETURN_IF_ERROR(Copy(kWork, from, device));
    RETURN_IF_ERROR(Follow(kToHost, kWork));
  }
  RETURN_IF_ERROR(Copy(lane, fetched.host, from));
  ASSIGN_OR_RETURN(const SharedMark arrival, Retire(*stage, lane));
  return Future<Fetched>::From(
      [fetched, arrival, retired = std::weak_ptr(retired_)]() -> absl::StatusOr<Fetched> {
        RETURN_IF_ERROR(arrival->Wait());
        if (const std::shared_ptr<Retired> stages = retired.lock()) DropPassed(*stages);
        return fetched;
      });
}

}  // namespace pullback
