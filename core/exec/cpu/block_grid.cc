#include "core/exec/cpu/block_grid.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/exec/sizes.h"

namespace pullback {
namespace {

constexpr int64_t kHeaderBytes = 64;  // A trace starts with its number of blocks, or -1.
constexpr int64_t kSlabTiles = 64;
constexpr int32_t kKeyMask = (1 << kBlockKeyBits) - 1;

int64_t BlocksAlong(const GridShape& grid, int axis) {
  return axis < 3 - grid.dimensions ? 1 : (grid.side >> BlockShape{grid.dimensions}.Shift(axis)) + 1;
}

// The rows of a tile that stencils reach from these rows.
uint64_t Widened(BlockShape shape, uint64_t rows) {
  rows |= rows << 1U | rows << 2U;
  const int next = shape.TileRow(1, 0);
  return rows | rows << next | rows << 2 * next;
}

// Those of a tile's rows that lie in the block `i` and `j` after its own, as that block's.
uint16_t RowsIn(BlockShape shape, uint64_t rows, int i, int j) {
  const uint64_t columns = (uint64_t{1} << (j == 0 ? shape.Extent(1) : kStencilWidth - 1)) - 1;
  uint64_t found = 0;
  for (int row = 0; row < (i == 0 ? shape.Extent(0) : kStencilWidth - 1); ++row) {
    found |= (rows >> shape.TileRow(row + i * shape.Extent(0), j * shape.Extent(1)) & columns)
             << (row * shape.Extent(1));
  }
  return static_cast<uint16_t>(found);
}

}  // namespace

struct BlockGrid::Chunk : ChunkTiles {
  struct Tile {
    std::byte* memory;
    int32_t key;
    uint64_t rows;  // Those that are not zero.
  };
  struct Part {
    int32_t key;
    TilePart part;
  };

  template <int D>
  void ListParts();

  BlockGrid* grid;
  int64_t row_bytes = 0;
  size_t used = 0;
  std::vector<Tile> owned;
  absl::flat_hash_map<int32_t, std::byte*> by_key;
  std::vector<Part> parts;
};

struct BlockGrid::Member {
  std::vector<Chunk> chunks;
  std::vector<ChunkTiles*> pointers;
  std::vector<NodeBlock> blocks;
  std::vector<TilePart> parts;
  std::vector<int32_t> listed;  // By block: its place in `blocks` while they are listed, or -1.
  int64_t segments = 0;         // Of the last values.
  Buffer overflow;              // For values that are in no trace.
  int64_t overflow_segments = 0;
};

// Tiles are cleared here and not when they are read, so they are then in the cache of the thread that adds to
// them.
void ChunkTiles::Begin() {
  auto& chunk = static_cast<BlockGrid::Chunk&>(*this);
  for (const BlockGrid::Chunk::Tile& tile : std::span(chunk.owned).first(chunk.used)) {
    keys[Entry(tile.key)] = -1;
    std::memset(tile.memory, 0, kTileMarkBytes);
    for (uint64_t rows = tile.rows; rows != 0;) {
      const int first = std::countr_zero(rows);
      const int count = std::countr_one(rows >> first);
      std::memset(tile.memory + kTileMarkBytes + first * chunk.row_bytes, 0, count * chunk.row_bytes);
      rows = rows >> (first + count) << (first + count);
    }
  }
  chunk.used = 0;
  chunk.by_key.erase(chunk.by_key.begin(), chunk.by_key.end());
}

void ChunkTiles::Fetch(int32_t key) {
  auto& chunk = static_cast<BlockGrid::Chunk&>(*this);
  std::byte*& memory = chunk.by_key[key];
  if (memory == nullptr) {
    if (chunk.used == chunk.owned.size()) chunk.owned.push_back({chunk.grid->NewTile()});
    chunk.owned[chunk.used].key = key;
    memory = chunk.owned[chunk.used++].memory;
  }
  keys[Entry(key)] = key;
  tiles[Entry(key)] = memory;
}

template <int D>
void BlockGrid::Chunk::ListParts() {
  constexpr BlockShape kShape{D};
  parts.clear();
  for (Tile& tile : std::span(owned).first(used)) {
    uint64_t starts = 0;
    uint64_t late_starts = 0;  // In the last two slots, from which stencils reach the next block.
    for (int row = 0; row <= kShape.TileRow(kShape.Extent(0) - 1, kShape.Extent(1) - 1); ++row) {
      uint64_t marks = 0;
      std::memcpy(&marks, tile.memory + int64_t{row} * kSegment, kSegment);
      starts |= static_cast<uint64_t>(marks != 0) << row;
      late_starts |= static_cast<uint64_t>(marks >> 48U != 0) << row;
    }
    tile.rows = Widened(kShape, starts);
    for (int k = 0; k < (late_starts != 0 ? 2 : 1); ++k) {
      const uint64_t reached = k == 0 ? tile.rows : Widened(kShape, late_starts);
      for (int next = 0; next < (kShape.dimensions == 3 ? 4 : 2); ++next) {
        const int i = next / 2;
        const int j = next % 2;
        const uint16_t rows = RowsIn(kShape, reached, i, j);
        if (rows == 0) continue;
        const int first_row = kShape.TileRow(i * kShape.Extent(0), j * kShape.Extent(1));
        parts.push_back({tile.key + (i << 2 * kBlockKeyBits | j << kBlockKeyBits | k),
                         {tile.memory + kTileMarkBytes + first_row * row_bytes, rows, k == 1}});
      }
    }
  }
}

void ChunkTiles::End() {
  auto& chunk = static_cast<BlockGrid::Chunk&>(*this);
  if (chunk.grid->sizes_.grid.dimensions == 2) {
    chunk.ListParts<2>();
  } else {
    chunk.ListParts<3>();
  }
}

int64_t BlockGrid::Sizes::TracedSegments() const {
  return std::min<int64_t>(grid.nodes / kSegment, elements / kSegment + 64);
}

int64_t BlockGrid::Sizes::FieldBytes(int64_t segments) const {
  return RoundUp(segments * kSegment, kFieldBlock) * components * number_bytes;
}

int64_t BlockGrid::Sizes::TraceBytes() const {
  return kHeaderBytes + FieldBytes(TracedSegments()) +
         WholeLines(TracedSegments() * int64_t{sizeof(NodeBlock)});
}

int64_t BlockGrid::Sizes::TileBytes() const {
  return kTileMarkBytes + number_bytes * BlockShape{grid.dimensions}.TileRows() * kTileRowNumbers;
}

BlockGrid::BlockGrid(const Sizes& sizes, MemoryPool& memory)
    : sizes_(sizes), memory_(memory), members_(sizes.members), work_(sizes.members) {
  for (int64_t m = 0; m < sizes.members; ++m) {
    Member& member = members_[m];
    member.chunks.resize(sizes.chunks);
    member.listed.assign(BlocksAlong(sizes.grid, 0) * BlocksAlong(sizes.grid, 1) * BlocksAlong(sizes.grid, 2),
                         -1);
    for (Chunk& chunk : member.chunks) {
      std::ranges::fill(chunk.keys, -1);
      chunk.grid = this;
      chunk.row_bytes = kTileRowNumbers * sizes.number_bytes;
      member.pointers.push_back(&chunk);
    }
    work_[m].chunks = member.pointers.data();
  }
}

BlockGrid::~BlockGrid() = default;

std::byte* BlockGrid::NewTile() {
  const std::lock_guard lock(mutex_);
  const int64_t bytes = sizes_.TileBytes();
  if (tiles_left_ == 0 && status_.ok()) {
    tiles_left_ = std::min<int64_t>(kSlabTiles, 4 + 4 * std::ssize(slabs_) * std::ssize(slabs_));
    absl::StatusOr<Buffer> slab = memory_.Allocate(tiles_left_ * bytes, "the occupied part of the grid");
    status_ = slab.status();
    failed_ = !slab.ok();
    if (slab.ok()) slabs_.push_back(*std::move(slab));
  }
  if (!status_.ok()) {
    last_resort_.resize(bytes / sizeof(CacheLine));
    return last_resort_.front().bytes;
  }
  std::byte* const tile = slabs_.back().get() + --tiles_left_ * bytes;
  std::memset(tile, 0, bytes);
  return tile;
}

// Lists the blocks in the order of their keys, each with its parts in the chunks' order. Returns the
// segments.
int64_t BlockGrid::ListBlocks(Member& member) {
  const int64_t across = BlocksAlong(sizes_.grid, 1);
  const int64_t along = BlocksAlong(sizes_.grid, 2);
  int32_t* const places = member.listed.data();
  const auto place = [&](int32_t key) -> int32_t& {
    return places[((key >> 2 * kBlockKeyBits) * across + (key >> kBlockKeyBits & kKeyMask)) * along +
                  (key & kKeyMask)];
  };
  std::vector<NodeBlock>& blocks = member.blocks;
  blocks.clear();
  if (failed_) return 0;
  for (const Chunk& chunk : member.chunks) {
    for (const auto& [key, part] : chunk.parts) {
      int32_t& index = place(key);
      if (index < 0) {
        index = static_cast<int32_t>(blocks.size());
        blocks.push_back({.key = key});
      }
      ++blocks[index].parts;
      blocks[index].rows |= part.rows;
    }
  }
  std::ranges::sort(blocks, {}, &NodeBlock::key);
  int32_t segments = 0;
  int32_t parts = 0;
  for (NodeBlock& block : blocks) {
    block.first_segment = std::exchange(segments, segments + std::popcount(block.rows));
    place(block.key) = block.first_part = std::exchange(parts, parts + block.parts);
  }
  member.parts.resize(parts);
  for (const Chunk& chunk : member.chunks) {
    for (const auto& [key, part] : chunk.parts) member.parts[place(key)++] = part;
  }
  for (const NodeBlock& block : blocks) place(block.key) = -1;
  return segments;
}

void BlockGrid::Fail(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  status_.Update(cause);
  failed_ = true;
}

void BlockGrid::PlanValues(int m, std::byte* trace) {
  const int64_t room = sizes_.TracedSegments();
  Member& member = members_[m];
  member.segments = ListBlocks(member);
  const bool traced = trace != nullptr && member.segments <= room;
  if (!traced && member.segments > member.overflow_segments) {
    member.overflow = nullptr;
    member.overflow_segments = static_cast<int64_t>(std::bit_ceil<uint64_t>(member.segments));
    absl::StatusOr<Buffer> buffer =
        memory_.Allocate(sizes_.FieldBytes(member.overflow_segments), "the occupied part of the grid");
    if (!buffer.ok()) Fail(buffer.status());
    member.overflow = buffer.value_or(nullptr);
  }
  const auto count = static_cast<int32_t>(failed_ ? 0 : member.blocks.size());
  work_[m] = {member.pointers.data(), member.blocks.data(), member.parts.data(), member.overflow.get(),
              count};
  if (trace == nullptr) return;
  std::byte* const own = trace + m * sizes_.TraceBytes();
  *reinterpret_cast<int32_t*>(own) = traced ? count : -1;
  if (!traced) return;
  work_[m].collected = own + kHeaderBytes;
  std::ranges::copy(member.blocks,
                    reinterpret_cast<NodeBlock*>(own + kHeaderBytes + sizes_.FieldBytes(room)));
}

void BlockGrid::PlanDerivatives(int m) {
  Member& member = members_[m];
  if (ListBlocks(member) != member.segments)
    Fail(absl::InternalError("derivatives reached other nodes than their values"));
  work_[m].blocks = member.blocks.data();
  work_[m].parts = member.parts.data();
  work_[m].block_count = static_cast<int32_t>(failed_ ? 0 : member.blocks.size());
}

bool BlockGrid::Restore(int m, std::byte* trace) {
  std::byte* const own = trace + m * sizes_.TraceBytes();
  const int32_t count = *reinterpret_cast<int32_t*>(own);
  if (count < 0) return false;
  const auto* const blocks =
      reinterpret_cast<NodeBlock*>(own + kHeaderBytes + sizes_.FieldBytes(sizes_.TracedSegments()));
  work_[m] = {members_[m].pointers.data(), blocks, nullptr, own + kHeaderBytes, count};
  members_[m].segments =
      count == 0 ? 0 : blocks[count - 1].first_segment + std::popcount(blocks[count - 1].rows);
  return true;
}

}  // namespace pullback
