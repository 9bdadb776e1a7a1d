#ifndef PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
#define PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/batch_math.h"
#include "core/exec/cpu/lane_transfer.h"
#include "core/exec/cpu/tile_sums.h"
#include "core/exec/kernel.h"

namespace pullback {

// What generated code runs on in one CPU task: a SIMD batch of neighbouring elements at a time.
//
// A chunk scatters into private tiles. The next kernel over nodes adds them up in the chunks' order, so no
// sum depends on the threads.
template <class T, Mode kMode, int kPorts, class Arch>
class SimdLanes : public BatchMath<T, Arch> {
 public:
  using Math = BatchMath<T, Arch>;
  using Batch = typename Math::Number;
  using Mask = typename Math::Mask;
  using Math::Abs, Math::Constant, Math::kLanes, Math::Select;

  PULLBACK_KERNEL SimdLanes(const KernelArgs& args, int member, int chunk)
      : args_(args),
        grid_(args.grid),
        elements_(args.elements),
        accumulate_(args.accumulate),
        member_(member),
        chunk_(chunk) {
#pragma GCC unroll 32
    for (int port = 0; port < kPorts; ++port) {
      values_[port] = args.values[port].template Of<T>(member);
      derivatives_[port] = args.derivatives[port].template Of<T>(member);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kMaxConstants; ++i) constants_[i] = static_cast<T>(args.constants[i]);
  }

  // Moves to the batch that starts at `element`.
  PULLBACK_KERNEL void Seek(int element) { element_ = element; }

  // For a kernel over nodes: moves to the batch `within` a segment, whose collected numbers a port then has.
  // The adjoints of shared inputs are summed in one block of elements for each chunk.
  PULLBACK_KERNEL void SeekNode(int i, int j, int k, int within) {
    element_ = within;
    stored_shift_ = int64_t{chunk_} * kFieldBlock;
    node_[0] = i;
    node_[1] = j;
    node_[2] = k + within;
  }
  PULLBACK_KERNEL void SetValue(int port, T* field) { values_[port] = field; }
  PULLBACK_KERNEL void SetDerivative(int port, T* field) { derivatives_[port] = field; }

  PULLBACK_KERNEL void Finish() const {
    if (tiles_ != nullptr) tiles_->End();
  }

  static constexpr bool kTriesPlain = true;

  PULLBACK_KERNEL T* value(int port) const { return values_[port]; }
  PULLBACK_KERNEL T* derivative(int port) const { return derivatives_[port]; }
  PULLBACK_KERNEL T* written(int port) const {
    return kMode == Mode::kValue ? value(port) : derivative(port);
  }
  PULLBACK_KERNEL bool Wants(int port) const { return derivatives_[port] != nullptr; }
  PULLBACK_KERNEL Batch Parameter(int index) const { return Batch(constants_[index]); }
  PULLBACK_KERNEL Batch LoadShared(const T* data, int component) const { return Batch(data[component]); }
  PULLBACK_KERNEL Batch Load(const T* data, int components, int component) const {
    Prefetch(data, components, component);
    return Batch::load_aligned(Element(data, components) + FieldOffset(0, components, component));
  }

  template <class... Values>
  PULLBACK_KERNEL void Store(int port, Values... values) const {
    constexpr int kComponents = sizeof...(Values);
    Batch numbers[] = {values...};
    T* const field = written(port) + stored_shift_ * kComponents;
    if (kMode == Mode::kVjp && (accumulate_ >> port & 1U) != 0) {
#pragma GCC unroll 16
      for (int i = 0; i < kComponents; ++i) numbers[i] += Load(field, kComponents, i);
    }
    T* const element = Element(field, kComponents);
    Batch sum = numbers[0];
#pragma GCC unroll 16
    for (int i = 0; i < kComponents; ++i) {
      numbers[i].store_aligned(element + FieldOffset(0, kComponents, i));
      if (i > 0) sum += numbers[i];
    }
    Check(kMaxRequirements + port, Abs(sum) < Constant(__builtin_inf()));
  }

  PULLBACK_KERNEL void Require(int requirement, Mask holds) const { Check(requirement, holds); }

  // Clamps to the grid, so that an element that has failed still touches only its own member's memory.
  template <class... Lowest>
  PULLBACK_KERNEL void Anchor(Lowest... lowest) {
    constexpr int kDimensions = sizeof...(Lowest);
    const Batch given[] = {lowest...};
    const auto last = static_cast<uint32_t>(grid_.side - kStencilWidth);
    anchor_ = Ints{};
#pragma GCC unroll 3
    for (int axis = 3 - kDimensions; axis < 3; ++axis) {
      // Unsigned, so that negative numbers and NaN are too large.
      const auto raw =
          reinterpret_cast<Unsigned>(__builtin_convertvector(given[axis - (3 - kDimensions)].data, Ints));
      const auto index = reinterpret_cast<Ints>(raw < last ? raw : last);
      lowest_[axis] = index;
      anchor_ = anchor_ * (axis == 2 ? grid_.row_stride : grid_.side) + index;
    }
    gathered_values_ = {};
    gathered_derivatives_ = {};
  }

  // Row (i, j) of the stencil: its nodes' numbers, node after node.
  template <int kNumbers, bool kDerivative>
  PULLBACK_KERNEL auto Gather(int port, int i, int j) {
    constexpr int kComponents = kNumbers / kStencilWidth;
    Row& row = kDerivative ? gathered_derivatives_ : gathered_values_;
    MoveTo(row, kDerivative ? derivative(port) : value(port), kComponents, anchor_, i, j);
    return LaneTransfer<T, Arch, kNumbers>::Load([&](int lane) { return row.first[lane]; });
  }

  // The weights of each axis, a value of C numbers, and its slope along each axis.
  template <int D, int C, class... Values>
  PULLBACK_KERNEL void Scatter(int /*port*/, Values... values) {
    constexpr BlockShape kBlock{D};
    if (__builtin_expect(tiles_ == nullptr, 0)) {
      tiles_ = args_.scatter.template Of<GridWork>(member_)->chunks[chunk_];
      tiles_->Begin();
    }
    Ints key{};
    Ints within[3] = {};
#pragma GCC unroll 3
    for (int axis = 3 - D; axis < 3; ++axis) {
      key = key << kBlockKeyBits | lowest_[axis] >> kBlock.Shift(axis);
      within[axis] = lowest_[axis] & (kBlock.Extent(axis) - 1);
    }
    const Ints row = kBlock.TileRow(within[0], within[1]);
    const auto byte_of = [&](int node) PULLBACK_LAMBDA {
      const auto first = static_cast<int32_t>(SlotOffset(C, 0, node));
      const auto step = static_cast<int32_t>(SlotOffset(C, 1, node)) - first;
      return (row * kTileRowNumbers + within[2] * step + first) * int32_t{sizeof(T)} + kTileMarkBytes;
    };
    const Ints places[] = {key, ChunkTiles::Entry(key), row * kSegment + within[2], byte_of(0), byte_of(2)};
    alignas(Ints) uint32_t found[5][kLanes];
#pragma GCC unroll 5
    for (int n = 0; n < 5; ++n) *reinterpret_cast<Ints*>(found[n]) = places[n];
    asm("" : "+m"(found));  // Loads are cheaper than extracting the lanes.
    struct Slot {
      T* first;
      T* third;
    };
    Batch numbers[] = {values...};
    const int live = static_cast<int>(elements_ - element_ < kLanes ? elements_ - element_ : kLanes);
    ChunkTiles* const tiles = tiles_;
    TileSums<T, Arch>::template Scatter<D, C>(numbers, live, [&](int lane) PULLBACK_LAMBDA {
      const auto wanted = static_cast<int32_t>(found[0][lane]);
      if (__builtin_expect(tiles->keys[found[1][lane]] != wanted, 0)) tiles->Fetch(wanted);
      std::byte* const tile = tiles->tiles[found[1][lane]];
      const Slot slot{reinterpret_cast<T*>(tile + found[3][lane]),
                      reinterpret_cast<T*>(tile + found[4][lane])};
      tile[found[2][lane]] = std::byte{1};
      return slot;
    });
  }

  PULLBACK_KERNEL Batch NodeIndex(int axis) const {
    const Batch first(static_cast<T>(node_[axis]));
    return axis == 2 ? first + Math::LaneNumbers() : first;
  }
  template <class... Values>
  PULLBACK_KERNEL void StoreNode(int port, Values... values) const {
    constexpr int kComponents = sizeof...(Values);
    LaneTransfer<T, Arch, kComponents>::StorePacked(written(port) + int64_t{NodeNumber()} * kComponents,
                                                    Padded(values...));
  }

 private:
  using Ints = typename Vector<int32_t, kLanes>::Type;
  using Unsigned = typename Vector<uint32_t, kLanes>::Type;

  template <class... Values>
  static PULLBACK_KERNEL auto Padded(Values... values) {
    constexpr int kCount = sizeof...(Values);
    typename LaneTransfer<T, Arch, kCount>::Numbers numbers{{values...}};
#pragma GCC unroll 8
    for (int i = kCount; i % 4 != 0; ++i) numbers.at[i] = Constant(0);
    return numbers;
  }

  // Hides where a pointer came from. The compiler then reaches what lies near it by displacements, where it
  // would otherwise compute, and spill, each address on its own.
  template <class U>
  static PULLBACK_KERNEL U* Opaque(U* pointer) {
    asm("" : "+r"(pointer));
    return pointer;
  }

  template <class U>
  PULLBACK_KERNEL U* Element(U* field, int components) const {
    return Opaque(field + FieldOffset(element_, components, 0));
  }

  // A tape comes from main memory, in more streams than the processor's own prefetcher keeps up with. Each
  // batch of a block asks for its share of a later block's cache lines.
  PULLBACK_KERNEL void Prefetch(const T* field, int components, int component) const {
    constexpr int kBatches = kFieldBlock / kLanes;
    constexpr int kAhead = 4 * kFieldBlock;
    if (components == 1 || component % kBatches != 0) return;
    const int64_t share = (element_ & (kFieldBlock - 1)) / kLanes;
    __builtin_prefetch(Element(field, components) + FieldOffset(kAhead, components, component) +
                       share * (kFieldBlock - kLanes));
  }

  // Where row (i, j) of each lane's stencil starts. Generated code names rows by constants, so the tests
  // below fold away, and leave one addition for each lane and row.
  struct Row {
    bool placed = false;
    int i = 0;
    int j = 0;
    T* first[kLanes];
  };

  PULLBACK_KERNEL void MoveTo(Row& row, T* grid, int node_numbers, Ints anchor, int i, int j) const {
    if (row.placed && row.i == i && row.j == j) return;
    const int64_t move = int64_t{grid_.Index(i - row.i, j - row.j, 0)} * node_numbers;
    alignas(Ints) uint32_t offsets[kLanes];
    if (!row.placed) {
      *reinterpret_cast<Ints*>(offsets) = anchor * node_numbers;
      asm("" : "+m"(offsets));  // Loads are cheaper than extracting the lanes.
    }
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) {
      row.first[lane] = Opaque(row.placed ? row.first[lane] + move : Opaque(grid + move) + offsets[lane]);
    }
    row.placed = true;
    row.i = i;
    row.j = j;
  }

  PULLBACK_KERNEL int NodeNumber() const { return grid_.Index(node_[0], node_[1], node_[2]); }

  PULLBACK_KERNEL void Check(int check, Mask holds) const {
    if (__builtin_expect(!xsimd::all(holds), 0))
      Report(args_, member_, check, node_[2] < 0 ? static_cast<int>(element_) : NodeNumber(), holds);
  }

  [[gnu::noinline, gnu::cold]] static void Report(const KernelArgs& args, int member, int check, int first,
                                                  Mask holds) {
    const Batch passed = Select(holds, Constant(1), Constant(0));
    uint64_t* const fault = args.faults.template Of<uint64_t>(member);
    for (int lane = 0; lane < kLanes && first + lane < args.elements; ++lane) {
      if (passed.data[lane] != 0) continue;
      const uint64_t word = args.Fault(check, first + lane);
      uint64_t seen = __atomic_load_n(fault, __ATOMIC_RELAXED);
      while (seen < word &&
             !__atomic_compare_exchange_n(fault, &seen, word, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      }
      return;
    }
  }

  // Copies of what the loop reads from `args_`: a SIMD store may alias anything that has an address.
  const KernelArgs& args_;
  const GridShape grid_;
  const int elements_;
  const uint32_t accumulate_;
  const int member_;
  const int chunk_;
  T* values_[kPorts];
  T* derivatives_[kPorts];
  T constants_[kMaxConstants];
  ChunkTiles* tiles_ = nullptr;

  int64_t element_ = 0;
  int64_t stored_shift_ = 0;
  int node_[3] = {0, 0, -1};
  Ints lowest_[3] = {};  // Each lane's lowest node.
  Ints anchor_{};        // Its index.
  Row gathered_values_;
  Row gathered_derivatives_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
