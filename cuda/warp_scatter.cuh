#ifndef PULLBACK_CUDA_WARP_SCATTER_CUH_
#define PULLBACK_CUDA_WARP_SCATTER_CUH_

#include "core/exec/stencil_terms.h"
#include "cuda/launch_shape.h"

namespace pullback {

inline constexpr unsigned kWholeWarp = ~0U;

// This lane's place in an order of the warp that has equal keys side by side.
__device__ __forceinline__ int PlaceByKey(int32_t key, int lane) {
  const unsigned peers = __match_any_sync(kWholeWarp, key);
  const int rank = __popc(peers & ((1U << lane) - 1));
  int end = rank == 0 ? __popc(peers) : 0;
  for (int reach = 1; reach < kWarp; reach *= 2) {
    const int earlier = __shfl_up_sync(kWholeWarp, end, reach);
    if (lane >= reach) end += earlier;
  }
  return __shfl_sync(kWholeWarp, end, __ffs(static_cast<int>(peers)) - 1) - __popc(peers) + rank;
}

// Calls add(anchor, node of the stencil, sums) with what the warp's elements give to each node, cell by cell.
// The lanes turn from elements to the stencil's nodes, so those of one cell need no atomics among them, and a
// row of a stencil is one access. The sums' order depends on the elements alone.
template <class T, int D, int C, class Add>
__device__ __forceinline__ void SumWarpByCell(const StencilTerms<T, D, C>& own, const Add& add) {
  using Terms = StencilTerms<T, D, C>;
  constexpr int kTeams = kWarp / Terms::kNodes;
  constexpr int kTurns = (kWarp + kTeams - 1) / kTeams;
  __shared__ Terms of_block[kThreadsPerBlock];
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  Terms* const of_warp = of_block + (threadIdx.x - lane);
  __syncwarp();
  of_warp[PlaceByKey(own.anchor, lane)] = own;
  __syncwarp();
  const unsigned ends_cell = __ballot_sync(
      kWholeWarp, lane == kWarp - 1 || of_warp[lane].anchor != of_warp[(lane + 1) % kWarp].anchor);
  const int node = lane % Terms::kNodes;
  const int first = lane / Terms::kNodes * kTurns;
  const int end = first + kTurns < kWarp ? first + kTurns : kWarp;
  T sums[C] = {};
  for (int place = first; place < end; ++place) {
    of_warp[place].AddTo(node, sums);
    if ((ends_cell >> place & 1U) == 0 && place + 1 < end) continue;
    add(of_warp[place].anchor, node, sums);
    for (T& sum : sums) sum = 0;
  }
}

}  // namespace pullback

#endif  // PULLBACK_CUDA_WARP_SCATTER_CUH_
