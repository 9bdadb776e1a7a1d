#ifndef PULLBACK_CORE_STUDY_OPTIMIZE_H_
#define PULLBACK_CORE_STUDY_OPTIMIZE_H_

// Minimises an objective over some of a scene's inputs.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/rollout/job.h"
#include "core/study/draw.h"
#include "core/study/evaluate.h"
#include "core/study/minimize.h"
#include "core/study/objective/objective.h"

namespace pullback {

// L-BFGS keeps some 40 vectors of this length.
inline constexpr int64_t kMaxVariables = int64_t{1} << 24;

struct Variable {
  std::string input;
  std::vector<int64_t> elements;  // Along the first axis of the input as it was given. All if empty.
  Tensor lower{-std::numeric_limits<double>::infinity()};
  Tensor upper{std::numeric_limits<double>::infinity()};
  bool logarithmic = false;
};

// Where an optimisation stands after an iteration. Going on from it gives the bytes of an unbroken run.
struct OptimizerState {
  MinimizerState minimizer;
  double best_loss = 0;
  int64_t best_iteration = 0;
  Tensor best_x;
};

struct Optimization {
  std::vector<Term> objective;
  std::vector<Variable> variables;
  MinimizerOptions options;
  int64_t truncate = 0;  // As in VjpRequest.
  std::vector<std::string>
      resample;  // Inputs to draw afresh for each iteration. The latest is then the best.
  Draws draws;   // Of all the scene's inputs that were drawn.
  std::optional<OptimizerState> resume;
};

struct Progress {
  int64_t iteration = 0;
  double loss = 0;
  double gradient_norm = 0;
  double best_loss = std::numeric_limits<double>::infinity();
  int64_t best_iteration = 0;
  // The variables' inputs at `best_iteration`, whole, if that is this one or this one is resumed.
  std::optional<SceneValues> best;
  Stop stop = Stop::kNotYet;
  Report report;                          // Of this iteration's own rollout.
  std::function<OptimizerState()> state;  // While it is being reported. Empty if there was no descent.
};

using ProgressHandler = std::function<absl::Status(const Progress&)>;

// One optimisation, whose evaluations are left to the caller.
class OptimizationRun {
 public:
  // `optimization` must outlive it.
  static absl::StatusOr<std::unique_ptr<OptimizationRun>> Start(const Problem& start,
                                                                const Optimization& optimization,
                                                                ProgressHandler on_progress,
                                                                YieldCallback yield = {});
  virtual ~OptimizationRun() = default;

  virtual bool done() const = 0;
  // The changes to the scene for which it wants the objective next, with the gradients of VjpOf.
  virtual SceneValues Wanted() const = 0;
  virtual absl::Status Take(const absl::StatusOr<Evaluation>& evaluation) = 0;
};

VjpRequest VjpOf(const Optimization& optimization);

absl::Status Optimize(const Scene& scene, const Optimization& optimization, const Runtime& runtime,
                      const YieldCallback& yield, const ProgressHandler& on_progress);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OPTIMIZE_H_
