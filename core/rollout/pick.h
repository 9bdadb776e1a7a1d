#ifndef PULLBACK_CORE_ROLLOUT_PICK_H_
#define PULLBACK_CORE_ROLLOUT_PICK_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/tensor.h"

namespace pullback {

// Some elements of a tensor's first axis, or their mean. It is linear, so it has a transpose.
class Pick {
 public:
  // All elements if `elements` is empty. Errors name `field`.
  static absl::StatusOr<Pick> Make(const std::string& field, const Shape& source,
                                   std::vector<int64_t> elements, bool mean);

  const Shape& shape() const { return shape_; }
  std::span<const int64_t> elements() const { return elements_; }  // None stands for all.
  int64_t count() const { return count_; }
  bool is_mean() const { return mean_; }
  // Whether it picks everything as it is.
  bool is_whole() const { return elements_.empty() && !mean_; }
  int64_t numbers_in_an_element() const { return each_; }
  double weight() const { return mean_ ? 1.0 / static_cast<double>(count_) : 1.0; }

  // Calls visit(an element's index in the source, the offset of its first number in the result).
  template <class Visit>
  void ForEachElement(Visit visit) const {
    for (int64_t i = 0; i < count_; ++i) visit(elements_.empty() ? i : elements_[i], mean_ ? 0 : i * each_);
  }

  // On `parts` tensors, one after another.
  std::vector<double> Apply(std::span<const double> source, int64_t parts) const;
  std::vector<double> ApplyTranspose(std::span<const double> picked, int64_t parts) const;

 private:
  template <class Action>
  void ForEachPair(int64_t parts, const Action& action) const;

  std::vector<int64_t> elements_;
  bool mean_ = false;
  int64_t count_ = 1;  // Of the picked elements.
  int64_t each_ = 1;
  int64_t source_size_ = 1;
  Shape shape_;
};

absl::Status CheckIndices(const std::string& field, const std::vector<int64_t>& indices, int64_t last);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_PICK_H_
