#include "core/simulators/rigid/islands.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace pullback::rigid {
namespace {

constexpr int64_t kMostBoxesWithResponses = 32;

struct Lists {
  std::vector<int32_t> boxes;
  std::vector<int32_t> joints;
  std::vector<Coupling> couplings;
  std::vector<Elimination> eliminations;
  std::vector<Entry> entries;
};

std::map<int32_t, Lists> Partition(const Linkage& linkage) {
  std::vector<int32_t> parent(linkage.boxes);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](int32_t box) {
    while (parent[box] != box) box = parent[box] = parent[parent[box]];
    return box;
  };
  std::vector<size_t> joints;
  for (size_t link = 0; link < linkage.ends.size() / 2; ++link) {
    if (linkage.is_joint[link % linkage.is_joint.size()] == 0) continue;
    joints.push_back(link);
    const int32_t first = root(linkage.ends[2 * link]);
    parent[root(linkage.ends[2 * link + 1])] = first;
  }
  std::map<int32_t, Lists> islands;
  for (int32_t box = 0; box < linkage.boxes; ++box) islands[root(box)].boxes.push_back(box);
  for (const size_t link : joints)
    islands[root(linkage.ends[2 * link])].joints.push_back(static_cast<int32_t>(link));
  return islands;
}

// Eliminates the joint with the fewest neighbours first, which adds no blocks to a tree's.
class Ordering {
 public:
  // `blocks` counts the blocks so far, and `budget` is spent on operations.
  Ordering(Lists& lists, int64_t& blocks, int64_t& budget)
      : lists_(lists), blocks_(blocks), budget_(budget) {}

  bool Run(const Linkage& linkage) {
    std::map<int32_t, std::vector<int32_t>> ends_at;  // By box. A pinned one couples nothing.
    for (const int32_t link : lists_.joints) {
      neighbours_[link];
      for (const int32_t end : {2 * link, 2 * link + 1}) {
        if (linkage.pinned[linkage.ends[end] % linkage.pinned.size()] == 0)
          ends_at[linkage.ends[end]].push_back(end);
      }
    }
    for (const auto& [box, ends] : ends_at) {
      budget_ -= std::ssize(ends) * std::ssize(ends);
      if (budget_ < 0) return false;
      for (const int32_t end : ends) {
        for (const int32_t other : ends) neighbours_[end / 2].insert(other / 2);
      }
    }
    if (!FindColumns()) return false;
    for (const auto& [pivot, rows] : columns_) AddEliminations(pivot, rows);
    for (const auto& [box, ends] : ends_at) {
      for (const int32_t end : ends) {
        for (const int32_t other : ends) {
          if (const auto block = block_of_.find({end / 2, other / 2}); block != block_of_.end())
            lists_.couplings.push_back({block->second, box, end, other});
        }
      }
    }
    return true;
  }

 private:
  bool FindColumns() {
    std::set<std::pair<size_t, int32_t>> waiting;
    for (auto& [link, others] : neighbours_) {
      others.insert(link);
      waiting.emplace(others.size(), link);
    }
    while (!waiting.empty()) {
      const int32_t pivot = waiting.extract(waiting.begin()).value().second;
      std::set<int32_t> rows = std::move(neighbours_[pivot]);
      rows.erase(pivot);
      budget_ -= std::ssize(rows) * std::ssize(rows);
      if (budget_ < 0) return false;
      block_of_[{pivot, pivot}] = pivot;
      for (const int32_t row : rows) {
        std::set<int32_t>& others = neighbours_[row];
        waiting.erase({others.size(), row});
        others.erase(pivot);
        others.insert(rows.begin(), rows.end());
        waiting.emplace(others.size(), row);
        lists_.entries.push_back({block_of_[{row, pivot}] = static_cast<int32_t>(blocks_++), row, pivot});
      }
      columns_.emplace_back(pivot, std::move(rows));
    }
    return true;
  }

  void AddEliminations(int32_t pivot, const std::set<int32_t>& rows) {
    lists_.eliminations.push_back({pivot, 0, pivot, 0});
    for (const int32_t row : rows) {
      for (const int32_t column : rows) {
        if (const auto block = block_of_.find({row, column}); block != block_of_.end())
          lists_.eliminations.push_back(
              {block->second, block_of_.at({row, pivot}), pivot, block_of_.at({column, pivot})});
      }
    }
  }

  Lists& lists_;
  int64_t& blocks_;
  int64_t& budget_;
  std::map<int32_t, std::set<int32_t>> neighbours_;             // Each link's, with itself.
  std::vector<std::pair<int32_t, std::set<int32_t>>> columns_;  // In the order of elimination.
  std::map<std::pair<int32_t, int32_t>, int32_t> block_of_;  // By row and column, on and under the diagonal.
};

// Counts the numbers that the stages of impulses.h and solver.h write, with some to spare.
int64_t LogSize(const Lists& lists, const Settings& settings, bool has_responses) {
  const int64_t boxes = std::ssize(lists.boxes);
  const int64_t joints = std::ssize(lists.joints);
  const int64_t responses = has_responses ? boxes : 0;
  const int64_t project = 8 * joints + 4 * std::ssize(lists.entries);
  const int64_t factorize = 4 * (joints + std::ssize(lists.entries) + std::ssize(lists.couplings) +
                                 std::ssize(lists.eliminations)) +
                            responses * (1 + 9 * boxes + 3 * project);
  const int64_t sweep = project + responses * (7 + 3 * boxes) + 9 * boxes;
  const int64_t solves = settings.has_ground ? 4 + 4 * kMostImpacts : 4;
  return solves * (8 * joints + 40 * boxes + 8 + factorize + (joints == 0 ? 1 : settings.sweeps) * sweep);
}

template <class Item>
List<Item> Append(const std::vector<Item>& items, std::vector<int32_t>& table) {
  const size_t first = table.size();
  table.resize(first + items.size() * sizeof(Item) / sizeof(table[0]));
  if (!items.empty()) std::memcpy(&table[first], items.data(), items.size() * sizeof(Item));
  return {static_cast<int32_t>(first), static_cast<int32_t>(items.size())};
}

}  // namespace

std::optional<Islands> FindIslands(const Linkage& linkage, const Settings& settings,
                                   int64_t most_operations) {
  std::map<int32_t, Lists> partition = Partition(linkage);
  Islands islands{.table = {static_cast<int32_t>(partition.size())}, .blocks = std::ssize(linkage.ends) / 2};
  std::vector<Island> heads(partition.size());
  Append(heads, islands.table);
  auto head = heads.begin();
  for (auto& [root, lists] : partition) {
    if (!Ordering(lists, islands.blocks, most_operations).Run(linkage)) return std::nullopt;
    const bool has_responses =
        settings.has_ground && !lists.joints.empty() && std::ssize(lists.boxes) <= kMostBoxesWithResponses;
    if (has_responses) islands.responses = std::max(islands.responses, std::ssize(lists.boxes));
    std::vector<int32_t>& table = islands.table;
    *head++ = {Append(lists.boxes, table),       Append(lists.joints, table),
               Append(lists.couplings, table),   Append(lists.eliminations, table),
               Append(lists.entries, table),     has_responses ? 1 : 0,
               static_cast<int32_t>(islands.log)};
    islands.log += LogSize(lists, settings, has_responses);
    if (islands.log > INT32_MAX) return std::nullopt;
  }
  std::memcpy(&islands.table[1], heads.data(), heads.size() * sizeof(Island));
  return islands;
}

}  // namespace pullback::rigid
