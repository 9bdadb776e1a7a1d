#ifndef PULLBACK_CORE_STUDY_SWEEP_H_
#define PULLBACK_CORE_STUDY_SWEEP_H_

// Evaluates or optimises many designs of one scene.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/study/design_columns.h"
#include "core/study/optimize.h"
#include "core/study/pack.h"

namespace pullback {

struct SweepTask {
  Scene scene;
  std::vector<std::string> columns;
  Selection selection;
  VjpRequest vjp;
  std::vector<Term> objective;
  std::optional<Optimization> optimization;
};

struct DesignResult {
  absl::StatusOr<Evaluation> evaluation;  // At `best`, after an optimisation.
  SceneValues best;                       // The inputs that the design or its optimiser changed.
  int64_t iterations = 0;
  Stop stop = Stop::kNotYet;
};

class Sweep {
 public:
  // Refuses what is at fault whatever the designs.
  static absl::StatusOr<std::unique_ptr<Sweep>> Start(SweepTask task, const AdmitNumbers& admit_numbers,
                                                      const RunHost& host);

  const DesignColumns& columns() const { return columns_; }
  // It has the shapes of every design.
  const Problem& outline() const { return evaluator_->task().outline; }
  const std::vector<Probe>& probes() const { return evaluator_->task().probes; }
  // Of one design's objective, with the indices that the whole sweep keeps.
  ShapeCost cost() const;

  // `rows` is [design, column]. They run as one batch, and their optimisers in step.
  absl::StatusOr<std::vector<DesignResult>> Run(std::span<const double> rows);

 private:
  explicit Sweep(DesignColumns columns) : columns_(std::move(columns)) {}

  absl::StatusOr<std::unique_ptr<OptimizationRun>> StartRun(DesignResult& result) const;
  absl::Status OptimizeAll(std::vector<DesignResult>& results);

  const DesignColumns columns_;
  std::optional<Optimization> optimization_;
  std::optional<PackEvaluator> evaluator_;
  std::optional<PackEvaluator> sampler_;  // For the optimisers.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_SWEEP_H_
