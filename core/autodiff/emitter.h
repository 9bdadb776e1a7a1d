#ifndef PULLBACK_CORE_AUTODIFF_EMITTER_H_
#define PULLBACK_CORE_AUTODIFF_EMITTER_H_

// Prints a graph as the body of a C++ function. The code calls its arithmetic through a class `L`, so the
// same text runs on float, double, a SIMD batch and a CUDA thread.

#include <map>
#include <string>
#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

struct Routine {
  std::map<int, std::string> sources;  // How the code obtains each input, by its node.
  std::vector<Sym> results;            // For `out`.
  // Nodes from this one on are printed in order, and earlier ones just before their first use. A derivative
  // starts here, which keeps the values that it recomputes short-lived.
  int first_ordered_node = 0;
};

std::string Emit(Graph& graph, const Routine& routine);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_EMITTER_H_
