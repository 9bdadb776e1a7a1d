#include "core/exec/memory_pool.h"

#include "tests/support/fixtures.h"

namespace pullback {
namespace {

// A device of which another process holds all but one block.
class Crowded : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t /*bytes*/) override {
    if (std::exchange(taken_, true)) return absl::ResourceExhaustedError("no room");
    return &block_;
  }
  void Free(std::byte* /*data*/, int64_t /*bytes*/) override { taken_ = false; }
  bool taken() const { return taken_; }

 private:
  std::byte block_{};
  bool taken_ = false;
};

TEST(MemoryPool, GivesUpItsIdleBlocksBeforeItRefuses) {
  MemoryPool pool(std::make_unique<Crowded>(), 1 << 20);
  EXPECT_TRUE(pool.Allocate(4096, "the first").ok());
  const Buffer second = Must(pool.Allocate(8192, "one of another size"));
  EXPECT_TRUE(absl::IsResourceExhausted(pool.Allocate(4096, "a third").status()));
  EXPECT_EQ(pool.used(), 8192);
}

TEST(MemoryPool, FreesABlockThatStaysIdleForAWholePeriod) {
  auto owned = std::make_unique<Crowded>();
  const Crowded& allocator = *owned;
  MemoryPool pool(std::move(owned), 1 << 20);
  for (int period = 0; period < 3; ++period) {
    EXPECT_TRUE(pool.Allocate(4096, "one in each period").ok());
    pool.FreeStale();
    EXPECT_TRUE(allocator.taken());
  }
  pool.FreeStale();
  EXPECT_FALSE(allocator.taken());
}

}  // namespace
}  // namespace pullback
