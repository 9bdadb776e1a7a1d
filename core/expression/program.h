#ifndef PULLBACK_CORE_EXPRESSION_PROGRAM_H_
#define PULLBACK_CORE_EXPRESSION_PROGRAM_H_

// Part of a graph as straight-line code, interpreted on the host in float64 for several members at once.

#include <array>
#include <cstdint>
#include <vector>

#include "core/autodiff/graph.h"
#include "core/expression/lanes.h"

namespace pullback::expression {

// A lane's results are those of autodiff::Apply, whatever the other lanes hold and however many are active.
class Program {
 public:
  enum Space : uint32_t { kScratch, kOutputs, kInputs, kConstants };
  struct Place {
    Space space;
    uint32_t offset;  // In bytes.
  };
  struct Instruction {
    autodiff::Op op;  // kInput copies.
    Place result;
    std::array<Place, 3> operands;
  };

  Program() = default;

  // `inputs` are input nodes, and must include all that `outputs` depend on. Only the nodes that `outputs`
  // need are kept. Outputs may be constants or inputs. The graph need not outlive the program.
  static Program Compile(const autodiff::Graph& graph, const std::vector<autodiff::Sym>& inputs,
                         const std::vector<autodiff::Sym>& outputs);

  // The size of the scratch that Run needs.
  int registers() const { return registers_; }
  int size() const { return static_cast<int>(code_.size()); }

  // Sets the first `active` lanes of each output, and may or may not change the others. The three arrays may
  // not overlap. Thread-safe.
  void Run(const Lanes* inputs, Lanes* outputs, Lanes* scratch, int active) const;

 private:
  std::vector<Instruction> code_;
  std::vector<Lanes> constants_;
  int registers_ = 0;
};

}  // namespace pullback::expression

#endif  // PULLBACK_CORE_EXPRESSION_PROGRAM_H_
