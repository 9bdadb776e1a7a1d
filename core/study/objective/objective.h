#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_OBJECTIVE_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_OBJECTIVE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/selection.h"
#include "core/rollout/simulator.h"
#include "core/study/objective/event_log.h"
#include "core/study/objective/moving_target.h"
#include "core/study/objective/shape_loss.h"

namespace pullback {

// Σ weight · value, or Σ weight · (value − target)², over the chosen elements and frames of an output or
// input. Or else Σ weight · expression, or Σ weight · a shape loss, over the frames.
struct Term {
  bool squared = false;
  std::string output;
  std::string input;
  std::vector<int64_t> elements;
  bool mean = false;
  FrameRequest frames;
  Tensor weight{1};  // These two repeat along the leading axes that they leave out.
  Tensor target{0};
  std::string expression;    // Only `frames`, `weight` and `batch_mean` go with it.
  std::string target_input;  // In place of `target`; see MovingTarget.
  int64_t target_column = 0;
  bool batch_mean = false;            // Takes the mean over members, where it would take their sum.
  std::optional<ShapeOptions> shape;  // Makes it a shape loss, which holds its own target.

  // `weight`, for a sum over this many members.
  Tensor WeightOver(int64_t members) const;
};

// The key of a probe that runs beside a request's own. No label that a request can hold is this.
inline std::string PrivateKey(const std::string& name) { return "\xff" + name; }

class ExpressionTerm;

// A loss that is a sum of terms, checked against one problem's shapes.
class Objective {
 public:
  struct Value {
    double loss = 0;
    double magnitude = 0;       // The sum of the terms' absolute parts, which sets the loss's rounding error.
    TensorMap cotangents;       // By probe.
    TensorMap input_gradients;  // Of the terms on inputs, in the shapes that those were given in.

    void AddInputGradient(const std::string& input, const Tensor& gradient);
  };

  static absl::StatusOr<Objective> Make(const Problem& problem, const std::vector<Term>& terms);
  // The loss Σ cotangent · result. The cotangents must have passed CheckVjpRequest.
  static Objective Linear(const std::vector<Probe>& probes, const TensorMap& cotangents);

  // What a rollout must report for Evaluate.
  const std::vector<Probe>& probes() const { return probes_; }
  // Whether a term reads this input itself.
  bool Reads(const std::string& input) const;
  // What its shape losses take, besides the probes' results.
  ShapeCost cost() const;
  // `device` and `yield` are for compiling its expressions, and for its shape losses.
  absl::StatusOr<Value> Evaluate(const Problem& problem, const TensorMap& results, const Device& device,
                                 const YieldCallback& yield) const;
  // An objective of `count` members from `first` on, whose cotangents are theirs in this one.
  Objective OfMembers(const Problem& problem, int64_t first, int64_t count) const;

 private:
  struct BoundTerm {
    Term term;
    std::string key;  // The probe's, for a term on an output.
    Pick pick;        // For a term on an input.
    std::optional<MovingTarget> moving_target;
    std::optional<EventLog> log;
    std::string field;
    std::optional<ShapeLoss> shape_loss;
  };

  absl::Status BindTensorTerm(const Problem& problem, const std::string& field, const Term& term);
  // Adds the term on `values` to `total`, and returns its gradient by them.
  static absl::StatusOr<Tensor> Add(const BoundTerm& bound, const Tensor& values, const Tensor& target,
                                    const Device& device, const YieldCallback& yield, Value& total);
  // That every entry of a log with a weight other than 0 is from an event.
  absl::Status CheckEvents(const Problem& problem, const BoundTerm& bound, const TensorMap& results) const;

  std::vector<BoundTerm> terms_;
  std::vector<std::shared_ptr<const ExpressionTerm>> expressions_;
  std::vector<Probe> probes_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_OBJECTIVE_H_
