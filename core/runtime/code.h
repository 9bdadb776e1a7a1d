#ifndef PULLBACK_CORE_RUNTIME_CODE_H_
#define PULLBACK_CORE_RUNTIME_CODE_H_

// What the runtime knows of a function that is compiled for the CPU.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/runtime/arrays.h"

namespace pullback::runtime {

// In operations, for one step of one member. See Code::work_limit.
inline constexpr int64_t kWorkLimit = 4'000'000'000;

struct Task;

// A function of a program, or one of its blocks. It takes each value from outside in 8 bytes, as a double or
// an int64. A parallel loop takes the batches from `begin` to `end`, and leaves as its results its sums,
// and then for each scattered array the first offset that it may have added to and the one after the last.
using Kernel = void (*)(Task* task, std::byte* const* arrays, const int64_t* values, int64_t begin,
                        int64_t end, double* results);

struct Code {
  // `lanes` are those of the CPU, and `members` as many or 1.
  Code(const ir::Function& function, DType dtype, int lanes, int members, bool lanes_span_members);

  struct Loop : schedule::Launch {
    // Each chunk but the first has a copy of each scattered array, so far into its memory.
    std::vector<int64_t> copies;
    int64_t chunk_bytes = 0;
    int64_t result_bytes = 0;  // Of a chunk.
  };

  int64_t BytesOf(int array) const { return bytes[array]; }

  DType dtype;
  int lanes;
  int members;  // That run at once.
  bool lanes_span_members;
  std::vector<schedule::Layout> layouts;  // By array.
  std::vector<int64_t> bytes;
  std::map<int, int64_t> packed_segments;  // For each sparse array.
  std::vector<Loop> launches;              // In the order of the function's instructions.
  // A run's memory: for the chunks' own copies, which is zero between launches, and then for the rest.
  int64_t zero_bytes = 0;
  int64_t launch_bytes = 0;
  int64_t work_limit;   // kWorkLimit, and a thousand passes over the parallel loops.
  bool defers = false;  // Some of its loops may wait in a StencilQueue.
  bool reverses;        // Its stack is shared by the lanes, so they fail together.
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_CODE_H_
