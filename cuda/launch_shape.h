#ifndef PULLBACK_CUDA_LAUNCH_SHAPE_H_
#define PULLBACK_CUDA_LAUNCH_SHAPE_H_

#include "core/exec/kernel.h"

namespace pullback {

inline constexpr int kWarp = 32;
// Small blocks, so that a scene of a few thousand particles still reaches many multiprocessors.
inline constexpr unsigned kThreadsPerBlock = 128;

// A block belongs to one member.
PULLBACK_KERNEL unsigned BlocksPerMember(const KernelArgs& args) {
  return (static_cast<unsigned>(args.elements) + kThreadsPerBlock - 1) / kThreadsPerBlock;
}

}  // namespace pullback

#endif  // PULLBACK_CUDA_LAUNCH_SHAPE_H_
