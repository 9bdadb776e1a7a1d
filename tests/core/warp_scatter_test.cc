// The scatter of a CUDA warp, which the GPU-like executor does not run, on threads of the host.

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "core/base/random.h"
#include "tests/support/fixtures.h"
#include "tests/support/host_warp.h"
// After the stand-ins for CUDA.
#include "cuda/warp_scatter.cuh"

namespace pullback {
namespace {

// Whole numbers, so that any order gives the same sums.
template <int D, int C>
void ExpectPlainSums(int cells, int warp) {
  using Terms = StencilTerms<double, D, C>;
  Random random(cells);
  const auto whole = [&](int count) { return static_cast<int>(random.Uniform() * count); };
  std::vector<Terms> lanes(kWarp);
  std::map<std::tuple<int, int, int>, double> expected;
  for (Terms& terms : lanes) {
    terms.anchor = whole(cells);
    for (auto& row : terms.affine) std::ranges::generate(row, [&] { return whole(19) - 9; });
    for (auto& row : terms.weights) std::ranges::generate(row, [&] { return whole(7) + 1; });
    for (int node = 0; node < Terms::kNodes; ++node) {
      double sums[C] = {};
      terms.AddTo(node, sums);
      for (int c = 0; c < C; ++c) expected[{terms.anchor, node, c}] += sums[c];
    }
  }

  std::mutex mutex;
  std::map<std::tuple<int, int, int>, double> got;
  size_t additions = 0;
  host_warp::Run(warp, [&](int lane) {
    SumWarpByCell(lanes[lane], [&](int anchor, int node, const double* sums) {
      const std::lock_guard lock(mutex);
      for (int c = 0; c < C; ++c, ++additions) got[{anchor, node, c}] += sums[c];
    });
  });
  EXPECT_EQ(got, expected);
  // In a plane three teams share the lanes, and each border between them may cut one cell in two.
  EXPECT_LE(additions, expected.size() + (D == 2 ? 2 * Terms::kNodes * C : 0));
}

TEST(WarpScatter, GivesEachNodeOfEachCellItsSumOnce) {
  for (const int cells : {1, 2, 7, 30, 100000}) {
    SCOPED_TRACE(cells);
    ExpectPlainSums<2, 3>(cells, cells % 4);
    ExpectPlainSums<3, 4>(cells, cells % 4);
  }
}

}  // namespace
}  // namespace pullback
