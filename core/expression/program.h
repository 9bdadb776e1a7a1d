#ifndef PULLBACK_CORE_EXPRESSION_PROGRAM_H_
#define PULLBACK_CORE_EXPRESSION_PROGRAM_H_

// Part of a graph as straight-line code, which is compiled for the host and runs several members at once.

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/autodiff/graph.h"
#include "core/codegen/straight_line.h"
#include "core/expression/lanes.h"

namespace pullback::expression {

// A lane's results do not depend on the other lanes, or on how many are active.
class Routine {
 public:
  // Sets the first `active` lanes of each output, and may or may not change the others. The three arrays may
  // not overlap. Thread-safe.
#ifdef __clang__
  // That check reads the bytes before a function, which this code lacks.
  [[clang::no_sanitize("function")]]
#endif
  void Run(const Lanes* inputs, Lanes* outputs, Lanes* scratch, int active) const {
    for (int first = 0; kernel_ != nullptr && first < active; first += width_) {
      kernel_(reinterpret_cast<double*>(scratch), outputs->at + first,
              reinterpret_cast<const double*>(inputs) + first, constants_, std::min(active - first, width_));
    }
  }

 private:
  friend class Program;

  std::shared_ptr<const codegen::MachineCode> machine_;
  codegen::LineKernel kernel_ = nullptr;  // Null for a program with no outputs.
  const double* constants_ = nullptr;
  int width_ = kLanes;  // The lanes that the code takes at a time.
};

class Program {
 public:
  Program() = default;
  // `inputs` are input nodes, and must include all that `outputs` depend on. Only the nodes that `outputs`
  // need are kept. Outputs may be constants or inputs. The graph need not outlive the program.
  Program(const autodiff::Graph& graph, const std::vector<autodiff::Sym>& inputs,
          const std::vector<autodiff::Sym>& outputs);

  // The size of the scratch that it needs.
  int registers() const { return registers_; }
  int size() const { return static_cast<int>(code_.size()); }

  // For the device, or for the host if that is a GPU. Programs that differ only in their constants share
  // machine code, which is cached. The program must outlive the routine.
  absl::StatusOr<Routine> Compile(const Device& device, const codegen::Pace& pace) const;

 private:
  std::vector<codegen::Operation> code_;
  std::vector<double> constants_;
  std::string digest_;  // Of the code.
  int registers_ = 0;
};

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_PROGRAM_H_
