#include "core/study/clouds/kd_tree.h"

#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>
#include <algorithm>
#include <limits>

#include "core/base/errors.h"
#include "core/exec/sizes.h"

namespace pullback::clouds {
namespace {

constexpr int kPointsInATask = 4096;

void OrientIfThin(std::span<const KdTree::Entry> entries, double size, KdTree::Node& node) {
  // Any axes give a true bound, so a sample will do.
  constexpr size_t kSample = 16;
  Eigen::Vector3d sum = Eigen::Vector3d::Zero();
  Eigen::Matrix3d scatter = Eigen::Matrix3d::Zero();
  const size_t count = std::min(entries.size(), kSample);
  for (size_t i = 0; i < count; ++i) {
    const Point offset = Difference(entries[i * (entries.size() / count)].point, node.box.low);
    const Eigen::Vector3d scaled = Eigen::Vector3d(offset.data()) / size;
    sum += scaled;
    scatter.noalias() += scaled * scaled.transpose();
  }
  scatter.noalias() -= sum * sum.transpose() / static_cast<double>(count);
  // Or a cloud with no third dimension would have no volume in any box.
  scatter.diagonal().array() += 1e-12;
  // These go as the squares of the two boxes' volumes.
  if (!(scatter.determinant() < 0.2 * scatter.diagonal().prod())) return;

  // The closed form's vectors are orthogonal to only a few digits where eigenvalues are close.
  Eigen::Matrix3d axes =
      Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>().computeDirect(scatter).eigenvectors();
  axes.col(0).normalize();
  axes.col(1) = axes.col(2).cross(axes.col(0)).normalized();
  axes.col(2) = axes.col(0).cross(axes.col(1));
  if (!axes.isUnitary(1e-14)) return;
  node.is_oriented = true;
  for (int i = 0; i < 3; ++i) node.axes[i] = {axes(0, i), axes(1, i), axes(2, i)};
  Box oriented;
  for (const KdTree::Entry& entry : entries) {
    const Point offset = Difference(entry.point, node.box.low);
    oriented.Include({Dot(offset, node.axes[0]), Dot(offset, node.axes[1]), Dot(offset, node.axes[2])});
  }
  // A stray point makes the node huge, and then the offsets' rounding could hide the nearest of the others.
  const double margin = 32 * std::numeric_limits<double>::epsilon() * size;
  for (int i = 0; i < 3; ++i) {
    node.oriented.low[i] = oriented.low[i] - margin;
    node.oriented.high[i] = oriented.high[i] + margin;
  }
}

}  // namespace

absl::StatusOr<KdTree> KdTree::Build(Cloud cloud, const TaskRunner& runner) {
  KdTree tree;
  const int count = cloud.size();
  tree.entries_.reserve(count);
  for (int i = 0; i < count; ++i) tree.entries_.push_back({cloud[i], i});
  tree.nodes_.resize(2 * DivideUp(count, kLeafSize) - 1);
  tree.nodes_[0].count = count;
  RETURN_IF_ERROR(runner.Run(0, [&](int index, std::vector<int>& further) { tree.Split(index, further); }));
  return tree;
}

double KdTree::Bytes(int64_t points) {
  return static_cast<double>(points * sizeof(Entry) + 2 * DivideUp(points, kLeafSize) * sizeof(Node));
}

void KdTree::Split(int index, std::vector<int>& further) {
  Node& node = nodes_[index];
  const std::span own = std::span(entries_).subspan(node.first, node.count);
  Box box;
  for (const Entry& entry : own) box.Include(entry.point);
  node.box = box;
  const Point sides = Difference(box.high, box.low);
  const auto widest = std::ranges::max_element(sides) - sides.begin();
  if (sides[widest] > 0) OrientIfThin(own, sides[widest], node);
  if (node.is_leaf()) return;

  // All leaves but the last are full, so a subtree's nodes have their places before it is built.
  const int left_leaves = static_cast<int>(DivideUp(node.count, kLeafSize)) / 2;
  const int left_count = left_leaves * kLeafSize;
  std::ranges::nth_element(own, own.begin() + left_count, {},
                           [widest](const Entry& entry) { return entry.point[widest]; });
  node.right = index + 2 * left_leaves;
  nodes_[index + 1] = {.first = node.first, .count = left_count};
  nodes_[node.right] = {.first = node.first + left_count, .count = node.count - left_count};
  for (const int child : {index + 1, node.right})
    node.count > kPointsInATask ? further.push_back(child) : Split(child, further);
}

}  // namespace pullback::clouds
