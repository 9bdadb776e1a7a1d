#ifndef PULLBACK_CORE_AUTODIFF_GENERATOR_H_
#define PULLBACK_CORE_AUTODIFF_GENERATOR_H_

#include <string>
#include <vector>

#include "core/autodiff/tracer.h"

namespace pullback::autodiff {

struct GeneratedHeaders {
  std::string kernels;  // Value, JVP and VJP code, which each target compiles.
  std::string specs;    // A KernelSpec for each kernel, for the code that builds a step.
};

// Traces the kernels and prints them in the namespace pullback::`simulator`.
GeneratedHeaders Generate(const std::string& simulator, const std::vector<TracedKernel>& kernels);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_GENERATOR_H_
