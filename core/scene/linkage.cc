#include "core/scene/linkage.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/errors.h"
#include "core/scene/links.h"

namespace pullback {
namespace {

// Ordering the joints cannot be cancelled, so it must take seconds at most.
constexpr int64_t kMostOperations = int64_t{1} << 21;

enum Table { kBodies, kJoints, kCouplings, kEliminations, kEntries, kIslands, kIsLone, kTables };
constexpr std::array<const char*, kTables> kNames = {"bodies",  "joints",  "couplings", "eliminations",
                                                     "entries", "islands", "is_lone"};
constexpr std::array<int64_t, kTables> kWidths = {1, 1, 4, 4, 2, kIslands, 1};

using Numbers = std::vector<int32_t>;

// One member's tables.
class Planner {
 public:
  // `budget` is spent on operations.
  Planner(Numbers ends, FullValues pinned, int64_t budget)
      : ends_(std::move(ends)), pinned_(pinned), budget_(budget) {}

  // False if the budget has run out.
  bool Run(int32_t bodies, FullValues is_joint) {
    Numbers parent(bodies);
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](int32_t body) {
      while (parent[body] != body) body = parent[body] = parent[parent[body]];
      return body;
    };
    Numbers joints;
    for (size_t end = 0; end < ends_.size(); end += 2) {
      if (is_joint[static_cast<int64_t>(end / 2)] == 0) continue;
      joints.push_back(static_cast<int32_t>(end / 2));
      const int32_t first = root(ends_[end]);
      parent[root(ends_[end + 1])] = first;
    }
    std::map<int32_t, std::array<Numbers, 2>> islands;
    for (const int32_t link : joints) islands[root(ends_[2 * int64_t{link}])][kJoints].push_back(link);
    for (int32_t body = 0; body < bodies; ++body) {
      const auto island = islands.find(root(body));
      Add(kIsLone, {island == islands.end() ? 1 : 0});
      if (island != islands.end()) island->second[kBodies].push_back(body);
    }
    EndIsland();
    for (const auto& [first, lists] : islands) {
      for (const Table table : {kBodies, kJoints}) Add(table, lists[table]);
      if (!Factorize(lists[kJoints])) return false;
      EndIsland();
    }
    return true;
  }

  int32_t Rows(int table) const { return static_cast<int32_t>(std::ssize(tables[table]) / kWidths[table]); }
  void EndIsland() {
    for (int table = 0; table < kIslands; ++table) Add(kIslands, {Rows(table)});
  }

  std::array<Numbers, kTables> tables;

 private:
  void Add(Table table, const Numbers& row) {
    tables[table].insert(tables[table].end(), row.begin(), row.end());
  }
  bool Affords(int64_t side) { return (budget_ -= side * side) >= 0; }

  bool Factorize(const Numbers& joints) {
    std::map<int32_t, Numbers> ends_at;               // By body. A pinned one couples nothing.
    std::map<int32_t, std::set<int32_t>> neighbours;  // Each joint's, with itself.
    for (const int32_t link : joints) {
      neighbours[link].insert(link);
      for (const int32_t end : {2 * link, 2 * link + 1}) {
        if (pinned_[ends_[end]] == 0) ends_at[ends_[end]].push_back(end);
      }
    }
    for (const auto& [body, ends] : ends_at) {
      if (!Affords(std::ssize(ends))) return false;
      for (const int32_t end : ends) {
        for (const int32_t other : ends) neighbours[end / 2].insert(other / 2);
      }
    }
    if (!Eliminate(std::move(neighbours))) return false;
    for (const auto& [body, ends] : ends_at) {
      for (const int32_t end : ends) {
        for (const int32_t other : ends) {
          if (const auto block = block_of_.find({end / 2, other / 2}); block != block_of_.end())
            Add(kCouplings, {block->second, body, end, other});
        }
      }
    }
    return true;
  }

  // The joint with the fewest neighbours goes first, which adds no blocks to a tree's.
  bool Eliminate(std::map<int32_t, std::set<int32_t>> neighbours) {
    std::vector<std::pair<int32_t, std::set<int32_t>>> columns;
    std::set<std::pair<size_t, int32_t>> waiting;
    for (const auto& [link, others] : neighbours) waiting.emplace(others.size(), link);
    while (!waiting.empty()) {
      const int32_t pivot = waiting.extract(waiting.begin()).value().second;
      std::set<int32_t> rows = std::move(neighbours[pivot]);
      rows.erase(pivot);
      if (!Affords(std::ssize(rows))) return false;
      block_of_[{pivot, pivot}] = pivot;
      for (const int32_t row : rows) {
        std::set<int32_t>& others = neighbours[row];
        waiting.erase({others.size(), row});
        others.erase(pivot);
        others.insert(rows.begin(), rows.end());
        waiting.emplace(others.size(), row);
        block_of_[{row, pivot}] = static_cast<int32_t>(ends_.size() / 2) + Rows(kEntries);
        Add(kEntries, {row, pivot});
      }
      columns.emplace_back(pivot, std::move(rows));
    }
    for (const auto& [pivot, rows] : columns) {
      Add(kEliminations, {pivot, 0, pivot, 0});
      for (const int32_t row : rows) {
        for (const int32_t column : rows) {
          if (const auto block = block_of_.find({row, column}); block != block_of_.end())
            Add(kEliminations,
                {block->second, block_of_.at({row, pivot}), pivot, block_of_.at({column, pivot})});
        }
      }
    }
    return true;
  }

  const Numbers ends_;
  const FullValues pinned_;
  int64_t budget_;
  std::map<std::pair<int32_t, int32_t>, int32_t> block_of_;  // By row and column, on and under the diagonal.
};

// Members with fewer islands than others end with empty ones.
Tensor Padded(const std::vector<std::array<Numbers, kTables>>& members, int table, bool batched) {
  size_t size = 0;
  for (const auto& tables : members) size = std::max(size, tables[table].size());
  Numbers all;
  for (const auto& tables : members) {
    all.insert(all.end(), tables[table].begin(), tables[table].end());
    for (size_t i = tables[table].size(); i < size; ++i)
      all.push_back(table == kIslands ? all[all.size() - kIslands] : 0);
  }
  Shape shape = {static_cast<int64_t>(size) / kWidths[table]};
  if (kWidths[table] > 1) shape.push_back(kWidths[table]);
  return Tensor::Of(batched ? Concat({std::ssize(members)}, shape) : shape, std::move(all));
}

}  // namespace

absl::StatusOr<Linkage> FindLinkage(const Problem& problem, const std::string& links,
                                    const std::string& is_joint, const std::string& pinned) {
  const auto input = [&](const std::string& name) -> const BoundInput& { return problem.inputs.at(name); };
  Linkage linkage{.batched = input(links).batched || input(is_joint).batched || input(pinned).batched};
  const int64_t bodies = input(pinned).full_shape[0];
  const int64_t count = linkage.batched ? problem.members : 1;
  absl::Status too_large =
      Violates(reason::kTooLarge, input(links).field, "a large linkage",
               "must have fewer joints on one body, or fewer members with linkages of their own");
  if (count * (bodies + input(links).full_shape[0]) > kMostOperations) return too_large;
  std::vector<std::array<Numbers, kTables>> members;
  for (int64_t member = 0; member < count; ++member) {
    Planner planner(EndsOf(problem, links, member, bodies), problem.ValuesOf(pinned, member),
                    kMostOperations / count);
    if (!planner.Run(static_cast<int32_t>(bodies), problem.ValuesOf(is_joint, member))) return too_large;
    linkage.has_lone = linkage.has_lone || planner.Rows(kBodies) < bodies;
    for (int table = 0; table < kIslands; ++table)
      linkage.total[table] = std::max<int64_t>(linkage.total[table], planner.Rows(table));
    const Numbers& starts = members.emplace_back(std::move(planner.tables))[kIslands];
    for (size_t i = kIslands; i < starts.size(); ++i)
      linkage.largest[i % kIslands] =
          std::max<int64_t>(linkage.largest[i % kIslands], starts[i] - starts[i - kIslands]);
  }
  for (int table = 0; table < kTables; ++table)
    linkage.tables[kNames[table]] = Padded(members, table, linkage.batched);
  return linkage;
}

}  // namespace pullback
