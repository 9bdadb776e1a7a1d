#ifndef PULLBACK_CUDA_LAUNCH_SHAPE_H_
#define PULLBACK_CUDA_LAUNCH_SHAPE_H_

#include "core/exec/kernel.h"

namespace pullback {

// Small blocks, so that a scene of a few thousand elements still reaches many multiprocessors.
inline constexpr unsigned kThreadsPerBlock = 128;

// A block belongs to one member.
PULLBACK_KERNEL unsigned BlocksPerMember(const KernelArgs& args) {
  return (static_cast<unsigned>(args.elements) + kThreadsPerBlock - 1) / kThreadsPerBlock;
}

}  // namespace pullback

#endif  // PULLBACK_CUDA_LAUNCH_SHAPE_H_
