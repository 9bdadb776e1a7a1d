#include "core/study/clouds/grid_mass.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "core/base/errors.h"

namespace pullback::clouds {
namespace {

constexpr int kPointsInATask = 2048;

// Two nodes along each axis, so a point's three always lie in two blocks.
struct Block {
  using Key = std::tuple<int32_t, int32_t, int32_t>;

  Key key;
  std::array<double, 8> mass{};  // [x, y, z]
};

// A point's weights on the four nodes of two blocks along each axis.
class Stencil {
 public:
  Stencil(const Point& point, int dimensions, double cell_size) : dimensions_(dimensions) {
    weights_[2][0] = dimensions == 2 ? 1 : 0;
    for (int axis = 0; axis < dimensions; ++axis) {
      const double at = point[axis] / cell_size;
      const double middle = std::floor(at + 0.5);
      const double t = at - middle;
      const int32_t first = static_cast<int32_t>(middle) - 1;
      const int odd = first % 2 != 0 ? 1 : 0;
      blocks_[axis] = (first - odd) / 2;
      std::ranges::copy(std::array{(0.5 - t) * (0.5 - t) / 2, 0.75 - t * t, (0.5 + t) * (0.5 + t) / 2},
                        weights_[axis].begin() + odd);
      std::ranges::copy(std::array{t - 0.5, -2 * t, t + 0.5}, slopes_[axis].begin() + odd);
    }
  }

  // Calls visit(the mass of a node, its weight, that weight's gradient in cells).
  template <class BlockAt, class Visit>
  void ForEachNode(const BlockAt& block_at, const Visit& visit) const {
    for (int corner = 0; corner < 1 << dimensions_; ++corner) {
      const std::array<int, 3> side = {corner % 2, corner / 2 % 2, corner / 4};
      auto& block = block_at(Block::Key(blocks_[0] + side[0], blocks_[1] + side[1], blocks_[2] + side[2]));
      for (int node = 0; node < 8; ++node) {
        const int i = 2 * side[0] + node / 4;
        const int j = 2 * side[1] + node / 2 % 2;
        const int k = 2 * side[2] + node % 2;
        const auto& [x, y, z] = weights_;
        visit(block.mass[node], x[i] * y[j] * z[k],
              Point{slopes_[0][i] * y[j] * z[k], x[i] * slopes_[1][j] * z[k], x[i] * y[j] * slopes_[2][k]});
      }
    }
  }

 private:
  int dimensions_;
  std::array<int32_t, 3> blocks_{};
  std::array<std::array<double, 4>, 3> weights_{};
  std::array<std::array<double, 4>, 3> slopes_{};
};

struct Grid {
  std::deque<Block> blocks;  // In the order that the points reach them, so sums do not depend on the hash.
  absl::flat_hash_map<Block::Key, Block*> by_key;

  // On one thread, so that each node adds its points in their order.
  absl::Status Deposit(Cloud cloud, double cell_size, const TaskRunner& runner) {
    const double share = 1.0 / cloud.size();
    const auto block_at = [this](const Block::Key& key) -> Block& {
      Block*& block = by_key[key];
      if (block == nullptr) block = &blocks.emplace_back(key);
      return *block;
    };
    return runner.InOrder().ForRanges(cloud.size(), kPointsInATask, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        Stencil(cloud[i], cloud.dimensions, cell_size)
            .ForEachNode(block_at,
                         [share](double& mass, double weight, const Point&) { mass += share * weight; });
      }
    });
  }

  template <class Blocks, class Visit>
  static absl::Status ForEach(Blocks& blocks, const TaskRunner& runner, const Visit& visit) {
    return runner.InOrder().ForRanges(std::ssize(blocks), kPointsInATask, [&](int64_t first, int64_t end) {
      std::for_each(blocks.begin() + first, blocks.begin() + end, visit);
    });
  }
};

class GridMassTarget : public Target {
 public:
  explicit GridMassTarget(double cell_size) : cell_size_(cell_size) {}

  absl::Status Deposit(Cloud cloud, const TaskRunner& runner) {
    return grid_.Deposit(cloud, cell_size_, runner);
  }

  absl::StatusOr<double> Compare(Cloud points, std::span<double> gradient,
                                 const TaskRunner& runner) const override {
    Grid excess;
    RETURN_IF_ERROR(excess.Deposit(points, cell_size_, runner));
    double loss = 0;
    const auto add_squares = [&](const Block& block) {
      for (const double mass : block.mass) loss += mass * mass;
    };
    RETURN_IF_ERROR(Grid::ForEach(grid_.blocks, runner, [&](const Block& wanted) {
      const auto found = excess.by_key.find(wanted.key);
      if (found == excess.by_key.end()) return add_squares(wanted);
      for (int node = 0; node < 8; ++node) found->second->mass[node] -= wanted.mass[node];
    }));
    RETURN_IF_ERROR(Grid::ForEach(excess.blocks, runner, add_squares));

    const double scale = 2 / (cell_size_ * points.size());
    const auto block_at = [&](const Block::Key& key) -> const Block& { return *excess.by_key.at(key); };
    RETURN_IF_ERROR(runner.ForRanges(points.size(), kPointsInATask, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        Point sum{};
        Stencil(points[i], points.dimensions, cell_size_)
            .ForEachNode(block_at, [&](double mass, double, const Point& slope) {
              for (int axis = 0; axis < 3; ++axis) sum[axis] += mass * slope[axis];
            });
        for (int axis = 0; axis < points.dimensions; ++axis)
          gradient[i * points.dimensions + axis] += scale * sum[axis];
      }
    }));
    return loss;
  }

 private:
  const double cell_size_;
  Grid grid_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> NewGridMassTarget(Cloud cloud, double cell_size,
                                                          const TaskRunner& runner) {
  auto target = std::make_unique<GridMassTarget>(cell_size);
  RETURN_IF_ERROR(target->Deposit(cloud, runner));
  return target;
}

double BytesOfGrid(int64_t points, int dimensions, double cells) {
  // A block, and its slots in the table while that doubles.
  constexpr double kBlockBytes = 176;
  constexpr double kFixedBytes = 1024;
  return kFixedBytes + kBlockBytes * std::min(std::ldexp(static_cast<double>(points), dimensions),
                                              std::pow(cells / 2 + 3, dimensions));
}

}  // namespace pullback::clouds
