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

}  // namespace
}  // namespace pullback
