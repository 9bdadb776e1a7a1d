#ifndef PULLBACK_CORE_RUNTIME_GPU_CODE_H_
#define PULLBACK_CORE_RUNTIME_GPU_CODE_H_

// What a program's GPU kernel and the host agree on. A function is one kernel, in which a workgroup of
// threads runs each member: one thread for a small scene, and otherwise one block or several. A workgroup
// shares out parallel loops and meets at barriers between them, so that control flow never returns to the
// host. A launch takes each member through many steps.

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "core/runtime/arrays.h"
#include "core/runtime/fault.h"

namespace pullback::runtime {

inline constexpr int kWarpThreads = 32;
inline constexpr int kMaxWorkgroupThreads = 1 << 17;
// In operations, for one thread in one step. A thread takes a few seconds for the greater.
inline constexpr int64_t kLeastThreadWork = int64_t{1} << 30;
inline constexpr int64_t kMostThreadWork = int64_t{1} << 32;
// That count misses the wait for contended atomics, and the members that a workgroup takes in turn.
inline constexpr int64_t kMaxLaunchNanoseconds = 10'000'000'000;

// Each has 8 bytes.
enum GpuArgument {
  kCalls,  // In device memory.
  kCallCount,
  kStateBytes,  // Of a group. They start with a byte for each member, which is 0 once it has failed.
  kMembers,
  kFaults,  // A GpuFault for each member.
  kSerial,  // Of the first call. Calls count from 1, through all launches.
  kThreadWork,

  kWorkgroupBlocks,
  kControl,  // Each workgroup's GpuCode::control_bytes, which start as zeros.
  kScratch,  // And its scratch_bytes.
  // The threads' stacks, side by side, and then that of each workgroup's first thread. Depths are in slots of
  // 8 bytes.
  kStacks,
  kStackThreads,
  kThreadDepth,
  kLeaderDepth,
  kPlaces,  // From here on, the Place of each of GpuCode::placed.
};

// Of PTX 8.1.
inline constexpr int64_t kMaxGpuArguments = 32'764 / 8;

// A member's first fault, or zeros.
struct GpuFault {
  // Each word is the complement of (place in the function, element, part), and is raised by an atomic
  // maximum. So the three agree whatever the threads' order. Their parts are a site, and the halves of a
  // value.
  using Key = std::array<uint64_t, 3>;
  static constexpr int kPartBits = 20;
  static constexpr int kElementBits = 32;
  static constexpr int kLastPlace = 4094;

  Fault Decoded() const;

  uint64_t serial;
  int64_t step;
  Key check;
  Key cut;      // Where a thread ran out of work or stack. Its value is the Fault::Kind.
  Key longest;  // Of the loops that were ended early. Its element is the complement of the iterations.
};

// A sum that a replay depends on must not depend on the threads' order. So its loop runs twice: to find the
// exponent of each element's largest term, and to add the terms as integers at that scale.
struct FixedPointArray {
  int words;
  int bits;  // Of a term in each word. The rest are room for the sum.
  // In the workgroup's control memory, which is zero again after the loop.
  int64_t exponents;
  int64_t sums;
};

struct GpuLoop {
  std::set<int> pointwise;  // The arrays of which each iteration touches only its own element.
  std::set<int> scattered;  // The arrays that iterations may add to in the same place.
  std::set<std::pair<int, ir::Values>> sums;  // The elements of those that all iterations add to.
  std::map<int, FixedPointArray> fixed_point;
  // The arrays that an iteration reads after it has written them, with the copies that the first run works
  // on.
  std::map<int, int64_t> copies;
};

struct GpuCode {
  // A workgroup's control memory starts with its barrier, and then the slots through which it shares values.
  static constexpr int64_t kSlots = 64;

  GpuCode(const ir::Function& function, DType dtype, int members, bool runs_alone);

  DType dtype;
  int members;         // Of a group.
  bool runs_alone;     // A workgroup is one thread.
  int64_t widest = 1;  // Of its parallel loops and whole arrays.
  int block_threads;
  bool in_one_block;  // Or in one thread.
  int64_t pass_cost;
  // Bounds on a call's operations: the longest chain of them, and all together.
  double most_depth;
  double most_work = 0;
  bool counts_work;  // Since a call may take long.
  bool reverses;
  std::vector<schedule::Layout> layouts;  // By array.
  std::vector<int> placed;                // The arrays that it uses, but for scratch.
  std::map<int, int64_t> scratch;         // Offsets.
  int64_t scratch_bytes = 0;
  int64_t control_bytes = 0;
  // Offsets in the shared memory of a workgroup that is one block. An array that is not scratch is copied
  // there for as long as its member runs.
  std::map<int, int64_t> on_chip;
  bool has_control_on_chip = false;  // At offset 0.
  int64_t on_chip_bytes = 0;
  std::vector<GpuLoop> loops;  // In the order of the function's instructions.

  // Bounds on what the stacks hold at once, which are infinite where a loop's length has none.
  double iteration_pushes = 0;
  double serial_pushes = 0;
  double saves = 0;
  double saved_numbers = 0;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_GPU_CODE_H_
