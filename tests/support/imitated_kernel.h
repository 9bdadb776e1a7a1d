#ifndef PULLBACK_TESTS_SUPPORT_IMITATED_KERNEL_H_
#define PULLBACK_TESTS_SUPPORT_IMITATED_KERNEL_H_

// Runs a program's GPU kernel on the host. The code is the very module that becomes PTX, with NVPTX's
// intrinsics and libdevice replaced by calls. Each thread is a fibre, which runs until a barrier, a shuffle,
// an atomic or a wait for another block, and then gives way to one that is picked at random.

#include <memory>
#include <random>
#include <string>

#include "core/exec/gpu_device.h"

namespace pullback {

// An object file. It also makes the PTX, and puts that through ptxas if the build has one.
absl::StatusOr<std::string> CompileAndAssemble(const std::string& bitcode);
// Likewise, but with no PTX for a large module, where that takes seconds.
absl::StatusOr<std::string> CompileForImitation(const std::string& bitcode);
absl::StatusOr<std::unique_ptr<LoadedKernel>> LoadImitation(const std::string& object);
// Ends the process if the threads wait for each other for ever.
void RunImitation(const LoadedLaunch& launch, std::mt19937& order);

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_IMITATED_KERNEL_H_
