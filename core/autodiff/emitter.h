#ifndef PULLBACK_CORE_AUTODIFF_EMITTER_H_
#define PULLBACK_CORE_AUTODIFF_EMITTER_H_

// Prints a graph as the body of a C++ function. The code calls its arithmetic through a class `L`, so the
// same text runs on float, double, a SIMD batch and a CUDA thread.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/autodiff/graph.h"

namespace pullback::autodiff {

// How the emitted code obtains an input.
struct Source {
  std::string expression;
  std::string preamble;  // A statement that must come first. Inputs may share one, which is printed once.
};

// A call that takes values out of the emitted code.
struct Sink {
  enum Place {
    kFirst,
    kBeforeReads,  // Before any input that has a preamble.
    kInOrder,      // As soon as its arguments are there.
  };

  std::string call;  // Up to the arguments below, such as "k.Store(3".
  std::vector<Sym> arguments;
  std::optional<Sym> only_if;  // An input that is a plain bool. If false, the sink's own work is skipped.
  std::string ending = ");";
  Place place = kInOrder;
};

struct Routine {
  std::map<int, Source> sources;  // By the input's node.
  std::vector<Sink> sinks;
  // Nodes from this one on are printed in order, and earlier ones just before their first use. A derivative
  // starts here, which keeps the values that it recomputes short-lived.
  int first_ordered_node = 0;
};

std::string Emit(Graph& graph, const Routine& routine);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_EMITTER_H_
