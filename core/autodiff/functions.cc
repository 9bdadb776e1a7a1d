#include "core/autodiff/functions.h"

#include <sstream>

#include "core/autodiff/derivatives.h"
#include "core/autodiff/emitter.h"
#include "core/exec/kernel.h"

namespace pullback::autodiff {
namespace {

// A larger function is called, not inlined.
constexpr int kMostInlinedNodes = 120;

std::string Element(const char* array, size_t index) { return array + ("[" + std::to_string(index) + "]"); }

void PrintMode(const TracedFunction& function, Mode mode, std::ostream& out) {
  Graph graph;
  std::vector<Sym> results = function.trace(graph);
  Routine routine;
  std::vector<Sym> inputs;
  for (int id = 0; id < graph.size(); ++id) {
    if (graph.node(id).op != Op::kInput) continue;
    routine.sources[id] = Element("in", inputs.size());
    inputs.push_back(graph.At(id));
  }
  if (mode == Mode::kValue) {
    out << "  static constexpr int kInputs = " << inputs.size() << ";\n"
        << "  static constexpr int kOutputs = " << results.size() << ";\n";
  } else {
    routine.first_ordered_node = graph.size();
    std::vector<Sym> seeds(mode == Mode::kJvp ? inputs.size() : results.size());
    for (size_t i = 0; i < seeds.size(); ++i) {
      seeds[i] = graph.NewInput();
      routine.sources[seeds[i].id()] = Element("seeds", i);
    }
    results = (mode == Mode::kJvp ? Jvp : Vjp)(graph, inputs, results, seeds, Overflow::kUnexpected);
  }
  routine.results = results;
  out << "\n  template <class L, class T>\n  static "
      << (!function.inlined && graph.size() > kMostInlinedNodes ? "PULLBACK_ROUTINE" : "PULLBACK_KERNEL")
      << " void "
      << (mode == Mode::kValue ? "Value"
          : mode == Mode::kJvp ? "Jvp"
                               : "Vjp")
      << "([[maybe_unused]] const T* in, " << (mode == Mode::kValue ? "" : "const T* seeds, ")
      << "T* out) {\n"
      << Emit(graph, routine) << "  }\n";
}

}  // namespace

std::string PrintFunctions(const std::string& simulator, const std::vector<TracedFunction>& functions) {
  std::ostringstream out;
  out << "// Generated from the functions of " << simulator
      << ".\n#pragma once\n\n#include \"core/exec/kernel.h\"\n\n"
      << "namespace pullback::" << simulator << " {\n\n";
  for (const TracedFunction& function : functions) {
    std::string variant;
    for (const int number : function.variant)
      variant += (variant.empty() ? "" : ", ") + std::to_string(number);
    out << "template <int...>\nstruct " << function.name << ";\n\ntemplate <>\nstruct " << function.name
        << "<" << variant << "> {\n";
    for (const Mode mode : {Mode::kValue, Mode::kJvp, Mode::kVjp}) {
      if (mode == Mode::kValue || function.has_derivatives) PrintMode(function, mode, out);
    }
    out << "};\n\n";
  }
  out << "}\n";
  return out.str();
}

}  // namespace pullback::autodiff
