#ifndef PULLBACK_CORE_STUDY_PACK_H_
#define PULLBACK_CORE_STUDY_PACK_H_

// Evaluates variants of one scene as the members of a batch, with the results that each has in any other.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/study/evaluate.h"
#include "core/study/stacking.h"

namespace pullback {

// What grants runs their memory. There is one run at a time, and RESOURCE_EXHAUSTED halves a pack.
struct RunHost {
  // A run starts with this, and the one before it is over.
  std::function<absl::StatusOr<Simulation>(const Scene&)> bind;
  std::function<absl::StatusOr<Runtime>(const Simulation&, const std::vector<Probe>&, const VjpRequest&)>
      admit;
  YieldCallback yield;
};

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

  PackEvaluator(Task task, RunHost host);

  const Task& task() const { return task_; }
  // The variants change the same inputs. One fails alone if its values are at fault; any other error ends
  // all.
  absl::StatusOr<Evaluations> Run(std::span<const SceneValues> variants);

  // Fails if there is no room to run even this one.
  absl::Status CheckRoom(const SceneValues& variant) const;

 private:
  absl::Status Append(std::span<const SceneValues> variants, Evaluations& results);
  absl::StatusOr<Evaluation> RunAlone(const SceneValues& variant) const;
  absl::StatusOr<Evaluations> RunTogether(std::span<const SceneValues> variants);
  absl::StatusOr<Evaluation> ReadMember(const Simulation& batch, const TensorMap& results, int64_t member,
                                        const Device& device);
  VjpRequest CotangentsOf(const Evaluations& members) const;

  Task task_;
  std::vector<Probe> all_probes_;  // With the objective's.
  const RunHost host_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_PACK_H_
