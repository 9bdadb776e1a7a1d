#ifndef PULLBACK_CORE_RUNTIME_STENCIL_QUEUE_H_
#define PULLBACK_CORE_RUNTIME_STENCIL_QUEUE_H_

// Blocking in time. Stencil loops over the same rows wait here, from one step or from many, and then run as a
// wavefront: each takes a band of rows that the one before has just left in the cache. A thread takes a
// trapezoid of rows and loops, and then a triangle between two of those, so all the loops share two barriers.
// Each element is computed as it would have been, so no byte depends on any of this.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/runtime/code.h"
#include "core/runtime/fault.h"

namespace pullback::runtime {

class Context;

class StencilQueue {
 public:
  // It may share its rows among so many threads.
  explicit StencilQueue(int threads) : threads_(threads) {}

  bool empty() const { return stages_.empty(); }
  // If not, what waits must run first.
  bool HasRoomFor(const Code::Loop& loop) const;
  void Add(const Code& code, const Code::Loop& loop, Kernel kernel, std::byte* const* arrays,
           const int64_t* values, int64_t step);
  // Runs what waits, and returns the fault that would have come first.
  Fault Run(Context& context, const Code& code);

 private:
  struct Stage {
    const Code::Loop* loop;
    Kernel kernel;
    size_t first_value;
    int64_t step;
    int64_t lag;  // In rows, behind the first stage.
  };

  int64_t LagOf(const Code::Loop& next) const;
  int64_t MostParts(int64_t rows) const;

  int threads_;
  std::vector<Stage> stages_;
  std::vector<std::byte*> arrays_;  // All of the code's, for each stage.
  std::vector<int64_t> values_;
};

}  // namespace pullback::runtime

#endif  // PULLBACK_CORE_RUNTIME_STENCIL_QUEUE_H_
