#include "core/runtime/code.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/exec/sizes.h"
#include "core/runtime/fault.h"

namespace pullback::runtime {
namespace {

Code::Loop LayOut(const Code& code, schedule::Launch launch) {
  Code::Loop loop{std::move(launch)};
  for (const int array : loop.scattered)
    loop.copies.push_back(std::exchange(loop.chunk_bytes, loop.chunk_bytes + code.BytesOf(array)));
  loop.result_bytes =
      WholeLines((std::ssize(loop.sums) + 2 * std::ssize(loop.scattered)) * int64_t{sizeof(double)});
  return loop;
}

}  // namespace

Code::Code(const ir::Function& function, DType dtype, int lanes, int members, bool lanes_span_members)
    : dtype(dtype),
      lanes(lanes),
      members(members),
      lanes_span_members(lanes_span_members),
      work_limit(kWorkLimit +
                 std::min<int64_t>(schedule::PassCost(function, lanes), int64_t{1} << 40) * 1000),
      reverses(Contains(function.body, ir::Op::kPop) || Contains(function.body, ir::Op::kRestore)) {
  if (reverses) work_limit *= kReversalWork;
  for (const ir::Array& array : function.arrays) {
    if (array.is_sparse())
      packed_segments[static_cast<int>(layouts.size())] = schedule::PackedSegments(array);
    layouts.emplace_back(array);
    bytes.push_back(ArrayBytes(array, dtype, members));
  }
  std::set<const ir::Instruction*> repeated;
  Walk(function.body, [&](const ir::Instruction& instruction) {
    if (instruction.op == ir::Op::kLoop && !repeated.contains(&instruction))
      Walk(instruction, [&](const ir::Instruction& inner) { repeated.insert(&inner); });
    if (instruction.op == ir::Op::kParallel && !lanes_span_members) {
      const Loop& loop = launches.emplace_back(
          LayOut(*this, {function, instruction, lanes, repeated.contains(&instruction)}));
      defers = defers || loop.reach;
      zero_bytes = std::max(zero_bytes, (loop.chunks - 1) * loop.chunk_bytes);
      launch_bytes = std::max(launch_bytes, loop.chunks * loop.result_bytes);
    }
  });
}

}  // namespace pullback::runtime
