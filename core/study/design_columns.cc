#include "core/study/design_columns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/errors.h"
#include "core/simulators/outline.h"

namespace pullback {
namespace {

struct Column {
  std::string input;
  Shape indices;
};

absl::Status Refuse(const char* reason, const std::string& column, const std::string& rule) {
  return Violates(reason, "a column", column, rule);
}

absl::StatusOr<Column> Parse(const std::string& text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '[');
  Column column{std::string(parts[0])};
  for (absl::string_view part : std::span(parts).subspan(1)) {
    int64_t& index = column.indices.emplace_back();
    if (!absl::ConsumeSuffix(&part, "]") || !absl::SimpleAtoi(part, &index) || index < 0)
      return Refuse(reason::kInvalidValue, text, "must name an input or one of its numbers, as x[0][1] does");
  }
  return column;
}

// The input with as many axes as a column has indices.
absl::StatusOr<Tensor> Broadcast(const std::string& text, const BoundInput& input, size_t axes,
                                 const AdmitNumbers& admit) {
  const Shape& full = input.full_shape;
  if (axes < input.shape.size() || axes > full.size()) {
    const size_t least = input.shape.size();
    return Refuse(reason::kWrongShape, text,
                  absl::StrCat("that input has shape ", ShapeText(full), ", so takes ",
                               least < full.size() ? absl::StrCat(least, " to ") : "", full.size(),
                               least == 1 && full.size() == 1 ? " index" : " indices"));
  }
  BoundInput broadcast = input;
  broadcast.shape.assign(full.end() - static_cast<std::ptrdiff_t>(axes), full.end());
  RETURN_IF_ERROR(CheckSize(input.field, broadcast.shape));
  if (admit) RETURN_IF_ERROR(admit(ElementCount(broadcast.shape)));
  return broadcast.AsGiven().As(DType::kFloat64);
}

}  // namespace

std::string InputOfColumn(const std::string& column) { return column.substr(0, column.find('[')); }

absl::StatusOr<DesignColumns> DesignColumns::Make(const std::vector<std::string>& names, Scene& scene,
                                                  const AdmitNumbers& admit) {
  if (names.empty()) return MissingField("columns");
  std::vector<Column> columns;
  UnknownInputs unknown;
  for (const std::string& text : names) {
    ASSIGN_OR_RETURN(Column column, Parse(text));
    if (scene.batch.contains(column.input))
      return Refuse(reason::kInvalidValue, text,
                    "that input is in `batch`, and a design sets only shared inputs");
    if (column.indices.empty()) {
      const auto given = scene.inputs.find(column.input);
      unknown.inputs[column.input] = given == scene.inputs.end() ? Shape{} : given->second.shape();
    }
    columns.push_back(std::move(column));
  }
  ASSIGN_OR_RETURN(const Problem outline, BindOutline(scene, unknown, admit));
  DesignColumns result;
  for (size_t i = 0; i < names.size(); ++i) {
    ASSIGN_OR_RETURN(const BoundInput* input, outline.FindInput("a column", columns[i].input));
    RETURN_IF_ERROR(result.Add(names[i], *input, columns[i].indices, admit));
  }
  for (const auto& [name, input] : result.inputs_) scene.inputs[name] = input.start;
  return result;
}

absl::Status DesignColumns::Add(const std::string& text, const BoundInput& bound, const Shape& indices,
                                const AdmitNumbers& admit) {
  if (!bound.spec->counts.empty())
    return Refuse(reason::kInvalidValue, text,
                  "that input gives the size of an axis, which all designs share");
  if (bound.batched)
    return Refuse(reason::kInvalidValue, text, "that input follows one in `batch`; give it under `inputs`");
  const auto [entry, is_first] = inputs_.try_emplace(InputOfColumn(text));
  Input& input = entry->second;
  const int64_t column = size_++;
  if (!is_first && (indices.empty() || input.whole >= 0))
    return Refuse(reason::kInvalidValue, text, "another column sets that input too");
  if (indices.empty() && bound.spec->own.empty()) {
    input = {bound.values, column};
    return absl::OkStatus();
  }
  if (is_first) {
    ASSIGN_OR_RETURN(input.start, Broadcast(text, bound, indices.size(), admit));
  }
  const Shape& shape = input.start.shape();
  if (indices.size() != shape.size())
    return Refuse(reason::kWrongShape, text, "another column gives that input another number of indices");
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (indices[axis] >= shape[axis])
      return Refuse(reason::kInvalidValue, text, "that is outside the input's shape, " + ShapeText(shape));
    offset = offset * shape[axis] + indices[axis];
  }
  if (input.columns.emplace(offset, column).second) return absl::OkStatus();
  return Refuse(reason::kInvalidValue, text, "another column sets that number too");
}

TensorMap DesignColumns::Starts() const {
  TensorMap starts;
  for (const auto& [name, input] : inputs_) starts.emplace(name, input.start);
  return starts;
}

SceneValues DesignColumns::InputsOf(std::span<const double> row) const {
  SceneValues design;
  for (const auto& [name, input] : inputs_) {
    std::vector<double> values = input.start.values();
    if (input.whole >= 0) std::ranges::fill(values, row[input.whole]);
    for (const auto& [offset, column] : input.columns) values[offset] = row[column];
    design.inputs.emplace(name, Tensor(input.start.shape(), std::move(values)));
  }
  return design;
}

}  // namespace pullback
