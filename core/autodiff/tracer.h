#ifndef PULLBACK_CORE_AUTODIFF_TRACER_H_
#define PULLBACK_CORE_AUTODIFF_TRACER_H_

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/autodiff/graph.h"
#include "core/autodiff/linalg.h"
#include "core/exec/kernel.h"

namespace pullback::autodiff {

// Records what one element (a particle, a grid node) reads, computes and writes. Every kind of read is the
// transpose of a kind of write, so the record is enough to derive the kernel's VJP and JVP whole.
// `T` below is Sym, a Vec or a Mat.
class Tracer {
 public:
  struct Port {
    std::string name;
    Access access;
    int components;
  };
  // One read or write of all of a port's components, or for Gather and Scatter of a whole row of the stencil.
  struct Transfer {
    int port;
    std::array<int, 3> offset;  // From the anchor.
    std::vector<Sym> values;
  };
  // A value and then its slope along each axis, which are scattered; or the moments that were gathered, whose
  // adjoints are. Executors scatter from this form, which is far shorter than the stencil's rows.
  struct Affine {
    int port;
    std::vector<Sym> numbers;
  };
  struct Requirement {
    Condition holds;
    std::string message;
  };
  struct Record {
    std::vector<Port> ports;
    std::vector<Transfer> transfers;
    std::vector<std::string> constant_names;
    std::vector<Sym> constants;
    std::vector<Sym> node_index;
    std::vector<Sym> anchor;
    std::vector<Sym> weights;  // Axis after axis.
    std::vector<Affine> affines;
    std::vector<Requirement> requirements;
  };

  // This element's state at the step's start, and at its end.
  template <class T = Sym>
  T State(const std::string& name) {
    return Read<T>(name, Access::kState);
  }
  template <class T>
  void SetState(const std::string& name, const T& value) {
    Write(name, Access::kSetState, value);
  }

  // This element's part of an input, or of a field that an earlier stage of the step has set.
  template <class T = Sym>
  T Field(const std::string& name) {
    return Read<T>(name, Access::kField);
  }
  template <class T>
  void SetField(const std::string& name, const T& value) {
    Write(name, Access::kSetField, value);
  }

  // An input that is the same for all elements.
  template <class T = Sym>
  T Shared(const std::string& name) {
    return Read<T>(name, Access::kShared);
  }

  // A number that has no derivative, such as dt.
  Sym Constant(const std::string& name);

  // Places this element's stencil: kStencilWidth nodes along each axis, from the whole numbers `lowest` on. A
  // node's weight w is the product of one from each row of `weights`, and its position counts from the
  // middle.
  template <int D>
  void Anchor(const Vec<D>& lowest, const Mat<D, kStencilWidth>& weights) {
    record_.anchor.assign(lowest.elements.begin(), lowest.elements.end());
    record_.weights.assign(weights.elements.begin(), weights.elements.end());
  }

  // A node holds C numbers, up to four.
  template <int C, int D>
  struct Moments {
    Vec<C> mean;      // Σ w u
    Mat<C, D> first;  // Σ w u positionᵀ
  };
  template <int C, int D>
  Moments<C, D> Gather(const std::string& grid) {
    const Moments<C, D> moments = GatherFrom<C, D>(grid, 0, {});
    AddAffine(moments.mean, moments.first);
    return moments;
  }
  // Adds w (value + slope · position) to each node.
  template <int C, int D>
  void Scatter(const std::string& grid, const Vec<C>& value, const Mat<C, D>& slope) {
    ScatterFrom<C, D>(grid, value, slope, 0, {});
    AddAffine(value, slope);
  }

  // For a kernel over grid nodes: the node's index, what was scattered to it, and what will be gathered.
  template <int D>
  Vec<D> NodeIndex() {
    while (record_.node_index.size() < D) record_.node_index.push_back(graph_.NewInput());
    return Vec<D>::Of([&](int axis) { return record_.node_index[axis]; });
  }
  template <class T>
  T Node(const std::string& grid) {
    return Read<T>(grid, Access::kNode);
  }
  template <class T>
  void SetNode(const std::string& grid, const T& value) {
    Write(grid, Access::kSetNode, value);
  }

  // Fails the rollout where `holds` does not. The error is the step, the element, and then `message`.
  void Require(Condition holds, const std::string& message);

  Graph& graph() { return graph_; }
  const Record& record() const { return record_; }

 private:
  // Grids always have three axes, of which a plane uses the last two.
  using Offset = std::array<int, 3>;

  template <int D>
  static Mat<1, D> Position(int axis, int node) {
    return Mat<1, D>::Of([&](int i) { return i == axis ? node - 1 : 0; });
  }

  // These two go an axis at a time, which keeps their derivatives short.
  template <int C, int D>
  Moments<C, D> GatherFrom(const std::string& grid, int axis, Offset offset) {
    if (axis == D) return {Read<Vec<C>>(grid, Access::kGather, offset)};
    Moments<C, D> sum;
    for (int& node = offset[3 - D + axis]; node < kStencilWidth; ++node) {
      const Sym weight = record_.weights[axis * kStencilWidth + node];
      const Moments<C, D> inner = GatherFrom<C, D>(grid, axis + 1, offset);
      sum.mean += weight * inner.mean;
      sum.first += weight * inner.first + (weight * inner.mean) * Position<D>(axis, node);
    }
    return sum;
  }

  template <int C, int D>
  void ScatterFrom(const std::string& grid, const Vec<C>& value, const Mat<C, D>& slope, int axis,
                   Offset offset) {
    if (axis == D) return Write(grid, Access::kScatter, value, offset);
    for (int& node = offset[3 - D + axis]; node < kStencilWidth; ++node) {
      const Sym weight = record_.weights[axis * kStencilWidth + node];
      const Vec<C> there = value + slope * Transpose(Position<D>(axis, node));
      ScatterFrom<C, D>(grid, weight * there, weight * slope, axis + 1, offset);
    }
  }

  template <int C, int D>
  void AddAffine(const Vec<C>& value, const Mat<C, D>& slope) {
    const Mat<D, C> by_axis = Transpose(slope);
    Affine& affine = record_.affines.emplace_back(Affine{record_.transfers.back().port});
    affine.numbers.assign(value.elements.begin(), value.elements.end());
    affine.numbers.insert(affine.numbers.end(), by_axis.elements.begin(), by_axis.elements.end());
  }

  template <class T>
  T Read(const std::string& name, Access access, const Offset& offset = {}) {
    if constexpr (std::is_same_v<T, Sym>) {
      return Read<Vec<1>>(name, access, offset)[0];
    } else {
      const std::span<Sym> values = Use(name, access, T::kSize, offset);
      return T::Of([&](int i) { return values[i]; });
    }
  }

  template <class T>
  void Write(const std::string& name, Access access, const T& value, const Offset& offset = {}) {
    if constexpr (std::is_same_v<T, Sym>) {
      Write(name, access, Vec<1>{value}, offset);
    } else {
      const std::span<Sym> values = Use(name, access, T::kSize, offset);
      for (int i = 0; i < T::kSize; ++i) values[i] += value[i];
    }
  }

  // The values of a new transfer, or of one node in a stencil's row: inputs for a read, and zeros for a
  // write.
  std::span<Sym> Use(const std::string& name, Access access, int components, Offset offset);

  Graph graph_;
  Record record_;
};

struct TracedKernel {
  std::string name;  // In snake case, and unique within its simulator.
  void (*trace)(Tracer&);
};

// Each simulator's physics defines this, and is linked with the generator into a program of its own.
std::vector<TracedKernel> TracedKernels();

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_TRACER_H_
