#ifndef PULLBACK_CUDA_LAUNCH_SHAPE_H_
#define PULLBACK_CUDA_LAUNCH_SHAPE_H_

#include "core/exec/kernel.h"

namespace pullback {

inline constexpr int kWarp = 32;
// Small blocks, so that a scene of a few thousand particles still reaches many multiprocessors.
inline constexpr unsigned kThreadsPerBlock = 128;
inline constexpr int64_t kLargeGridNodes = 1 << 20;
inline constexpr unsigned kTurnsOnALargeGrid = 8;

// A block belongs to one member. Most of a large grid is empty, and a block costs more to start than a look
// at a mark, so there each takes several turns.
PULLBACK_KERNEL unsigned BlocksPerMember(const KernelArgs& args) {
  const bool is_large_grid =
      args.is_over_nodes != 0 && int64_t{args.members} * args.elements > kLargeGridNodes;
  const unsigned elements = kThreadsPerBlock * (is_large_grid ? kTurnsOnALargeGrid : 1);
  return (static_cast<unsigned>(args.elements) + elements - 1) / elements;
}

}  // namespace pullback

#endif  // PULLBACK_CUDA_LAUNCH_SHAPE_H_
