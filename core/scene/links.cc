#include "core/scene/links.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

bool IsSharedTable(const Problem& problem, const char* name, int64_t columns) {
  const auto found = problem.inputs.find(name);
  return found != problem.inputs.end() && !found->second.batched && found->second.full_shape.size() == 2 &&
         found->second.full_shape[1] == columns;
}

// Only then may its length change after the scene was bound.
bool HasOptionalAxisToItself(const Schema& schema, const InputSpec& spec) {
  if (spec.leading.size() != 1 || schema.Axis(spec.leading[0]).default_size != 0) return false;
  const auto has_axis = [&](const std::vector<std::string>& axes) {
    return std::ranges::count(axes, spec.leading[0]) > 0;
  };
  return std::ranges::none_of(schema.inputs,
                              [&](const InputSpec& other) {
                                return &other != &spec && (has_axis(other.leading) || has_axis(other.own) ||
                                                           other.counts == spec.leading[0]);
                              }) &&
         std::ranges::none_of(schema.Outputs(), has_axis, &OutputSpec::axes);
}

}  // namespace

std::vector<int32_t> EndsOf(const Problem& problem, const std::string& input, int64_t member, int64_t nodes) {
  const FullValues given = problem.ValuesOf(input, member);
  std::vector<int32_t> ends(ElementCount(problem.inputs.at(input).full_shape));
  for (int64_t i = 0; i < std::ssize(ends); ++i)
    ends[i] = static_cast<int32_t>(std::clamp(given[i], 0.0, static_cast<double>(nodes - 1)));
  return ends;
}

absl::Status CheckEnds(Problem& problem, const std::string& input, int64_t count, const std::string& what) {
  const BoundInput& ends = problem.inputs.at(input);
  if (ends.full_shape[0] == 0) return absl::OkStatus();
  for (int64_t i = 0; i < ends.values.size(); ++i) {
    const double end = ends.values[i];
    std::string rule;
    if (end < 0 || end >= static_cast<double>(count))
      rule = absl::StrCat("must be a ", what, ", from 0 to ", count - 1);
    if (rule.empty() && (ends.shape.empty() || (i % 2 == 1 && end == ends.values[i - 1])))
      rule = "must not be the " + what + " at the other end";
    if (rule.empty()) continue;
    absl::Status error = InvalidValue(ends.field + IndexText(ends.values.shape(), i), end, rule);
    if (!ends.batched) return error;
    problem.member_statuses[i / ElementCount(ends.shape)].Update(error);
  }
  return absl::OkStatus();
}

void FillHingePairs(Problem& problem) {
  const InputSpec* const spec = problem.schema->FindInput("hinge_pairs");
  if (spec == nullptr || !spec->integer || spec->default_kind != Default::kAbsent ||
      spec->own != std::vector<std::string>{"2"} || !HasOptionalAxisToItself(*problem.schema, *spec) ||
      !IsSharedTable(problem, "edges", 2) || !IsSharedTable(problem, "hinges", 4))
    return;
  const int64_t hinge_count = problem.inputs.at("hinges").full_shape[0];
  const Shape shape = {problem.inputs.at("edges").full_shape[0] + 6 * hinge_count, 2};
  if (hinge_count == 0 || ElementCount(shape) > kMaxValues) return;
  const std::vector<int32_t> hinges = EndsOf(problem, "hinges", 0, INT32_MAX);
  std::vector<int32_t> pairs = EndsOf(problem, "edges", 0, INT32_MAX);
  pairs.reserve(ElementCount(shape));
  for (size_t first = 0; first < hinges.size(); first += 4) {
    for (size_t b = 1; b < 4; ++b) {
      for (size_t a = 0; a < b; ++a) pairs.insert(pairs.end(), {hinges[first + a], hinges[first + b]});
    }
  }
  problem.sizes[spec->leading[0]] = shape[0];
  problem.inputs["hinge_pairs"] = {
      spec, "inputs.hinge_pairs", Tensor::Of(shape, std::move(pairs)), false, shape, shape};
}

}  // namespace pullback
