// A packet of queries walks the data's tree, nearer child first. But seen from afar many boxes are about as
// near as the nearest point, and a walk visits them all. So a distant group of queries first tries to list
// the few points that can be nearest to it, and the list shrinks as the group splits. That is the filtering
// algorithm of k-means.

#include "core/study/clouds/nearest.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "core/base/errors.h"
#include "core/study/clouds/packet.h"

namespace pullback::clouds {
namespace {

using Entry = KdTree::Entry;
using Node = KdTree::Node;

constexpr int kQueriesInATask = 2048;
constexpr int kLeastToFilter = 128;          // Queries in a group.
constexpr int64_t kMaxCandidates = 1 << 17;  // In all of a task's lists.
constexpr int64_t kWorkOfACandidate = 500;   // What it costs to filter, against the work of walks; measured.
// Some milliseconds, after which a task leaves the rest to further ones.
constexpr int64_t kWorkOfATask = 1 << 20;

// Whether some point of `box` is nearer than `rival` to some point q of `group`. The squared distances differ
// by Σ (rival − point) (2 q − rival − point), so each axis takes the end of the group that suits it.
bool MayBeat(const Box& box, const Point& rival, const Box& group) {
  double excess = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto at = [&](double q) {
      const double closest = std::min(std::max(q, box.low[axis]), box.high[axis]);
      return (rival[axis] - closest) * ((q - rival[axis]) + (q - closest));
    };
    excess += std::min(at(group.low[axis]), at(group.high[axis]));
  }
  return excess < 0;
}

// One task: a subtree of the queries.
class Search {
 public:
  Search(const KdTree& queries, const KdTree& data, bool has_avx2, std::span<int> nearest,
         std::vector<int>& further)
      : queries_(queries),
        data_(data),
        entries_(data.entries()),
        search_(has_avx2 ? SearchWithAvx2 : Packet<xsimd::default_arch>::Search),
        nearest_(nearest),
        further_(further) {}

  void Solve(int index, bool may_filter) {
    if (work_ > kWorkOfATask) return further_.push_back(index);
    const Node& group = queries_.node(index);
    if (group.is_leaf()) return SolveLeaf(group, {});
    if (may_filter && group.count >= kLeastToFilter) {
      const Point centre = group.box.Centre();
      packet_.queries.fill(centre);
      Run({});
      const Point& rival = entries_[packet_.nearest[0]].point;
      if (SquaredDistance(centre, rival) >= SquaredDistance(group.box.low, group.box.high)) {
        candidates_.assign(1, packet_.nearest[0]);
        // The dearer a walk, the longer a list is still worth it.
        const int64_t most = std::min(group.count * packet_.work / kWorkOfACandidate, kMaxCandidates / 2);
        if (List(0, rival, group.box, most)) return SolveAmong(index, 0);
        may_filter = false;
      }
    }
    Solve(index + 1, may_filter);
    Solve(group.right, may_filter);
  }

 private:
  // Among `candidates`, or with none in the whole tree.
  void Run(std::span<const int> candidates) {
    // The last queries were neighbours, so their answers are a good first bound.
    const std::array last = packet_.nearest;
    packet_.entries = entries_.data();
    packet_.candidates = candidates.empty() ? last : candidates;
    packet_.nodes = candidates.empty() ? &data_.node(0) : nullptr;
    search_(packet_);
    work_ += packet_.work;
  }

  void SolveLeaf(const Node& group, std::span<const int> candidates) {
    for (int first = 0; first < group.count; first += kPacketSize) {
      const std::span own =
          queries_.entries().subspan(group.first + first, std::min(kPacketSize, group.count - first));
      // Spare lanes repeat the last query.
      for (size_t i = 0; i < kPacketSize; ++i) packet_.queries[i] = own[std::min(i, own.size() - 1)].point;
      Run(candidates);
      for (size_t i = 0; i < own.size(); ++i) nearest_[own[i].index] = entries_[packet_.nearest[i]].index;
    }
  }

  // Adds the subtree's points that may beat `rival` in the group. False if they are more than `most`.
  bool List(int index, const Point& rival, const Box& group, int64_t most) {
    const Node& node = data_.node(index);
    if (!MayBeat(node.box, rival, group)) return true;
    if (!node.is_leaf()) return List(index + 1, rival, group, most) && List(node.right, rival, group, most);
    for (int i = node.first; i < node.first + node.count; ++i) {
      if (MayBeat({entries_[i].point, entries_[i].point}, rival, group)) candidates_.push_back(i);
    }
    work_ += KdTree::kLeafSize;
    return std::ssize(candidates_) <= most;
  }

  // The candidates from `first` on hold a nearest point to each query of the group.
  void SolveAmong(int index, size_t first) {
    const Node& group = queries_.node(index);
    if (group.is_leaf()) return SolveLeaf(group, std::span(candidates_).subspan(first));
    const size_t end = candidates_.size();
    for (const int child : {index + 1, group.right}) {
      // A further task would have to make the list again.
      if (work_ > 4 * kWorkOfATask) {
        further_.push_back(child);
      } else if (2 * end - first > kMaxCandidates) {
        SolveAmong(child, first);
      } else {
        AppendFiltered(queries_.node(child).box, first);
        SolveAmong(child, end);
        candidates_.resize(end);
      }
    }
  }

  // Appends those of the candidates from `first` on that may be nearest to some point of the group.
  void AppendFiltered(const Box& group, size_t first) {
    const size_t end = candidates_.size();
    packet_.queries.fill(group.Centre());
    Run(std::span(candidates_).subspan(first));
    const Point& rival = entries_[packet_.nearest[0]].point;
    candidates_.push_back(packet_.nearest[0]);
    for (size_t i = first; i < end; ++i) {
      const int candidate = candidates_[i];
      const Point& point = entries_[candidate].point;
      if (MayBeat({point, point}, rival, group)) candidates_.push_back(candidate);
    }
  }

  const KdTree& queries_;
  const KdTree& data_;
  const std::span<const Entry> entries_;  // The data's.
  void (*const search_)(PacketSearch&);
  const std::span<int> nearest_;
  std::vector<int>& further_;
  std::vector<int> candidates_;  // Among `entries_`: a list for each group on the way down.
  PacketSearch packet_{};
  int64_t work_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<int>> FindNearest(const KdTree& queries, const KdTree& data,
                                             const TaskRunner& runner) {
  std::vector<int> nearest(queries.entries().size());
  RETURN_IF_ERROR(runner.Run(0, [&](int index, std::vector<int>& further) {
    const Node& group = queries.node(index);
    if (group.count > kQueriesInATask) {
      further = {index + 1, group.right};
    } else {
      Search(queries, data, runner.has_avx2, nearest, further).Solve(index, true);
    }
  }));
  return nearest;
}

double BytesToFindNearest(int64_t queries, int64_t data, int64_t tasks) {
  // A list for each level of a task, in a vector that may be half empty.
  const int64_t lists = queries < kLeastToFilter ? 0 : std::min(20 * data, kMaxCandidates);
  return static_cast<double>(sizeof(int) * (2 * queries + std::min(tasks, queries / kLeastToFilter) * lists));
}

}  // namespace pullback::clouds
