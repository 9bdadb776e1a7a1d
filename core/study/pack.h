#ifndef PULLBACK_CORE_STUDY_PACK_H_
#define PULLBACK_CORE_STUDY_PACK_H_

// Evaluates variants of one scene as the members of a batch, with the results that each has in any other.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/study/evaluate.h"

namespace pullback {

// Asked before each run, of which there is one at a time. RESOURCE_EXHAUSTED halves a pack.
using AdmitRun =
    std::function<absl::StatusOr<Runtime>(const Simulation&, const std::vector<Probe>&, const VjpRequest&)>;

using Evaluations = std::vector<absl::StatusOr<Evaluation>>;

class PackEvaluator {
 public:
  // What Evaluate would be given for one variant.
  struct Task {
    Scene scene;
    Problem outline;  // It has the shapes of every variant.
    std::vector<Probe> probes;
    VjpRequest vjp;
    std::optional<Objective> objective;
  };

  PackEvaluator(Task task, AdmitRun admit, Pacer pacer);

  const Task& task() const { return task_; }
  // The variants change the same inputs. One fails alone if its values are at fault; any other error ends
  // all.
  absl::StatusOr<Evaluations> Run(std::span<const SceneValues> variants);

 private:
  absl::Status Append(std::span<const SceneValues> variants, Evaluations& results);
  absl::StatusOr<Evaluation> RunAlone(const SceneValues& variant) const;
  absl::StatusOr<Evaluations> RunTogether(std::span<const SceneValues> variants);
  absl::StatusOr<Evaluation> ReadMember(const Simulation& batch, const TensorMap& results, int64_t member);
  VjpRequest CotangentsOf(const Evaluations& members) const;

  Task task_;
  std::vector<Probe> all_probes_;  // With the objective's.
  const AdmitRun admit_;
  const Pacer pacer_;
};

// Tensors of one shape, along a new first axis. A null stands for zeros, and at least one is not null.
Tensor Stack(std::span<const Tensor* const> parts);
// Likewise for maps of the same keys. Empty if all are null.
TensorMap Stack(std::span<const TensorMap* const> parts);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_PACK_H_
