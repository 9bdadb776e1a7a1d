#ifndef PULLBACK_CORE_STUDY_CLOUDS_PACKET_H_
#define PULLBACK_CORE_STUDY_CLOUDS_PACKET_H_

// Searches for a few neighbouring queries at once, in SIMD lanes. It is compiled for each instruction set.

#include <array>
#include <cstdint>
#include <numeric>
#include <span>

#include "core/study/clouds/kd_tree.h"
#include "xsimd/xsimd.hpp"

namespace pullback::clouds {

inline constexpr int kPacketSize = 8;

struct PacketSearch {
  std::array<Point, kPacketSize> queries;
  const KdTree::Entry* entries;     // Of the data.
  std::span<const int> candidates;  // The entries to try first.
  const KdTree::Node* nodes;        // The tree to walk after that, if any.

  std::array<int, kPacketSize> nearest;  // Among the entries.
  int64_t work;                          // Roughly, the distances that each lane took.
};

void SearchWithAvx2(PacketSearch& search);

template <class Arch>
class Packet {
 public:
  [[gnu::flatten]] static void Search(PacketSearch& search) {
    Packet packet(search);
    for (const int candidate : search.candidates) packet.Try(candidate);
    search.work = std::ssize(search.candidates) + (search.nodes != nullptr ? packet.Walk(search.nodes) : 0);
    std::array<double, kPacketSize> lanes;
    for (size_t i = 0; i < kBatches; ++i) packet.nearest_[i].store_unaligned(&lanes[i * Batch::size]);
    for (int i = 0; i < kPacketSize; ++i) search.nearest[i] = static_cast<int>(lanes[i]);
  }

 private:
  using Batch = xsimd::batch<double, Arch>;
  static constexpr size_t kBatches = kPacketSize / Batch::size;
  using Lanes = std::array<Batch, kBatches>;
  using Vector = std::array<Batch, 3>;

  struct Branch {
    Lanes bound;  // None of the node's points has a smaller squared distance, but for rounding.
    int node;
  };

  explicit Packet(const PacketSearch& search) : entries_(search.entries) {
    for (int axis = 0; axis < 3; ++axis) {
      std::array<double, kPacketSize> lanes;
      for (int i = 0; i < kPacketSize; ++i) lanes[i] = search.queries[i][axis];
      for (size_t i = 0; i < kBatches; ++i) at_[i][axis] = Batch::load_unaligned(&lanes[i * Batch::size]);
    }
    best_.fill(Batch(Box::kInfinity));
    nearest_.fill(Batch(0.0));
  }

  static Vector From(const Point& point, const Vector& to) {
    return {to[0] - point[0], to[1] - point[1], to[2] - point[2]};
  }
  template <class Other>
  static Batch Dot(const Vector& a, const Other& b) {
    return xsimd::fma(a[2], Batch(b[2]), xsimd::fma(a[1], Batch(b[1]), a[0] * b[0]));
  }
  static Batch SquaredDistance(const Box& box, const Vector& point) {
    Vector gap;
    for (int axis = 0; axis < 3; ++axis)
      gap[axis] =
          point[axis] - xsimd::min(xsimd::max(point[axis], Batch(box.low[axis])), Batch(box.high[axis]));
    return Dot(gap, gap);
  }

  void Try(int entry) {
    const Batch index(static_cast<double>(entry));
    for (size_t i = 0; i < kBatches; ++i) {
      const Vector offset = From(entries_[entry].point, at_[i]);
      const Batch distance = Dot(offset, offset);
      nearest_[i] = xsimd::select(distance < best_[i], index, nearest_[i]);
      best_[i] = xsimd::min(distance, best_[i]);
    }
  }

  Branch BranchTo(const KdTree::Node* nodes, int index) const {
    const KdTree::Node& node = nodes[index];
    Branch branch;
    branch.node = index;
    for (size_t i = 0; i < kBatches; ++i) {
      if (node.is_oriented) {
        const Vector offset = From(node.box.low, at_[i]);
        branch.bound[i] = SquaredDistance(
            node.oriented, {Dot(offset, node.axes[0]), Dot(offset, node.axes[1]), Dot(offset, node.axes[2])});
      } else {
        branch.bound[i] = SquaredDistance(node.box, at_[i]);
      }
    }
    return branch;
  }

  // A tie is no gain, or all duplicates would be visited.
  bool MayGain(const Branch& branch) const {
    auto gains = branch.bound[0] < best_[0];
    for (size_t i = 1; i < kBatches; ++i) gains = gains | (branch.bound[i] < best_[i]);
    return xsimd::any(gains);
  }

  static bool IsNearer(const Branch& a, const Branch& b) {
    Batch excess = a.bound[0] - b.bound[0];
    for (size_t i = 1; i < kBatches; ++i) excess += a.bound[i] - b.bound[i];
    std::array<double, Batch::size> lanes;
    excess.store_unaligned(lanes.data());
    return std::reduce(lanes.begin(), lanes.end()) < 0;
  }

  // Returns its work.
  int64_t Walk(const KdTree::Node* nodes) {
    int64_t work = 0;
    std::array<Branch, KdTree::kMaxDepth> stack;
    stack[0] = BranchTo(nodes, 0);
    for (int size = 1; size > 0;) {
      const Branch& top = stack[--size];
      if (!MayGain(top)) continue;
      const KdTree::Node& node = nodes[top.node];
      if (node.is_leaf()) {
        for (int i = node.first; i < node.first + node.count; ++i) Try(i);
      } else {
        const Branch left = BranchTo(nodes, top.node + 1);
        const Branch right = BranchTo(nodes, node.right);
        const int left_is_on_top = IsNearer(left, right) ? 1 : 0;
        stack[size + left_is_on_top] = left;
        stack[size + 1 - left_is_on_top] = right;
        size += 2;
      }
      work += KdTree::kLeafSize;
    }
    return work;
  }

  const KdTree::Entry* entries_;
  std::array<Vector, kBatches> at_;
  Lanes best_;  // Squared distances.
  Lanes nearest_;
};

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_PACKET_H_
