// Chooses among the CPU's ways to solve a sparse system. The prelude's _sparse_solve has the last resort.

#include "core/runtime/sparse_solver.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/runtime/task.h"

namespace pullback::runtime {
namespace {

constexpr double kSolvedOnBands = -1;
constexpr double kFactorized = -2;
constexpr double kLeastIterations = 16;
constexpr double kMostIterations = 20'000;
constexpr double kGainOfBands = 6;  // An iteration on them is about this much cheaper.

void ReadMesh(const Task& task, const SparseCall& call, const int32_t* pairs, SparseSolver& solver) {
  solver.bands.reset();
  solver.direct.reset();
  solver.has_asked_for_direct = false;
  solver.pairs = pairs;
  solver.mesh = {call.nodes, call.size, call.is_symmetric != 0};
  // One pair may stand for all.
  const Shape& strides = task.code.layouts[call.pairs].strides;
  const int64_t width = call.shares_pairs != 0 ? 1 : task.code.members;
  for (int64_t end = 0; end < 2 * int64_t{call.links}; ++end)
    solver.mesh.ends.push_back(
        pairs[(end / 2 * (strides.size() > 1 ? strides[0] : 0) + end % 2 * strides.back()) * width]);
  if (std::ranges::any_of(solver.mesh.ends, [&](int32_t end) { return end < 0 || end >= call.nodes; }))
    return;
  const int64_t bytes =
      solver.bands.emplace(solver.mesh, task.context.thread_pool(), 2 * task.code.lanes).bytes();
  if (bytes == 0) return;
  absl::StatusOr<Buffer> memory = task.context.memory().Allocate(bytes, "the bands of sparse_solve");
  if (!memory.ok()) return task.context.Stop(memory.status());
  solver.band_memory = *std::move(memory);
  std::fill_n(solver.band_memory.get(), bytes, std::byte{0});
}

double Solve(SparseSolver& solver, const SparseSystem& system, double tolerance, double patience,
             BandSolver::Pace pace) {
  if (!solver.bands) return INFINITY;
  if (patience < INFINITY && !std::exchange(solver.has_asked_for_direct, true))
    solver.direct = DirectSolver::Make(solver.mesh);
  const double budget =
      solver.direct != nullptr && patience < INFINITY ? patience * solver.direct->cost() : INFINITY;
  if (budget >= kLeastIterations) {
    if (solver.bands->bytes() == 0 || !solver.bands->Assemble(system, solver.band_memory.get()))
      return budget;
    if (solver.bands->Solve(system, tolerance,
                            static_cast<int>(std::min(kGainOfBands * budget, kMostIterations)), pace))
      return kSolvedOnBands;
    if (budget == INFINITY) return budget;
  }
  const double work =
      (solver.direct->cost() + 1) * static_cast<double>(solver.mesh.ends.size() + solver.mesh.nodes);
  return pace(static_cast<int64_t>(work)) && solver.direct->Solve(system, tolerance) ? kFactorized : 0;
}

}  // namespace

void Task::SolveSparse(std::byte* const* arrays, const SparseCall* call, uint64_t lanes,
                       const double* tolerances, double* patiences) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const auto view = [&](int array) {
      const Shape& strides = code.layouts[array].strides;
      const auto stride = [&](size_t axis) {
        return axis < strides.size() ? strides[axis] * code.members : 0;
      };
      return Strided{reinterpret_cast<double*>(arrays[array]) + lane, stride(0), stride(1), stride(2)};
    };
    const int own = call->shares_pairs != 0 ? 0 : lane;
    SparseSolver& solver =
        (*sparse_solvers)[{call->pairs, own, call->nodes, call->size, call->is_symmetric != 0}];
    const int32_t* const pairs = reinterpret_cast<const int32_t*>(arrays[call->pairs]) + own;
    if (solver.pairs != pairs) ReadMesh(*this, *call, pairs, solver);
    const auto pace = [&](int64_t spent) {
      fuel -= spent;
      if (fuel < 0) Poll(uint64_t{1} << lane, -1, 0);
      return (alive >> lane & 1) != 0;
    };
    patiences[lane] = context.stopped()
                          ? 0
                          : Solve(solver,
                                  {view(call->solution), view(call->right), view(call->diagonal),
                                   view(call->blocks), view(call->weights)},
                                  tolerances[lane], patiences[lane], pace);
  }
}

}  // namespace pullback::runtime
