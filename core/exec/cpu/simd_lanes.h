#ifndef PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
#define PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/batch_math.h"
#include "core/exec/cpu/lane_transfer.h"
#include "core/exec/kernel.h"

namespace pullback {

// What generated code runs on in one CPU task: a SIMD batch of neighbouring elements at a time.
//
// A chunk scatters into a private tile, of which it touches only its own box. The next kernel over nodes adds
// the tiles up in the chunks' order, so no sum depends on the threads. A tile has a slot for a whole stencil
// row at each node: overlapping rows added in place would each wait for the one before to reach the cache.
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
    tile_ = reinterpret_cast<T*>(args.scatter.template Of<std::byte>(member) + chunk * args.tile_bytes);
  }

  // Moves to the batch that starts at `element`, and for a kernel over nodes says where that is.
  PULLBACK_KERNEL void Seek(int element) { element_ = element; }
  PULLBACK_KERNEL void SeekNode(int i, int j, int k) {
    element_ = grid_.Index(i, j, k);
    node_[0] = i;
    node_[1] = j;
    node_[2] = k;
  }

  // Records the nodes that the chunk has scattered to.
  PULLBACK_KERNEL void Finish() const {
    if (!scattered_) return;
    NodeBox box{};
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < 3 - grid_.dimensions) continue;
      const Ints low = low_[axis];
      const Ints high = high_[axis] + (kStencilWidth - 1);
      box.low[axis] = grid_.side;
      for (int lane = 0; lane < kLanes; ++lane) {
        if (low[lane] < box.low[axis]) box.low[axis] = low[lane];
        if (high[lane] > box.high[axis]) box.high[axis] = high[lane];
      }
    }
    args_.boxes.template Of<NodeBox>(member_)[chunk_] = box;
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
    if (kMode == Mode::kVjp && (accumulate_ >> port & 1U) != 0) {
#pragma GCC unroll 16
      for (int i = 0; i < kComponents; ++i) numbers[i] += Load(written(port), kComponents, i);
    }
    T* const element = Element(written(port), kComponents);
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
      low_[axis] = index < low_[axis] ? index : low_[axis];
      high_[axis] = index > high_[axis] ? index : high_[axis];
      anchor_ = anchor_ * (axis == 2 ? grid_.row_stride : grid_.side) + index;
    }
    gathered_values_ = {};
    gathered_derivatives_ = {};
    scattered_to_ = {};
  }

  // These two move row (i, j) of the stencil: its nodes' numbers, node after node.
  template <int kNumbers, bool kDerivative>
  PULLBACK_KERNEL auto Gather(int port, int i, int j) {
    constexpr int kComponents = kNumbers / kStencilWidth;
    Row& row = kDerivative ? gathered_derivatives_ : gathered_values_;
    MoveTo(row, kDerivative ? derivative(port) : value(port), kComponents, anchor_, i, j);
    // Neighbouring elements tend to move on to the next row, which in a VJP may still be in main memory.
    if (kMode == Mode::kVjp && j == kStencilWidth - 1) {
      __builtin_prefetch(row.first[0] + int64_t{grid_.row_stride} * kComponents);
    }
    return LaneTransfer<T, Arch, kNumbers>::Load([&](int lane) { return row.first[lane]; });
  }

  template <class... Values>
  PULLBACK_KERNEL void Scatter(int /*port*/, int i, int j, Values... values) {
    // Lanes past the last element scatter into the slack that follows the tile at its widest slots.
    constexpr int kSlot = TileSlot(sizeof...(Values) / kStencilWidth);
    const int32_t slack = grid_.nodes * TileSlot(kNodeComponents) / kSlot;
    const Ints live =
        __builtin_convertvector(LaneNumbers().data, Ints) < static_cast<int32_t>(elements_ - element_);
    MoveTo(scattered_to_, tile_, kSlot, live ? anchor_ : slack, i, j);
    LaneTransfer<T, Arch, sizeof...(Values)>::Add([&](int lane) { return scattered_to_.first[lane]; },
                                                  Padded(values...));
    scattered_ = true;
  }

  PULLBACK_KERNEL Batch NodeIndex(int axis) const {
    const Batch first(static_cast<T>(node_[axis]));
    return axis == 2 ? first + LaneNumbers() : first;
  }
  template <class... Values>
  PULLBACK_KERNEL void StoreNode(int port, Values... values) const {
    constexpr int kComponents = sizeof...(Values);
    LaneTransfer<T, Arch, kComponents>::StorePacked(written(port) + element_ * kComponents,
                                                    Padded(values...));
  }

 private:
  using Ints = typename Vector<int32_t, kLanes>::Type;
  using Unsigned = typename Vector<uint32_t, kLanes>::Type;

  static PULLBACK_KERNEL Batch LaneNumbers() {
    alignas(64) static constexpr T kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return Batch::load_aligned(kNumbers);
  }

  template <class... Values>
  static PULLBACK_KERNEL auto Padded(Values... values) {
    constexpr int kCount = sizeof...(Values);
    typename LaneTransfer<T, Arch, kCount>::Numbers numbers{{values...}};
#pragma GCC unroll 8
    for (int i = kCount; i % kLanes != 0; ++i) numbers.at[i] = Constant(0);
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
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      row.first[lane] = Opaque(row.placed ? row.first[lane] + move : Opaque(grid + move) + offsets[lane]);
    }
    row.placed = true;
    row.i = i;
    row.j = j;
  }

  PULLBACK_KERNEL void Check(int check, Mask holds) const {
    if (__builtin_expect(!xsimd::all(holds), 0))
      Report(args_, member_, check, static_cast<int>(element_), holds);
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
  T* tile_;

  int64_t element_ = 0;
  int node_[3] = {};
  Ints anchor_{};  // Each lane's lowest node.
  Row gathered_values_;
  Row gathered_derivatives_;
  Row scattered_to_;
  bool scattered_ = false;
  Ints low_[3] = {Ints{} + INT32_MAX, Ints{} + INT32_MAX, Ints{} + INT32_MAX};
  Ints high_[3] = {};
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
