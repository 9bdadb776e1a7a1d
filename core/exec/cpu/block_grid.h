#ifndef PULLBACK_CORE_EXEC_CPU_BLOCK_GRID_H_
#define PULLBACK_CORE_EXEC_CPU_BLOCK_GRID_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "core/exec/cpu/tiles.h"
#include "core/exec/memory_pool.h"

namespace pullback {

// The host's side of the CPU's sparse grid. It hands out tiles as chunks ask for them, and between a scatter
// and the kernel over nodes it lists the blocks that were reached. Its work and memory follow those alone.
class BlockGrid {
 public:
  struct Sizes {
    GridShape grid;
    int64_t members;
    int64_t elements;
    int chunks;
    int components;  // Of a scattered value.
    int64_t number_bytes;

    // A trace has room for a node for each element. Few scenes reach more, and they scatter again in a VJP.
    int64_t TracedSegments() const;
    int64_t FieldBytes(int64_t segments) const;
    int64_t TraceBytes() const;  // For each member.
    int64_t TileBytes() const;
  };

  BlockGrid(const Sizes& sizes, MemoryPool& memory);
  ~BlockGrid();

  // For KernelArgs::scatter.
  Span work() { return {reinterpret_cast<std::byte*>(work_.data()), sizeof(GridWork)}; }

  // These three may run on several threads at once, for different members.
  //
  // After a scatter of values, which the next kernel over nodes collects into `trace` if they fit. It may be
  // null.
  void PlanValues(int member, std::byte* trace);
  // After a scatter of derivatives from the same places as the last values.
  void PlanDerivatives(int member);
  // Has the next kernel over nodes read the values in `trace`. False if they did not fit there.
  bool Restore(int member, std::byte* trace);

  // An error once memory has run out. Kernels still run safely then, but their results are wrong.
  absl::Status status() const { return status_; }

 private:
  friend struct ChunkTiles;
  struct Chunk;
  struct Member;

  std::byte* NewTile();
  int64_t ListBlocks(Member& member);
  void Fail(const absl::Status& cause);

  const Sizes sizes_;
  MemoryPool& memory_;
  std::vector<Member> members_;
  std::vector<GridWork> work_;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;  // For the rest, which tasks use.
  absl::Status status_;
  std::vector<Buffer> slabs_;
  int64_t tiles_left_ = 0;  // In the last slab.
  struct alignas(64) CacheLine {
    std::byte bytes[64];
  };
  std::vector<CacheLine> last_resort_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_BLOCK_GRID_H_
