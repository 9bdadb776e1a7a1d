#ifndef PULLBACK_TESTS_SUPPORT_HOST_WARP_H_
#define PULLBACK_TESTS_SUPPORT_HOST_WARP_H_

// Lets CUDA's warp-level code compile for the host, where a thread stands for each lane. Include it first.

#include <array>
#include <barrier>
#include <bit>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace pullback::host_warp {

inline constexpr int kLanes = 32;
inline thread_local struct {
  unsigned x;
} thread_index;
inline void Meet() {
  static std::barrier meeting(kLanes);
  meeting.arrive_and_wait();
}

inline int Lane() { return static_cast<int>(thread_index.x % kLanes); }

inline std::array<int, kLanes> Exchange(int own) {
  static std::array<int, kLanes> board;
  board[Lane()] = own;
  Meet();
  const std::array<int, kLanes> all = board;
  Meet();
  return all;
}

inline unsigned LanesWith(const std::array<int, kLanes>& all, int value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= (all[lane] == value ? 1U : 0U) << lane;
  return lanes;
}

// As the block's warp number `warp`.
inline void Run(int warp, const std::function<void(int lane)>& work) {
  std::vector<std::jthread> lanes(kLanes);
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes[lane] = std::jthread([&, lane] {
      thread_index.x = warp * kLanes + lane;
      work(lane);
    });
  }
}

}  // namespace pullback::host_warp

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define threadIdx ::pullback::host_warp::thread_index

namespace pullback {

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline void __syncwarp() { host_warp::Meet(); }
inline unsigned __match_any_sync(unsigned /*mask*/, int value) {
  return host_warp::LanesWith(host_warp::Exchange(value), value);
}
inline unsigned __ballot_sync(unsigned /*mask*/, bool holds) {
  return host_warp::LanesWith(host_warp::Exchange(holds ? 1 : 0), 1);
}
inline int __shfl_sync(unsigned /*mask*/, int value, int lane) { return host_warp::Exchange(value)[lane]; }
inline int __shfl_up_sync(unsigned mask, int value, int reach) {
  return __shfl_sync(mask, value, host_warp::Lane() - (host_warp::Lane() < reach ? 0 : reach));
}

}  // namespace pullback
// NOLINTEND(bugprone-reserved-identifier)

#endif  // PULLBACK_TESTS_SUPPORT_HOST_WARP_H_
