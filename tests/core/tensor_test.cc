#include "core/base/tensor.h"

#include <cmath>

#include "tests/support/fixtures.h"

namespace pullback {
namespace {

TEST(Tensor, BoundsThatItRemembersAnswerOnlyForWiderOnes) {
  const Tensor tensor({3}, {-1, 2, 1e300});
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(tensor.IsFinite(DType::kFloat64));
    EXPECT_FALSE(tensor.Reshaped({1, 3}).IsFinite(DType::kFloat32));
    EXPECT_TRUE(tensor.IsWithin(-1, 1e300));
    EXPECT_FALSE(tensor.IsWithin(0, 1e300));
  }
  EXPECT_FALSE(Tensor(NAN).IsWithin(-INFINITY, INFINITY));
}

TEST(Tensor, KeepsTheTypeThatItCameIn) {
  const Tensor narrow = Tensor::Of({5}, std::vector<float>{0.1F, 1, 1, 1, 2});
  EXPECT_EQ(narrow.Visit([](const auto held) { return held.size_bytes(); }), 20);
  EXPECT_EQ(narrow, Tensor({5}, {0.1F, 1, 1, 1, 2}));
  // Both bounds round to the first element.
  EXPECT_FALSE(narrow.IsWithin(0.1F + 1e-12, 2));
  EXPECT_TRUE(narrow.IsWithin(0.1F - 1e-12, 2));
  EXPECT_FALSE(Tensor::Of({1}, std::vector<float>{INFINITY}).IsFinite(DType::kFloat64));
  EXPECT_EQ(Tensor::Of({1}, std::vector<int32_t>{16'777'217})[0], 16'777'217);
}

}  // namespace
}  // namespace pullback
