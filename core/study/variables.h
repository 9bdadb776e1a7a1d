#ifndef PULLBACK_CORE_STUDY_VARIABLES_H_
#define PULLBACK_CORE_STUDY_VARIABLES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/study/optimize.h"

namespace pullback {

// Maps the minimiser's vector to elements of inputs. On a log scale, the vector holds log(value / start).
class Variables {
 public:
  // Appends the variable's start, bounds and sizes to `box`.
  absl::Status Add(const Problem& problem, const std::string& field, const Variable& variable,
                   Minimization& box);

  SceneValues InputsAt(const std::vector<double>& x) const;
  // By `x`, from the gradients by the inputs there.
  std::vector<double> Gradient(const TensorMap& gradients, const std::vector<double>& x) const;

 private:
  struct Input {
    Tensor start;
    bool batched;
    std::vector<int64_t> places;  // Each element's index in the vector, or -1 if it is fixed.
  };
  // An element on a log scale, with the bounds that the rounding of exp must not pass.
  struct Logarithm {
    double start = 0;  // 0 on a linear scale.
    double lower;
    double upper;
  };

  bool IsLogarithmic(int64_t place) const {
    return place < std::ssize(logarithms_) && logarithms_[place].start > 0;
  }
  double ValueAt(const std::vector<double>& x, int64_t place) const;
  absl::Status TakeLogarithms(const std::string& field, int64_t first, Minimization& box);

  std::map<std::string, Input> inputs_;
  std::vector<Logarithm> logarithms_;  // By place, up to the last on a log scale.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_VARIABLES_H_
