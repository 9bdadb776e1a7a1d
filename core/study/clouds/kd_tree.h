#ifndef PULLBACK_CORE_STUDY_CLOUDS_KD_TREE_H_
#define PULLBACK_CORE_STUDY_CLOUDS_KD_TREE_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/study/clouds/cloud.h"
#include "core/study/clouds/task_runner.h"

namespace pullback::clouds {

// A k-d tree that splits at the median, so that no cloud makes it deep, and keeps each node's tight box.
// Points along a slanted curve or surface also get a box along their principal axes, which is far thinner.
class KdTree {
 public:
  static constexpr int kLeafSize = 16;
  static constexpr int kMaxDepth = 32;

  struct Entry {
    Point point;
    int index;  // In the cloud.
  };

  // Node 0 is the root, and a node's left child follows it.
  struct Node {
    Box box;
    int first;  // Among the entries.
    int count;
    int right;
    bool is_oriented;
    std::array<Point, 3> axes;  // Orthonormal.
    Box oriented;               // Along `axes`, from `box.low`.

    bool is_leaf() const { return count <= kLeafSize; }
  };

  static absl::StatusOr<KdTree> Build(Cloud cloud, const TaskRunner& runner);
  static double Bytes(int64_t points);

  const Node& node(int index) const { return nodes_[index]; }
  std::span<const Entry> entries() const { return entries_; }

 private:
  void Split(int index, std::vector<int>& further);

  std::vector<Entry> entries_;  // Leaf after leaf.
  std::vector<Node> nodes_;
};

}  // namespace pullback::clouds

#endif  // PULLBACK_CORE_STUDY_CLOUDS_KD_TREE_H_
