#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/random.h"
#include "core/scene/boxes.h"
#include "core/simulators/registry.h"
#include "proto/attachment.h"
#include "server/wire.h"

namespace pullback::wire {
namespace {

constexpr int kMaxAxes = 16;

template <class Field>
auto ToVector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

ValueMap ReadStruct(const google::protobuf::Struct& fields);

// The protobuf parser limits the depth.
Value ReadValue(const google::protobuf::Value& value) {
  if (value.has_number_value()) return value.number_value();
  if (value.has_string_value()) return value.string_value();
  if (value.has_bool_value()) return value.bool_value();
  if (value.has_struct_value()) return ReadStruct(value.struct_value());
  if (!value.has_list_value()) return {};
  std::vector<Value> items;
  for (const google::protobuf::Value& item : value.list_value().values()) items.push_back(ReadValue(item));
  return items;
}

ValueMap ReadStruct(const google::protobuf::Struct& fields) {
  ValueMap values;
  for (const auto& [name, value] : fields.fields()) values[name] = ReadValue(value);
  return values;
}

absl::StatusOr<Tensor> Draw(const std::string& field, const v1::Tensor& tensor) {
  if (tensor.has_normal()) {
    const v1::Normal& normal = tensor.normal();
    const double deviation = normal.has_std() ? normal.std() : 1;
    if (!(deviation >= 0)) return InvalidValue(field + ".normal.std", deviation, "must be at least 0");
    return Random(normal.seed()).Normal(ToVector(tensor.shape()), normal.mean(), deviation);
  }
  const v1::Uniform& uniform = tensor.uniform();
  const double high = uniform.has_high() ? uniform.high() : 1;
  if (!(high >= uniform.low())) return InvalidValue(field + ".uniform.high", high, "must be at least `low`");
  return Random(uniform.seed()).Uniform(ToVector(tensor.shape()), uniform.low(), high);
}

// A term with an expression may leave out its kind.
absl::Status CheckKind(const std::string& field, const v1::Term& term) {
  const bool has_expression = !term.expression().empty();
  switch (term.kind()) {
    case v1::TERM_KIND_LINEAR:
    case v1::TERM_KIND_SQUARED_DISTANCE:
      if (!has_expression) return absl::OkStatus();
      return Violates(reason::kInvalidValue, field + ".expression", "given",
                      "the term's kind is not expression");
    case v1::TERM_KIND_EXPRESSION:
      return has_expression ? absl::OkStatus() : MissingField(field + ".expression");
    default:
      if (has_expression && term.kind() == v1::TERM_KIND_UNSPECIFIED) return absl::OkStatus();
      return MissingField(field + ".kind", ": linear, squared_distance or expression");
  }
}

}  // namespace

absl::Status RequestReader::Count(const std::string& field, const Shape& shape) {
  RETURN_IF_ERROR(CheckSize(field, shape));
  values_ += ElementCount(shape);
  if (values_ <= kMaxValues) return absl::OkStatus();
  return Violates(reason::kTooLarge, field, "of shape " + ShapeText(shape),
                  absl::StrCat("a request may hold at most ", kMaxValues, " numbers in all"));
}

absl::StatusOr<Tensor> RequestReader::ReadTensor(const std::string& field, const v1::Tensor& tensor) {
  const auto malformed = [&](const std::string& rule) {
    return Violates(reason::kMalformedRequest, field, "a tensor", rule);
  };
  Shape shape = ToVector(tensor.shape());
  if (shape.size() > kMaxAxes) return malformed(absl::StrCat("may have at most ", kMaxAxes, " axes"));
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0 || size > INT32_MAX; })) {
    return malformed("its shape " + ShapeText(shape) + " has a negative or absurd size");
  }
  if (tensor.has_attachment_offset() && ElementCount(shape) > 0) {
    return malformed("its attachment_offset points into no attachment");
  }
  RETURN_IF_ERROR(Count(field, shape));
  const int sources = (tensor.has_normal() ? 1 : 0) + (tensor.has_uniform() ? 1 : 0) +
                      (tensor.data().empty() && tensor.values().empty() ? 0 : 1);
  if (sources > 1) return malformed("must have just one of data, values, normal and uniform");
  if (tensor.has_normal() || tensor.has_uniform()) return Draw(field, tensor);
  absl::StatusOr<std::vector<double>> values = ReadElements(tensor, shape);
  if (!values.ok()) return malformed(std::string(values.status().message()));
  return Tensor(std::move(shape), *std::move(values));
}

absl::StatusOr<TensorMap> RequestReader::ReadTensors(const std::string& field, const Tensors& tensors) {
  TensorMap result;
  for (const auto& [name, tensor] : tensors) {
    ASSIGN_OR_RETURN(result[name], ReadTensor(absl::StrCat(field, ".", name), tensor));
  }
  return result;
}

absl::StatusOr<Scene> RequestReader::ReadScene(const v1::Scene& scene) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(scene.simulator()));
  Scene result{{ReadStruct(scene.settings())}, scene.simulator(), ReadStruct(scene.model())};
  ASSIGN_OR_RETURN(result.inputs, ReadTensors("inputs", scene.inputs()));
  ASSIGN_OR_RETURN(result.batch, ReadTensors("batch", scene.batch()));
  std::vector<Box> boxes;
  for (const v1::Box& box : scene.boxes()) {
    ASSIGN_OR_RETURN(TensorMap inputs,
                     ReadTensors(absl::StrCat("boxes[", boxes.size(), "].inputs"), box.inputs()));
    boxes.push_back({ToVector(box.corner()), ToVector(box.size()), box.spacing(), ToVector(box.count()),
                     std::move(inputs)});
  }
  RETURN_IF_ERROR(FillBoxes(simulator->schema(), boxes, result));
  return result;
}

absl::StatusOr<SceneValues> RequestReader::ReadChanges(const v1::SceneChanges& changes) {
  SceneValues result{ReadStruct(changes.settings())};
  ASSIGN_OR_RETURN(result.inputs, ReadTensors("inputs", changes.inputs()));
  ASSIGN_OR_RETURN(result.batch, ReadTensors("batch", changes.batch()));
  return result;
}

absl::StatusOr<std::vector<Term>> RequestReader::ReadObjective(const Repeated<v1::Term>& terms) {
  std::vector<Term> objective;
  for (const v1::Term& term : terms) {
    const std::string field = absl::StrCat("objective[", objective.size(), "]");
    RETURN_IF_ERROR(CheckKind(field, term));
    const bool squared = term.kind() == v1::TERM_KIND_SQUARED_DISTANCE;
    Term& result = objective.emplace_back(Term{squared,
                                               term.output(),
                                               term.input(),
                                               ToVector(term.elements()),
                                               term.mean(),
                                               {ToVector(term.frames()), term.every()}});
    result.expression = term.expression();
    if (term.has_weight()) {
      ASSIGN_OR_RETURN(result.weight, ReadTensor(field + ".weight", term.weight()));
    }
    if (!term.has_target()) continue;
    if (!squared) {
      return Violates(reason::kInvalidValue, field + ".target", "given",
                      result.expression.empty() ? "a linear term has none" : "an expression has none");
    }
    ASSIGN_OR_RETURN(result.target, ReadTensor(field + ".target", term.target()));
  }
  return objective;
}

absl::StatusOr<Optimization> RequestReader::ReadOptimization(const v1::OptimizeRequest& request) {
  const v1::Optimizer& optimizer = request.optimizer();
  Optimization result;
  ASSIGN_OR_RETURN(result.objective, ReadObjective(request.objective()));
  for (const v1::Variable& variable : optimizer.variables()) {
    const std::string field = absl::StrCat("optimizer.variables[", result.variables.size(), "]");
    Variable& added =
        result.variables.emplace_back(Variable{variable.input(), ToVector(variable.elements())});
    if (variable.has_lower()) {
      ASSIGN_OR_RETURN(added.lower, ReadTensor(field + ".lower", variable.lower()));
    }
    if (variable.has_upper()) {
      ASSIGN_OR_RETURN(added.upper, ReadTensor(field + ".upper", variable.upper()));
    }
  }
  if (!v1::Method_IsValid(optimizer.method())) {
    return InvalidValue("optimizer.method", optimizer.method(), "must be adam, gradient_descent or lbfgs");
  }
  MinimizerOptions& options = result.options;
  if (optimizer.method() == v1::METHOD_GRADIENT_DESCENT) options.method = Method::kGradientDescent;
  if (optimizer.method() == v1::METHOD_LBFGS) options.method = Method::kLbfgs;
  if (optimizer.has_iterations()) options.iterations = optimizer.iterations();
  if (optimizer.has_learning_rate()) options.learning_rate = optimizer.learning_rate();
  if (optimizer.has_clip_norm()) options.clip_norm = optimizer.clip_norm();
  if (optimizer.has_beta1()) options.beta1 = optimizer.beta1();
  if (optimizer.has_beta2()) options.beta2 = optimizer.beta2();
  options.tolerance = optimizer.tolerance();
  return result;
}

absl::StatusOr<GradientCheck> RequestReader::ReadGradientCheck(const v1::CheckGradientRequest& request) {
  GradientCheck check{.selection = ReadSelection(request.selection()),
                      .wrt = ToVector(request.wrt()),
                      .seed = request.seed()};
  ASSIGN_OR_RETURN(check.objective, ReadObjective(request.objective()));
  ASSIGN_OR_RETURN(check.cotangents, ReadTensors("cotangents", request.cotangents()));
  if (request.has_tolerance()) check.tolerance = request.tolerance();
  return check;
}

Selection ReadSelection(const v1::Selection& selection) {
  Selection result{.frames = {ToVector(selection.frames()), selection.every()}};
  for (const v1::Output& output : selection.outputs()) {
    result.outputs.push_back({output.name(), ToVector(output.elements()), output.mean(), output.label()});
  }
  return result;
}

}  // namespace pullback::wire
