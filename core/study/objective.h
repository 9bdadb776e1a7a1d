#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/selection.h"

namespace pullback {

// Σ weight · value, or Σ weight · (value − target)², over the chosen elements and frames of an output or
// input.
struct Term {
  bool squared = false;
  std::string output;
  std::string input;
  std::vector<int64_t> elements;
  bool mean = false;
  FrameRequest frames;
  Tensor weight{1};  // These two repeat along the leading axes that they leave out.
  Tensor target{0};
};

// A loss that is a sum of terms, checked against one problem's shapes.
class Objective {
 public:
  struct Value {
    double loss = 0;
    double magnitude = 0;       // The sum of the terms' absolute parts, which sets the loss's rounding error.
    TensorMap cotangents;       // By probe.
    TensorMap input_gradients;  // Of the terms on inputs, in the shapes that those were given in.
  };

  static absl::StatusOr<Objective> Make(const Problem& problem, const std::vector<Term>& terms);
  // The loss Σ cotangent · result. The cotangents must have passed CheckVjpRequest.
  static Objective Linear(const std::vector<Probe>& probes, const TensorMap& cotangents);

  // What a rollout must report for Evaluate.
  const std::vector<Probe>& probes() const { return probes_; }
  absl::StatusOr<Value> Evaluate(const Problem& problem, const TensorMap& results) const;

 private:
  struct BoundTerm {
    Term term;
    std::string key;  // The probe's, for a term on an output.
    Pick pick;        // For a term on an input.
  };

  std::vector<BoundTerm> terms_;
  std::vector<Probe> probes_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_H_
