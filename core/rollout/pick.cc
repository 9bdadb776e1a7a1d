#include "core/rollout/pick.h"

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {

absl::Status CheckIndices(const std::string& field, const std::vector<int64_t>& indices, int64_t last) {
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] >= 0 && indices[i] <= last) continue;
    return Violates(reason::kInvalidValue, absl::StrCat(field, "[", i, "]"), absl::StrCat(indices[i]),
                    absl::StrCat("must be from 0 to ", last));
  }
  return absl::OkStatus();
}

absl::StatusOr<Pick> Pick::Make(const std::string& field, const Shape& source, std::vector<int64_t> elements,
                                bool mean) {
  Pick pick;
  pick.source_size_ = ElementCount(source);
  if (source.empty() || source[0] == 0) {
    if (mean || !elements.empty()) {
      return Violates(reason::kWrongShape, field, "of shape " + ShapeText(source),
                      "must have elements for `elements` or `mean` to choose from");
    }
    pick.shape_ = source;
    pick.each_ = ElementCount(source);
    return pick;
  }
  RETURN_IF_ERROR(CheckIndices(field + ".elements", elements, source[0] - 1));
  const std::span own = std::span(source).subspan(1);
  pick.count_ = elements.empty() ? source[0] : std::ssize(elements);
  pick.elements_ = std::move(elements);
  pick.mean_ = mean;
  pick.each_ = ElementCount(own);
  pick.shape_ = Concat(mean ? Shape{} : Shape{pick.count_}, own);
  return pick;
}

template <class Action>
void Pick::ForEachPair(int64_t parts, const Action& action) const {
  const int64_t picked_size = ElementCount(shape_);
  for (int64_t part = 0; part < parts; ++part) {
    ForEachElement([&, share = weight()](int64_t element, int64_t first) {
      for (int64_t c = 0; c < each_; ++c)
        action(part * source_size_ + element * each_ + c, part * picked_size + first + c, share);
    });
  }
}

std::vector<double> Pick::Apply(std::span<const double> source, int64_t parts) const {
  std::vector<double> picked(parts * ElementCount(shape_));
  ForEachPair(parts, [&](int64_t from, int64_t to, double weight) { picked[to] += weight * source[from]; });
  return picked;
}

std::vector<double> Pick::ApplyTranspose(std::span<const double> picked, int64_t parts) const {
  std::vector<double> source(parts * source_size_);
  ForEachPair(parts, [&](int64_t to, int64_t from, double weight) { source[to] += weight * picked[from]; });
  return source;
}

}  // namespace pullback
