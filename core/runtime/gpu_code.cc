#include "core/runtime/gpu_code.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/ir/accesses.h"

namespace pullback::runtime {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kMaxBlockThreads = 256;
constexpr int kGuardBits = 7;
// A barrier between blocks costs about as much as this many turns of a loop.
constexpr int64_t kTurnsInOneBlock = 4;
constexpr int64_t kMaxOnChipBytes = 48 << 10;
constexpr double kMaxUncountedWork = 1 << 20;  // Of a thread, which takes some milliseconds for it.

// The sum of `amount` over all that runs, but for the insides of parallel loops. What a loop pops in each
// iteration does not pile up, so with `on_stack` that loop counts once.
double Total(const ir::Function& function, const ir::Block& block, bool on_stack,
             absl::FunctionRef<double(const Instruction&)> amount) {
  double total = 0;
  for (const Instruction& instruction : block.body) {
    total += amount(instruction);
    if (instruction.op == Op::kParallel) continue;
    for (const ir::Block& inner : instruction.blocks) {
      const double once = Total(function, inner, on_stack, amount);
      const bool repeats = once > 0 && instruction.op == Op::kLoop &&
                           !(on_stack && (Contains(inner, Op::kPop) || Contains(inner, Op::kRestore)));
      total += repeats ? once * std::max(function.MostTrips(instruction), 1.0) : once;
    }
  }
  return total;
}

double Pushes(const ir::Function& function, const ir::Block& block) {
  return Total(function, block, true, [](const Instruction& inner) { return inner.op == Op::kPush ? 1 : 0; });
}

// Calls `visit` with each instruction, and the most times that it runs.
void CountRuns(const ir::Function& function, const ir::Block& block, double runs,
               absl::FunctionRef<void(const Instruction&, double runs)> visit) {
  for (const Instruction& instruction : block.body) {
    visit(instruction, runs);
    const double trips = instruction.op == Op::kLoop ? function.MostTrips(instruction)
                                                     : schedule::LikelyTrips(function, instruction);
    for (const ir::Block& inner : instruction.blocks)
      CountRuns(function, inner, runs * std::max(trips, 1.0), visit);
  }
}

// Scratch comes first, which needs no copying, and the small before the large. Of an array that has a row for
// each step, a launch may use little.
void PlaceOnChip(const ir::Function& function, const std::map<int, double>& touches, GpuCode& code) {
  code.has_control_on_chip = code.control_bytes <= kMaxOnChipBytes / 2;
  code.on_chip_bytes = code.has_control_on_chip ? code.control_bytes : 0;
  std::set<std::tuple<bool, int64_t, int>> candidates;
  for (const auto& [id, count] : touches) {
    const ir::Array& array = function.arrays[id];
    const bool lasts =
        (array.role == ir::Role::kInput && !array.shared) || array.role == ir::Role::kDerivative;
    if (array.role == ir::Role::kScratch ||
        (lasts && 2 * count >= static_cast<double>(ElementCount(array.shape))))
      candidates.emplace(lasts, ArrayBytes(array, code.dtype, 1), id);
  }
  for (const auto& [lasts, bytes, id] : candidates) {
    if (code.on_chip_bytes + bytes <= kMaxOnChipBytes)
      code.on_chip[id] = std::exchange(code.on_chip_bytes, code.on_chip_bytes + bytes);
  }
}

// Its memory starts at `control` and `scratch`, since no two loops use theirs at once.
GpuLoop PlanLoop(const ir::Function& function, const Instruction& parallel, GpuCode& code, int64_t control,
                 int64_t scratch) {
  GpuLoop loop;
  const ir::LoopAccesses accesses(function, parallel);
  const auto iterations = static_cast<double>(ElementCount(function.ExtentsOf(parallel)));
  for (const auto& [array, all] : accesses.by_array()) {
    if (accesses.IsPointwise(array)) loop.pointwise.insert(array);
    if (!accesses.IsScattered(array)) continue;
    loop.scattered.insert(array);
    for (const ir::Access& access : all) {
      if (accesses.IsUniform(access)) loop.sums.emplace(array, access.instruction->indices());
    }
    if (function.arrays[array].is_adjoint) continue;
    const double terms =
        std::min(iterations * Total(function, parallel.blocks[0], false,
                                    [array = array](const Instruction& inner) {
                                      return inner.op == Op::kAccumulate && inner.arrays[0] == array ? 1 : 0;
                                    }),
                 static_cast<double>(kMaxWorkgroupThreads * kMostThreadWork * kReversalWork) / 4);
    const int bits = 62 - static_cast<int>(std::ceil(std::log2(terms)));
    const int words =
        static_cast<int>(DivideUp((code.dtype == DType::kFloat32 ? 24 : 53) + kGuardBits, bits));
    const int64_t size = code.layouts[array].size;
    const int64_t sums = control + WholeLines(4 * size);
    loop.fixed_point[array] = {words, bits, std::exchange(control, sums + WholeLines(8 * size * words)),
                               sums};
  }
  for (const auto& [array, all] : accesses.by_array()) {
    const bool is_written = accesses.Has(array, Op::kStore) || accesses.Has(array, Op::kAccumulate);
    if (!loop.fixed_point.empty() && is_written && accesses.Has(array, Op::kLoad) &&
        !accesses.LoadsThenStores(array))
      loop.copies[array] =
          std::exchange(scratch, scratch + ArrayBytes(function.arrays[array], code.dtype, 1));
  }
  code.control_bytes = std::max(code.control_bytes, control);
  code.scratch_bytes = std::max(code.scratch_bytes, scratch);
  return loop;
}

}  // namespace

GpuCode::GpuCode(const ir::Function& function, DType dtype, int members, bool runs_alone)
    : dtype(dtype),
      members(members),
      runs_alone(runs_alone),
      pass_cost(schedule::PassCost(function, 1)),
      reverses(Contains(function.body, Op::kPop) || Contains(function.body, Op::kRestore)),
      serial_pushes(Pushes(function, function.body)) {
  const ir::Effects effects(function.body);
  for (int id = 0; id < std::ssize(function.arrays); ++id) {
    const ir::Array& array = function.arrays[id];
    layouts.emplace_back(array);
    if (!effects.Touches(id)) continue;
    if (array.role == ir::Role::kScratch) {
      scratch[id] = std::exchange(scratch_bytes, scratch_bytes + ArrayBytes(array, dtype, members));
    } else {
      placed.push_back(id);
    }
  }
  const auto saved = [&](const Instruction& inner) {
    return inner.op == Op::kSave ? layouts[inner.arrays[0]].size : 0;
  };
  saved_numbers = Total(function, function.body, true, saved);
  saves = Total(function, function.body, true, [&](const Instruction& inner) { return saved(inner) > 0; });

  int64_t results = 1;
  Total(function, function.body, false, [&](const Instruction& inner) {
    results += std::ssize(inner.results);
    return 0;
  });
  const int64_t first_control = control_bytes = runs_alone ? 0 : WholeLines(kSlots + 8 * results);
  const int64_t first_scratch = scratch_bytes;
  Walk(function.body, [&](const Instruction& instruction) {
    if (instruction.op > Op::kAccumulate && !instruction.arrays.empty())
      widest = std::max(widest, layouts[instruction.arrays[0]].count);
    if (instruction.op != Op::kParallel) return;
    widest = std::max(widest, ElementCount(function.ExtentsOf(instruction)));
    iteration_pushes = std::max(iteration_pushes, Pushes(function, instruction.blocks[0]));
    loops.push_back(runs_alone ? GpuLoop{}
                               : PlanLoop(function, instruction, *this, first_control, first_scratch));
  });
  // Small blocks spread small members over many multiprocessors.
  block_threads = static_cast<int>(
      runs_alone ? kWarpThreads : std::min<int64_t>(RoundUp(widest, kWarpThreads), kMaxBlockThreads));
  in_one_block = runs_alone || widest <= kTurnsInOneBlock * block_threads;

  std::map<int, double> touches;
  CountRuns(function, function.body, 1, [&](const Instruction& instruction, double runs) {
    for (const int id : instruction.arrays) touches[id] += runs;
    const bool is_whole = instruction.op > Op::kAccumulate && !instruction.arrays.empty();
    most_work += runs * static_cast<double>(is_whole ? layouts[instruction.arrays[0]].size : 1);
  });
  most_depth =
      schedule::DepthOf(function.body, [&](const Instruction& loop) { return function.MostTrips(loop); });
  counts_work = most_depth + most_work / (runs_alone ? 1 : block_threads) > kMaxUncountedWork;
  if (in_one_block && !runs_alone) PlaceOnChip(function, touches, *this);
}

Fault GpuFault::Decoded() const {
  if (serial == 0) return {};
  const auto part = [](uint64_t word) { return static_cast<uint32_t>(~word % (uint64_t{1} << kPartBits)); };
  const auto site = [&](const Key& key) { return key[0] == 0 ? -1 : static_cast<int>(part(key[0])) - 1; };
  const auto value = [&](const Key& key) { return static_cast<int32_t>(part(key[1]) << 16 | part(key[2])); };
  const auto place = [](const Key& key) { return ~key[0] >> (kPartBits + kElementBits); };
  // A later check may fail on what the cut left undone.
  if (place(cut) < place(check)) return {static_cast<Fault::Kind>(value(cut)), site(longest), 0, -1, step};
  return {Fault::kCheck, site(check), value(check), static_cast<int32_t>(~check[0] >> kPartBits), step};
}

}  // namespace pullback::runtime
