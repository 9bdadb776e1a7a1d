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

  // Places this element's stencil: kStencilWidth nodes along each axis, from the whole numbers `lowest` on.
  template <int D>
  void Anchor(const Vec<D>& lowest) {
    record_.anchor.assign(lowest.elements.begin(), lowest.elements.end());
  }
  // Reads a grid at a node of the stencil, and adds to one there. A node holds up to four numbers.
  template <class T, size_t D>
  T Gather(const std::string& grid, const std::array<int, D>& offset) {
    return Read<T>(grid, Access::kGather, Padded(offset));
  }
  template <class T, size_t D>
  void Scatter(const std::string& grid, const std::array<int, D>& offset, const T& value) {
    Write(grid, Access::kScatter, value, Padded(offset));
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
  template <size_t D>
  static std::array<int, 3> Padded(const std::array<int, D>& offset) {
    std::array<int, 3> padded{};
    for (size_t axis = 0; axis < D; ++axis) padded[3 - D + axis] = offset[axis];
    return padded;
  }

  template <class T>
  T Read(const std::string& name, Access access, const std::array<int, 3>& offset = {}) {
    if constexpr (std::is_same_v<T, Sym>) {
      return Read<Vec<1>>(name, access, offset)[0];
    } else {
      const std::span<Sym> values = Use(name, access, T::kSize, offset);
      return T::Of([&](int i) { return values[i]; });
    }
  }

  template <class T>
  void Write(const std::string& name, Access access, const T& value, const std::array<int, 3>& offset = {}) {
    if constexpr (std::is_same_v<T, Sym>) {
      Write(name, access, Vec<1>{value}, offset);
    } else {
      const std::span<Sym> values = Use(name, access, T::kSize, offset);
      for (int i = 0; i < T::kSize; ++i) values[i] += value[i];
    }
  }

  // The values of a new transfer, or of one node in a stencil's row: inputs for a read, and zeros for a
  // write.
  std::span<Sym> Use(const std::string& name, Access access, int components, std::array<int, 3> offset);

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
