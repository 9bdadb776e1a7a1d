#ifndef PULLBACK_CORE_STUDY_MINIMIZE_H_
#define PULLBACK_CORE_STUDY_MINIMIZE_H_

// Gradient methods for a function of a vector inside a box. They know nothing of scenes.

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/tensor.h"

namespace pullback {

enum class Method { kAdam, kGradientDescent, kLbfgs };

struct MinimizerOptions {
  Method method = Method::kAdam;
  int64_t iterations = 100;
  std::optional<double> learning_rate;  // Without one, steps follow Minimization::sizes.
  std::optional<double> clip_norm;
  double tolerance = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
};

struct Sample {
  std::vector<double> x;
  double loss = 0;
  std::vector<double> gradient;
  std::any note;     // The caller's own. It comes back with the iterate, which need not be the latest sample.
  double noise = 0;  // The error of the loss.
};

enum class Stop { kNotYet, kIterations, kConverged, kNoDescent };

// All that a method needs to go on from an iterate. The tensors are vectors of one length.
struct MinimizerState {
  int64_t iteration = 0;
  Tensor x;
  // Adam's averages of the gradient and its square, L-BFGS's steps and gradient changes in turn, or the
  // rates that gradient descent has chosen, and zeros.
  std::vector<Tensor> memory;
};

struct Iterate {
  int64_t iteration;
  const Sample& sample;
  double gradient_norm;  // Less the parts that push against a bound.
  Stop stop;
  std::function<MinimizerState()> state;  // Makes a copy. Empty if the last search found nothing lower.
};

struct Minimization {
  std::vector<double> start;  // It is moved into the box first.
  std::vector<double> lower;
  std::vector<double> upper;
  // Called for the start and after each update. An error stops the work.
  std::function<absl::Status(const Iterate&)> report;
  bool noisy = false;  // Each sample is of another function, so a small gradient is no reason to stop.
  // Stands in place of `start`. Its iterate is sampled and reported again.
  const MinimizerState* resume = nullptr;
  // Called between an update's passes over the vector, which may have millions of numbers. An error stops it.
  std::function<absl::Status()> pace = [] { return absl::OkStatus(); };
  std::vector<double> sizes;      // What counts as a large change of each variable. 1 if it is empty.
  std::vector<bool> logarithmic;  // For the others, Adam takes the value itself once that is larger.
};

// It asks for one sample at a time, so that a caller can take those of many minimisers together.
class Minimizer {
 public:
  static absl::StatusOr<std::unique_ptr<Minimizer>> Start(Minimization problem,
                                                          const MinimizerOptions& options);
  virtual ~Minimizer() = default;

  // Where it wants the next sample. Null once it has stopped.
  virtual const std::vector<double>* wanted() const = 0;
  // FAILED_PRECONDITION and INVALID_ARGUMENT say that there is no value there, and a line search steps back
  // from such a point. After an error the minimiser is of no more use.
  virtual absl::Status Take(absl::StatusOr<Sample> sample) = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_MINIMIZE_H_
