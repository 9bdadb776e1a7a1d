#ifndef PULLBACK_CORE_STUDY_EVALUATE_H_
#define PULLBACK_CORE_STUDY_EVALUATE_H_

// Rollouts and their derivatives, each run to its end in one call.

#include <memory>
#include <optional>
#include <vector>

#include "core/rollout/rollout.h"
#include "core/rollout/vjp.h"
#include "core/study/objective/objective.h"

namespace pullback {

struct Evaluation {
  TensorMap outputs;  // For a JVP, their tangents.
  TensorMap gradients;
  std::vector<absl::Status> member_statuses;
  std::optional<Objective::Value> objective;
  Report report;  // Of a rollout that carries no tangents.
  std::optional<Tensor> adjoint_norms;
};

absl::StatusOr<Evaluation> RunVjp(std::shared_ptr<const Tape> tape, VjpRequest request,
                                  const YieldCallback& yield);

absl::StatusOr<Evaluation> RunJvp(const Simulation& simulation, const std::vector<Probe>& probes,
                                  const TensorMap& tangents, const Runtime& runtime,
                                  const YieldCallback& yield);

// Whether Evaluate would take these.
absl::Status CheckEvaluation(const Problem& problem, const std::vector<Probe>& probes,
                             const VjpRequest& request, const Objective* objective);
// Adds to the gradients what the objective's terms on inputs contribute.
absl::Status AddInputTerms(const Problem& problem, Evaluation& evaluation);

// A rollout, and a VJP if `request` has a `wrt`. An `objective` takes the place of the request's cotangents.
absl::StatusOr<Evaluation> Evaluate(const Simulation& simulation, std::vector<Probe> probes,
                                    VjpRequest request, const Objective* objective, const Runtime& runtime,
                                    const YieldCallback& yield);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_EVALUATE_H_
