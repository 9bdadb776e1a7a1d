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

}  // namespace
}  // namespace pullback
