#ifndef PULLBACK_TESTS_SUPPORT_COMPUTE_H_
#define PULLBACK_TESTS_SUPPORT_COMPUTE_H_

#include <vector>

#include "core/autodiff/graph.h"
#include "core/expression/program.h"

namespace pullback::autodiff {

// The values of `outputs` where `inputs` have the values `at`, by compiled code.
inline std::vector<double> Compute(const Graph& graph, const std::vector<Sym>& inputs,
                                   const std::vector<double>& at, const std::vector<Sym>& outputs) {
  static const Device* const kDevice = NewCpuDevice({.threads = 1}).release();
  const expression::Program program(graph, inputs, outputs);
  const std::vector<expression::Lanes> in(at.begin(), at.end());
  std::vector<expression::Lanes> out(outputs.size());
  std::vector<expression::Lanes> scratch(program.registers());
  program.Compile(*kDevice, {}).value().Run(in.data(), out.data(), scratch.data(), 1);
  std::vector<double> values;
  values.reserve(out.size());
  for (const expression::Lanes& lanes : out) values.push_back(lanes.at[0]);
  return values;
}

}  // namespace pullback::autodiff

#endif  // PULLBACK_TESTS_SUPPORT_COMPUTE_H_
