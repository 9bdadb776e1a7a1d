#ifndef PULLBACK_CORE_AUTODIFF_FUNCTIONS_H_
#define PULLBACK_CORE_AUTODIFF_FUNCTIONS_H_

// Pure functions of a few numbers, for kernels whose control flow is written by hand. The generator prints
// each one's value, JVP and VJP on flat arrays.

#include <functional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/autodiff/linalg.h"

namespace pullback::autodiff {

struct TracedFunction {
  TracedFunction ValueOnly() && {
    has_derivatives = false;
    return std::move(*this);
  }
  // For a function that is called in one place, however large it is.
  TracedFunction Inlined() && {
    inlined = true;
    return std::move(*this);
  }

  std::string name;
  std::vector<int> variant;  // It is printed as `name<variant...>`. The dimensions come first.
  std::function<std::vector<Sym>(Graph&)> trace;  // Makes its inputs in order, and returns its outputs.
  bool has_derivatives = true;
  bool inlined = false;
};

template <class T>
T NewArgument(Graph& graph) {
  if constexpr (std::is_same_v<T, Sym>) {
    return graph.NewInput();
  } else {
    return T::Of([&](int /*index*/) { return graph.NewInput(); });
  }
}

// Each argument is a Sym or a Mat. The printed function takes all of their numbers in one array.
template <int kOutputs, class... Arguments>
TracedFunction Function(const std::string& name, std::initializer_list<int> variant,
                        Vec<kOutputs> (*function)(Arguments...)) {
  return {name, variant, [function](Graph& graph) {
            // Braces fix the order of evaluation.
            const std::tuple arguments{NewArgument<std::decay_t<Arguments>>(graph)...};
            const Vec<kOutputs> outputs = std::apply(function, arguments);
            return std::vector<Sym>(outputs.elements.begin(), outputs.elements.end());
          }};
}

template <class Pointer>
TracedFunction Function(const std::string& name, int dimensions, Pointer function) {
  return Function(name, {dimensions}, function);
}

// A simulator's functions.cc defines this, and is linked with the generator into a program of its own.
std::vector<TracedFunction> TracedFunctions();

// A header with the functions, in the namespace pullback::`simulator`.
std::string PrintFunctions(const std::string& simulator, const std::vector<TracedFunction>& functions);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_FUNCTIONS_H_
