#include "core/study/variables.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The root mean square of a variable's start. A start of 0 says nothing, so its bounds or else 1 stand in.
double SizeOf(const Minimization& box, int64_t first) {
  double squares = 0;
  double room = 0;
  for (size_t i = first; i < box.start.size(); ++i) {
    const double start = std::clamp(box.start[i], box.lower[i], box.upper[i]);
    squares += start * start;
    room = std::max(room, (box.upper[i] - box.lower[i]) / 2);
  }
  const double size = std::sqrt(squares / static_cast<double>(std::ssize(box.start) - first));
  if (std::isnormal(size)) return std::isnormal(room) ? std::min(size, room) : size;
  return std::isnormal(room) ? room : 1;
}

}  // namespace

absl::Status Variables::Add(const Problem& problem, const std::string& field, const Variable& variable,
                            Minimization& box) {
  const int64_t first = std::ssize(box.start);
  ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field, variable.input));
  ASSIGN_OR_RETURN(const Pick pick, Pick::Make(field, input->shape, variable.elements, false));
  const int64_t parts = input->batched ? problem.members : 1;
  const Shape shape = input->batched ? problem.WithMembers(pick.shape()) : pick.shape();
  if (std::ssize(box.start) + ElementCount(shape) > kMaxVariables) {
    return Violates(reason::kTooLarge, field, "of shape " + ShapeText(shape),
                    absl::StrCat("all variables together may hold at most ", kMaxVariables, " numbers"));
  }
  RETURN_IF_ERROR(CheckRepeats(field + ".lower", variable.lower, shape));
  RETURN_IF_ERROR(CheckRepeats(field + ".upper", variable.upper, shape));

  Input& entry = inputs_.try_emplace(variable.input, input->AsGiven(), input->batched).first->second;
  entry.places.resize(entry.start.size(), -1);
  std::vector<double> all_offsets(entry.start.size());
  std::iota(all_offsets.begin(), all_offsets.end(), 0);
  const std::vector<double> offsets =
      pick.is_whole() ? std::move(all_offsets) : pick.Apply(all_offsets, parts);
  for (std::vector<double>* vector : {&box.start, &box.lower, &box.upper})
    vector->reserve(vector->size() + offsets.size());
  const Range& range = input->spec->range;
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const auto offset = static_cast<int64_t>(offsets[i]);
    const double start = entry.start[offset];
    if (std::exchange(entry.places[offset], std::ssize(box.start)) >= 0) {
      return Violates(reason::kInvalidValue, field,
                      variable.input + IndexText(entry.start.shape(), offset) + " again",
                      "an element may be a variable only once");
    }
    // An end that is not allowed itself is approached to a millionth of the starting distance.
    const double least = range.min + (range.exclusive_min ? 1e-6 * (start - range.min) : 0);
    const double lower = variable.lower[i % variable.lower.size()];
    const double upper = variable.upper[i % variable.upper.size()];
    if (!(lower <= upper && lower <= range.max && lower < kInfinity)) {
      return InvalidValue(field + ".lower", lower,
                          "must be under infinity and no more than `upper`, which is " + NumberText(upper));
    }
    if (!(upper >= least && upper > -kInfinity))
      return InvalidValue(field + ".upper", upper, variable.input + " " + range.Rule());
    box.start.push_back(start);
    box.lower.push_back(std::max(lower, least));
    box.upper.push_back(std::min(upper, range.max));
  }
  box.sizes.resize(box.start.size(), variable.logarithmic ? 1 : SizeOf(box, first));
  box.logarithmic.resize(box.start.size(), variable.logarithmic);
  return variable.logarithmic ? TakeLogarithms(field, first, box) : absl::OkStatus();
}

absl::Status Variables::TakeLogarithms(const std::string& field, int64_t first, Minimization& box) {
  logarithms_.resize(first);
  for (size_t i = first; i < box.start.size(); ++i) {
    const double start = std::clamp(box.start[i], box.lower[i], box.upper[i]);
    if (!(start > 0)) {
      return Violates(reason::kInvalidValue, field + ".scale", "log",
                      "the variable must then start above 0, and has the value " + NumberText(start));
    }
    const Logarithm& added =
        logarithms_.emplace_back(Logarithm{start, std::max(box.lower[i], 0.0), box.upper[i]});
    box.start[i] = 0;
    box.lower[i] = std::log(added.lower / start);
    box.upper[i] = std::log(added.upper / start);
  }
  return absl::OkStatus();
}

double Variables::ValueAt(const std::vector<double>& x, int64_t place) const {
  if (!IsLogarithmic(place)) return x[place];
  const auto [start, lower, upper] = logarithms_[place];
  return std::clamp(start * std::exp(x[place]), lower, upper);
}

SceneValues Variables::InputsAt(const std::vector<double>& x) const {
  SceneValues changes;
  for (const auto& [name, input] : inputs_) {
    std::vector<double> values = input.start.values();
    for (size_t i = 0; i < values.size(); ++i) {
      if (input.places[i] >= 0) values[i] = ValueAt(x, input.places[i]);
    }
    (input.batched ? changes.batch : changes.inputs)[name] = Tensor(input.start.shape(), std::move(values));
  }
  return changes;
}

std::vector<double> Variables::Gradient(const TensorMap& gradients, const std::vector<double>& x) const {
  std::vector<double> result(x.size());
  for (const auto& [name, input] : inputs_) {
    const Tensor& gradient = gradients.at(name);
    for (int64_t i = 0; i < gradient.size(); ++i) {
      const int64_t place = input.places[i];
      if (place >= 0) result[place] = gradient[i] * (IsLogarithmic(place) ? ValueAt(x, place) : 1);
    }
  }
  return result;
}

}  // namespace pullback
