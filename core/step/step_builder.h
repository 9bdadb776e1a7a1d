#ifndef PULLBACK_CORE_STEP_STEP_BUILDER_H_
#define PULLBACK_CORE_STEP_STEP_BUILDER_H_

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scene/problem.h"
#include "core/step/kernel_spec.h"
#include "core/step/step_plan.h"

namespace pullback {

// States a time step as a list of stages. Arrays go by name: a name is the problem's input, a table, or else
// a temporary that one stage writes and later ones read. The JVP and the VJP of the step follow from the
// list.
class StepBuilder {
 public:
  // `earlier` is the plan of the same problem with its elements in another order, if there is one.
  StepBuilder(const Problem& problem, const StepPlan* earlier);

  const Problem& problem() const { return problem_; }

  // What traced kernels read with Tracer::Constant. Numeric settings are there already.
  void SetConstant(const std::string& name, double value) { constants_[name] = value; }
  // Numbers that are read like an input but have no derivative. Like an input's they repeat to fill the
  // array.
  void SetTable(const std::string& name, Tensor values, bool per_member = false);
  // Likewise for a long table that does not depend on the elements' order, and is made only once.
  void SetTable(const std::string& name, Tensor (*make)(const Problem&));
  // A step may scatter to the grid, update it and gather from it once.
  // The grid has `side` nodes along each axis. `bounds` is [members, 4]: no element may scatter more than
  // that to each component of a node. It sets the scale of a GPU's fixed-point sums.
  void SetGrid(int dimensions, int side, int64_t scattering_elements, const Tensor& bounds);
  // Lets the scattering elements be kept in an order that suits the grid. `positions` names their state.
  void SortBy(const std::string& positions);

  void Run(const KernelSpec& kernel, int64_t elements, const std::string& element_name);
  void RunOnGrid(const KernelSpec& kernel);

  // Makes a temporary of plain numbers, for Add to write.
  void Declare(const std::string& name, int64_t count);
  // Adds `count` numbers to `to` from `offset` on; the first stage to write them sets them. They are all of
  // `from`, or with `by_step` its row for the current step.
  void Add(const std::string& from, bool by_step, const std::string& to, int64_t offset, int64_t count);
  // field[i] = table[index[i]], or 0 where that is negative. `index` names an integer input.
  void Spread(const std::string& table, const std::string& index, const std::string& field);
  // `total` is one element: the sum of the field's.
  void Total(const std::string& field, const std::string& total);
  // out = tanh(weights · in + bias).
  void DenseLayer(const std::string& weights, const std::string& bias, const std::string& in,
                  const std::string& out);

  // An internal error if the stages do not fit each other or the schema.
  absl::StatusOr<StepPlan> Finish() &&;

 private:
  // The ones of a sparse matrix, as (row, column); a list for each member, or one for all.
  using Entries = std::vector<std::vector<std::pair<int32_t, int32_t>>>;

  int Array(const std::string& name, int64_t elements, int components, bool writes);
  int Existing(const std::string& name);
  int AddTable(const std::string& name, DType dtype, Tensor values, int64_t parts);
  void AddRowIndex(const Entries& entries, int64_t rows, Stage& stage);
  void AddSumRows(const StagePort& in, int64_t columns, const StagePort& out, int64_t rows, Entries entries);
  void AddInPieces(int many, int few, bool sums, const Entries& entries);
  void Fail(const std::string& message);

  const Problem& problem_;
  const StepPlan* earlier_;
  StepPlan plan_;
  std::map<std::string, double> constants_;
  std::map<std::string, std::pair<Tensor, bool>> tables_;
  absl::Status status_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_STEP_BUILDER_H_
