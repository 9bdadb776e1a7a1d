#ifndef PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
#define PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_

#include <xsimd/xsimd.hpp>

#include "core/exec/cpu/node_transfer.h"
#include "core/exec/kernel.h"

namespace pullback {

// What generated code runs on in one CPU task: a SIMD batch of neighbouring elements at a time.
//
// A chunk scatters into a private tile, a copy of the grid of which it touches only its own box. The next
// kernel over nodes adds the tiles up in the chunks' order, so no sum depends on the threads.
template <class T, Mode kMode, int kPorts, class Arch>
class SimdLanes {
  using Transfer = NodeTransfer<T, Arch>;

 public:
  using Batch = xsimd::batch<T, Arch>;
  using Mask = xsimd::batch_bool<T, Arch>;
  using Nodes = typename Transfer::Nodes;
  static constexpr int kLanes = Batch::size;

  PULLBACK_KERNEL SimdLanes(const KernelArgs& args, int member, int chunk)
      : args_(args), grid_(args.grid), accumulate_(args.accumulate), member_(member), chunk_(chunk) {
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
    for (int axis = 3 - grid_.dimensions; axis < 3; ++axis) {
      box.low[axis] = grid_.side;
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto low = static_cast<int32_t>(low_[axis].data[lane]);
        const auto high = static_cast<int32_t>(high_[axis].data[lane]) + width_ - 1;
        if (low < box.low[axis]) box.low[axis] = low;
        if (high > box.high[axis]) box.high[axis] = high;
      }
    }
    args_.boxes.template Of<NodeBox>(member_)[chunk_] = box;
  }

  static PULLBACK_KERNEL Batch Constant(double x) { return Batch(static_cast<T>(x)); }
  static PULLBACK_KERNEL Mask False() { return Mask(false); }
  static PULLBACK_KERNEL bool Any(bool condition) { return condition; }
  static PULLBACK_KERNEL bool Any(Mask condition) { return xsimd::any(condition); }
  static PULLBACK_KERNEL Batch Select(Mask condition, Batch a, Batch b) {
    return xsimd::select(condition, a, b);
  }
  static PULLBACK_KERNEL Batch Fma(Batch a, Batch b, Batch c) { return xsimd::fma(a, b, c); }
  static PULLBACK_KERNEL Batch Abs(Batch x) { return xsimd::abs(x); }
  static PULLBACK_KERNEL Batch Floor(Batch x) { return xsimd::floor(x); }
  static PULLBACK_KERNEL Batch Sqrt(Batch x) { return xsimd::sqrt(x); }
  static PULLBACK_KERNEL Batch Exp(Batch x) { return xsimd::exp(x); }
  static PULLBACK_KERNEL Batch Log(Batch x) { return xsimd::log(x); }
  static PULLBACK_KERNEL Batch Sin(Batch x) { return xsimd::sin(x); }
  static PULLBACK_KERNEL Batch Cos(Batch x) { return xsimd::cos(x); }
  static PULLBACK_KERNEL Batch Tanh(Batch x) { return xsimd::tanh(x); }

  PULLBACK_KERNEL T* value(int port) const { return values_[port]; }
  PULLBACK_KERNEL T* derivative(int port) const { return derivatives_[port]; }
  PULLBACK_KERNEL T* written(int port) const {
    return kMode == Mode::kValue ? value(port) : derivative(port);
  }
  PULLBACK_KERNEL bool Wants(int port) const { return derivatives_[port] != nullptr; }
  PULLBACK_KERNEL Batch Parameter(int index) const { return Batch(constants_[index]); }
  PULLBACK_KERNEL Batch LoadShared(const T* data, int component) const { return Batch(data[component]); }
  PULLBACK_KERNEL Batch Load(const T* data, int components, int component) const {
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
    Batch poison = Constant(0);
#pragma GCC unroll 16
    for (int i = 0; i < kComponents; ++i) {
      numbers[i].store_aligned(element + FieldOffset(0, kComponents, i));
      poison = Fma(numbers[i], Constant(0), poison);
    }
    Check(kMaxRequirements + port, poison == poison);  // NOLINT(misc-redundant-expression): false for NaN.
  }

  PULLBACK_KERNEL void Require(int requirement, Mask holds) const { Check(requirement, holds); }

  // Clamps to the grid, so that an element that has failed still touches only its own member's memory.
  template <class... Lowest>
  PULLBACK_KERNEL void Anchor(int width, Lowest... lowest) {
    constexpr int kDimensions = sizeof...(Lowest);
    const Batch given[] = {lowest...};
    const Batch last(static_cast<T>(grid_.side - width));
    Ints node{};
#pragma GCC unroll 3
    for (int axis = 3 - kDimensions; axis < 3; ++axis) {
      const Batch x = given[axis - (3 - kDimensions)];
      const Batch index = xsimd::min(Select(x > Constant(0), x, Constant(0)), last);
      low_[axis] = xsimd::min(low_[axis], index);
      high_[axis] = xsimd::max(high_[axis], index);
      node = node * (axis == 2 ? grid_.row_stride : grid_.side) + __builtin_convertvector(index.data, Ints);
    }
    width_ = width;
    *reinterpret_cast<Ints*>(gather_offsets_) = node * kNodeComponents;
    // Lanes past the last element scatter into the slack that follows the tile.
    const Ints live =
        __builtin_convertvector(LaneNumbers().data, Ints) < static_cast<int32_t>(args_.elements - element_);
    *reinterpret_cast<Ints*>(scatter_offsets_) = (live ? node : grid_.nodes) * kNodeComponents;
  }

  PULLBACK_KERNEL Nodes Gather(T* grid, int i, int j, int k) const {
    return Transfer::Load(StencilNodes(grid, gather_offsets_, i, j, k));
  }

  template <class... Values>
  PULLBACK_KERNEL void Scatter(int /*port*/, int i, int j, int k, Values... values) {
    Transfer::template Store<true>(StencilNodes(tile_, scatter_offsets_, i, j, k), Padded(values...));
    scattered_ = true;
  }

  PULLBACK_KERNEL Batch NodeIndex(int axis) const {
    const Batch first(static_cast<T>(node_[axis]));
    return axis == 2 ? first + LaneNumbers() : first;
  }
  PULLBACK_KERNEL Nodes LoadNode(const T* grid) const {
    return Transfer::Load([&](int lane) { return grid + (element_ + lane) * kNodeComponents; });
  }
  template <class... Values>
  PULLBACK_KERNEL void StoreNode(int port, Values... values) const {
    const auto address = [&](int lane) { return written(port) + (element_ + lane) * kNodeComponents; };
    Transfer::template Store<false>(address, Padded(values...));
  }

 private:
  using Ints = typename Vector<int32_t, kLanes>::Type;

  static PULLBACK_KERNEL Batch LaneNumbers() {
    alignas(64) static constexpr T kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return Batch::load_aligned(kNumbers);
  }

  template <class... Values>
  static PULLBACK_KERNEL Nodes Padded(Values... values) {
    const Batch zero = Constant(0);
    const Batch numbers[] = {values..., zero, zero, zero};
    return {{numbers[0], numbers[1], numbers[2], numbers[3]}};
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

  // Each lane's node (i, j, k) of its stencil.
  PULLBACK_KERNEL auto StencilNodes(T* grid, const uint32_t* offsets, int i, int j, int k) const {
    T* const node = Opaque(grid + int64_t{grid_.Index(i, j, k)} * kNodeComponents);
    return [node, offsets](int lane) { return node + offsets[lane]; };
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
  const uint32_t accumulate_;
  const int member_;
  const int chunk_;
  T* values_[kPorts];
  T* derivatives_[kPorts];
  T constants_[kMaxConstants];
  T* tile_;

  int64_t element_ = 0;
  int node_[3] = {};
  alignas(Ints) uint32_t gather_offsets_[kLanes];  // Of each lane's lowest node, in numbers.
  alignas(Ints) uint32_t scatter_offsets_[kLanes];
  int width_ = 0;
  bool scattered_ = false;
  Batch low_[3] = {Constant(1e9), Constant(1e9), Constant(1e9)};
  Batch high_[3] = {Constant(0), Constant(0), Constant(0)};
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_CPU_SIMD_LANES_H_
