#ifndef PULLBACK_CORE_SCHEDULE_PASSES_H_
#define PULLBACK_CORE_SCHEDULE_PASSES_H_

// Passes that change how a function runs, and not what it computes. pipeline.cc puts them in order.

#include <set>

#include "core/ir/ir.h"

namespace pullback::schedule {

// Interleaves the arrays of small vectors that are mostly gathered from or scattered to, and transposes a
// matrix whose lanes mostly go down its columns.
void ChooseLayouts(ir::Function& step, ir::Function& observe);

// An iteration of a parallel loop keeps the elements that are its own in registers: it loads them at its
// start, unless they are known to be zero, and stores them at its end.
void PromoteElements(ir::Function& function);

// Fuses each product that has no other use with its sum. It runs once, before any derivative is taken, so
// that every mode rounds the values alike.
void FuseMultiplyAdds(ir::Function& function);

// Gives a declared array a new version where it would be overwritten after it was read. The state before a
// step then stays as it is, and a VJP can read what the step read, with no copy on the stack. Each state's
// last version is the next state.
void VersionArrays(ir::Function& function);

// The arrays whose reads all come after their last write.
std::set<int> SettledArrays(const ir::Function& function);

// Finds the grids that only a scatter fills, or a loop that does nothing where those are zero.
void ChooseSparseFields(ir::Function& function);
// Finds such loops again.
void MarkSparseLoops(ir::Function& function);

// Joins neighbouring parallel loops where each iteration of the second needs only the same of the first.
void FuseLoops(ir::Function& function);

// Turns a scatter to a stencil into a store, and a second loop that gathers. Both vectorise and need no
// private copies. A stencil's adjoint is such a scatter.
void TransposeStencils(ir::Function& function);

// Writes each solve out as the loops of Newton's method and its linear solver.
void ExpandSolves(ir::Function& function, DType dtype);

// Writes the zeroing and copying of large arrays as parallel loops, which the CPU's threads then share.
void ExpandWholeArrays(ir::Function& function);

// Gives a parallel loop a second block, for the batches away from the ends of a row. There a stencil needs no
// wrap, clamp, check or mask. It comes last, since the other passes know only the first block.
void SpecializeInteriors(ir::Function& function, int lanes);

// Moves what a parallel loop only reads down to its first use. A VJP would else hold all that it loads
// through its forward sweep.
void SinkLoads(ir::Block& block);

// On a GPU an iteration starts with the loads whose places it knows, so that it waits for them together. An
// array is zeroed where that needs no barrier.
void OrderForGpu(const ir::Function& function, ir::Block& block);

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_PASSES_H_
