#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/scene/bodies.h"
#include "core/simulators/registry.h"
#include "proto/attachment.h"
#include "server/common/wire_values.h"
#include "server/handlers/wire.h"

namespace pullback::wire {
namespace {

constexpr int kMaxAxes = 16;
constexpr int64_t kBytesPerBody = 2048;  // Of its description and its maps of tensors.
constexpr int64_t kQuickToDraw = 1 << 18;

template <class Field>
auto ToVector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

// What is derived from an input is sent back as float64, whatever it came as.
template <class Number>
Tensor Narrow(Shape shape, const std::string& data) {
  const std::span held(reinterpret_cast<const Number*>(data.data()), data.size() / sizeof(Number));
  return Tensor::Of(std::move(shape), std::vector<Number>(held.begin(), held.end())).As(DType::kFloat64);
}

int DrawsIn(const v1::Tensor& tensor) {
  return (tensor.has_normal() ? 1 : 0) + (tensor.has_uniform() ? 1 : 0) + (tensor.has_path() ? 1 : 0);
}

absl::Status CheckAxes(const std::string& field, const Shape& shape) {
  const auto malformed = [&](const std::string& rule) {
    return Violates(reason::kMalformedRequest, field, "a tensor", rule);
  };
  if (shape.size() > kMaxAxes) return malformed(absl::StrCat("may have at most ", kMaxAxes, " axes"));
  if (std::ranges::all_of(shape, [](int64_t size) { return size >= 0 && size <= INT32_MAX; }))
    return absl::OkStatus();
  return malformed("its shape " + ShapeText(shape) + " has a negative or absurd size");
}

bool IsShapeLoss(const v1::Term& term) {
  return term.kind() == v1::TERM_KIND_CHAMFER || term.kind() == v1::TERM_KIND_GRID_MASS;
}

absl::Status CheckShapeKeys(const std::string& field, const v1::Term& term) {
  const auto refuse = [&](const std::string& key, const std::string& kinds) {
    return Violates(reason::kInvalidValue, field + key, "given", "it goes with the kind " + kinds);
  };
  if (!IsShapeLoss(term) && !term.targets().empty()) return refuse(".targets", "chamfer or grid_mass");
  if (IsShapeLoss(term) && !term.target_input().empty()) return refuse(".target_input", "squared_distance");
  if (term.kind() != v1::TERM_KIND_CHAMFER && term.direction() != v1::CHAMFER_DIRECTION_UNSPECIFIED)
    return refuse(".direction", "chamfer");
  if (!v1::ChamferDirection_IsValid(term.direction()))
    return InvalidValue(field + ".direction", term.direction(), "must be both, to_target or from_target");
  if (term.has_cell_size() == (term.kind() == v1::TERM_KIND_GRID_MASS)) return absl::OkStatus();
  return term.has_cell_size() ? refuse(".cell_size", "grid_mass") : MissingField(field + ".cell_size");
}

absl::Status CheckTarget(const std::string& field, const v1::Term& term) {
  const bool follows_input = !term.target_input().empty();
  const auto refuse = [&](const std::string& key, const std::string& rule) {
    return Violates(reason::kInvalidValue, field + key, "given", rule);
  };
  if (term.target_column() != 0 && !follows_input)
    return refuse(".target_column", "it goes with `target_input`");
  if (term.has_target() && follows_input) return refuse(".target", "`target_input` stands in its place");
  if (term.kind() == v1::TERM_KIND_SQUARED_DISTANCE || IsShapeLoss(term) ||
      !(term.has_target() || follows_input))
    return absl::OkStatus();
  return refuse(follows_input ? ".target_input" : ".target",
                term.expression().empty() ? "a linear term has none" : "an expression has none");
}

// A term with an expression may leave out its kind.
absl::Status CheckKind(const std::string& field, const v1::Term& term) {
  const bool has_expression = !term.expression().empty();
  switch (term.kind()) {
    case v1::TERM_KIND_LINEAR:
    case v1::TERM_KIND_SQUARED_DISTANCE:
    case v1::TERM_KIND_CHAMFER:
    case v1::TERM_KIND_GRID_MASS:
      if (!has_expression) return absl::OkStatus();
      return Violates(reason::kInvalidValue, field + ".expression", "given",
                      "the term's kind is not expression");
    case v1::TERM_KIND_EXPRESSION:
      return has_expression ? absl::OkStatus() : MissingField(field + ".expression");
    default:
      if (has_expression && term.kind() == v1::TERM_KIND_UNSPECIFIED) return absl::OkStatus();
      return MissingField(field + ".kind", ": linear, squared_distance, expression, chamfer or grid_mass");
  }
}

}  // namespace

absl::Status RequestReader::Count(const std::string& field, const Shape& shape) {
  RETURN_IF_ERROR(CheckSize(field, shape));
  values_ += ElementCount(shape);
  if (values_ <= kMaxValues) return Prefixed(admit_(ElementCount(shape)), field + ": ");
  return Violates(reason::kTooLarge, field, "of shape " + ShapeText(shape),
                  absl::StrCat("a request may hold at most ", kMaxValues, " numbers in all"));
}

// If `given`, replaces a draw's `parameter` with `tensor`.
absl::Status RequestReader::ReadParameter(const std::string& field, bool given, const v1::Tensor& tensor,
                                          bool has_number, Tensor& parameter) {
  if (!given) return absl::OkStatus();
  if (has_number)
    return Violates(reason::kInvalidValue, field, "a number and a tensor", "must be given once");
  if (DrawsIn(tensor) > 0) return Violates(reason::kInvalidValue, field, "a draw", "must be plain numbers");
  ASSIGN_OR_RETURN(parameter, ReadTensor(field, tensor));
  return absl::OkStatus();
}

absl::StatusOr<Draw> RequestReader::ReadDraw(const std::string& field, const v1::Tensor& tensor) {
  const Shape shape = ToVector(tensor.shape());
  if (tensor.has_normal()) {
    const v1::Normal& given = tensor.normal();
    NormalDraw normal{Tensor(given.mean()), Tensor(given.has_std() ? given.std() : 1)};
    RETURN_IF_ERROR(ReadParameter(field + ".normal.mean", given.has_mean_tensor(), given.mean_tensor(),
                                  given.mean() != 0, normal.mean));
    RETURN_IF_ERROR(ReadParameter(field + ".normal.std", given.has_std_tensor(), given.std_tensor(),
                                  given.has_std(), normal.deviation));
    return Draw{shape, given.seed(), std::move(normal)};
  }
  if (tensor.has_uniform()) {
    const v1::Uniform& given = tensor.uniform();
    UniformDraw uniform{Tensor(given.low()), Tensor(given.has_high() ? given.high() : 1)};
    RETURN_IF_ERROR(ReadParameter(field + ".uniform.low", given.has_low_tensor(), given.low_tensor(),
                                  given.low() != 0, uniform.low));
    RETURN_IF_ERROR(ReadParameter(field + ".uniform.high", given.has_high_tensor(), given.high_tensor(),
                                  given.has_high(), uniform.high));
    return Draw{shape, given.seed(), std::move(uniform)};
  }
  const v1::Path& given = tensor.path();
  PathDraw path;
  RETURN_IF_ERROR(ReadParameter(field + ".path.low", given.has_low(), given.low(), false, path.box.low));
  RETURN_IF_ERROR(ReadParameter(field + ".path.high", given.has_high(), given.high(), false, path.box.high));
  if (given.has_start())
    RETURN_IF_ERROR(ReadParameter(field + ".path.start", true, given.start(), false, path.start.emplace()));
  if (given.has_waypoints()) path.waypoints = given.waypoints();
  if (given.has_velocity_dt()) path.velocity_dt = given.velocity_dt();
  return Draw{shape, given.seed(), std::move(path)};
}

// Leaves in `draw` the recipe of a tensor that was drawn.
absl::StatusOr<Tensor> RequestReader::ReadTensor(const std::string& field, const v1::Tensor& tensor,
                                                 std::optional<Draw>* draw) {
  const auto malformed = [&](const std::string& rule) {
    return Violates(reason::kMalformedRequest, field, "a tensor", rule);
  };
  Shape shape = ToVector(tensor.shape());
  RETURN_IF_ERROR(CheckAxes(field, shape));
  if (tensor.has_attachment_offset() && ElementCount(shape) > 0) {
    return malformed("its attachment_offset points into no attachment");
  }
  const bool plain_vector = shape.empty() && tensor.values_size() > 1;
  RETURN_IF_ERROR(Count(field, plain_vector ? Shape{tensor.values_size()} : shape));
  const int sources = DrawsIn(tensor) + (tensor.data().empty() && tensor.values().empty() ? 0 : 1);
  if (sources > 1) return malformed("must have just one of data, values, normal, uniform and path");
  if (DrawsIn(tensor) > 0) {
    ASSIGN_OR_RETURN(const Draw recipe, ReadDraw(field, tensor));
    RETURN_IF_ERROR(recipe.Check(field));
    if (draw != nullptr) *draw = recipe;
    return values_ > kQuickToDraw && may_stand_in_ && may_stand_in_() ? recipe.StandIn() : recipe.Make();
  }
  absl::StatusOr<Shape> checked = ReadShape(tensor);
  if (!checked.ok()) return malformed(std::string(checked.status().message()));
  if (!tensor.data().empty() && tensor.dtype() == v1::D_TYPE_FLOAT32)
    return Narrow<float>(*std::move(checked), tensor.data());
  if (!tensor.data().empty() && tensor.dtype() == v1::D_TYPE_INT32)
    return Narrow<int32_t>(*std::move(checked), tensor.data());
  return Tensor(*std::move(checked), ReadElements(tensor, shape).value());
}

absl::StatusOr<TensorMap> RequestReader::ReadTensors(const std::string& field, const Tensors& tensors) {
  TensorMap result;
  for (const auto& [name, tensor] : tensors) {
    ASSIGN_OR_RETURN(result[name], ReadTensor(absl::StrCat(field, ".", name), tensor));
  }
  return result;
}

absl::StatusOr<TensorMap> RequestReader::ReadInputs(const std::string& field, const Tensors& tensors) {
  TensorMap result;
  for (const auto& [name, tensor] : tensors) {
    std::optional<Draw> draw;
    ASSIGN_OR_RETURN(result[name], ReadTensor(absl::StrCat(field, ".", name), tensor, &draw));
    if (draw) draws_[name] = *std::move(draw);
  }
  return result;
}

absl::StatusOr<TensorMap> RequestReader::ReadOwnInputs(const std::string& field, const Tensors& tensors) {
  // Where a box or a body has values of its own, the input is no longer one draw.
  for (const auto& entry : tensors) draws_.erase(entry.first);
  return ReadTensors(field + ".inputs", tensors);
}

absl::StatusOr<Body> RequestReader::ReadBody(const std::string& field, const v1::Body& given,
                                             const geometry::Work& work) {
  const std::array shapes = {given.has_mesh(), given.has_points(),   given.has_sphere(),
                             given.has_box(),  given.has_cylinder(), given.has_capsule()};
  if (const auto count = std::ranges::count(shapes, true); count != 1) {
    return Violates(reason::kInvalidValue, field, absl::StrCat(count, " shapes"),
                    "must have just one of mesh, points, sphere, box, cylinder and capsule");
  }
  RETURN_IF_ERROR(work.Reserve(1, kBytesPerBody));
  Body body;
  auto& shape = body.geometry.shape;
  if (given.has_mesh()) {
    body.key = "mesh";
    const std::string vertices_field = field + ".mesh.vertices";
    const std::string faces_field = field + ".mesh.faces";
    if (!given.mesh().has_vertices()) return MissingField(vertices_field);
    if (!given.mesh().has_faces()) return MissingField(faces_field);
    ASSIGN_OR_RETURN(const Tensor vertices, ReadTensor(vertices_field, given.mesh().vertices()));
    ASSIGN_OR_RETURN(const Tensor faces, ReadTensor(faces_field, given.mesh().faces()));
    ASSIGN_OR_RETURN(shape, ToMesh(vertices_field, vertices, faces_field, faces, work));
  } else if (given.has_points()) {
    body.key = "points";
    ASSIGN_OR_RETURN(const Tensor points, ReadTensor(field + ".points", given.points()));
    ASSIGN_OR_RETURN(shape, ToMesh(field + ".points", points, "", std::nullopt, work));
  } else if (given.has_sphere()) {
    body.key = "sphere";
    shape = geometry::Sphere{given.sphere().radius()};
  } else if (given.has_box()) {
    body.key = "box";
    shape = geometry::Cuboid{ToVector(given.box().size())};
  } else {
    body.key = given.has_capsule() ? "capsule" : "cylinder";
    const v1::Cylinder& cylinder = given.has_capsule() ? given.capsule() : given.cylinder();
    shape = geometry::Cylinder{cylinder.radius(), cylinder.height(), given.has_capsule()};
  }
  body.geometry.pose = {given.centered(), ToVector(given.scale()), std::nullopt, ToVector(given.position())};
  if (given.has_rotation())
    body.geometry.pose.rotation = {ToVector(given.rotation().axis()), given.rotation().radians()};
  if (given.has_spacing()) body.geometry.spacing = given.spacing();
  if (given.has_volume()) body.volume = given.volume();
  if (given.has_mass()) body.mass = given.mass();
  if (body.volume) draws_.erase("volume");
  if (body.mass) draws_.erase("mass");
  ASSIGN_OR_RETURN(body.inputs, ReadOwnInputs(field, given.inputs()));
  return body;
}

absl::StatusOr<Scene> RequestReader::ReadScene(const v1::Scene& scene) {
  ASSIGN_OR_RETURN(const Simulator* simulator, FindSimulator(scene.simulator()));
  Scene result{{ReadStruct(scene.settings())}, scene.simulator(), ReadStruct(scene.model())};
  ASSIGN_OR_RETURN(result.inputs, ReadInputs("inputs", scene.inputs()));
  ASSIGN_OR_RETURN(result.batch, ReadInputs("batch", scene.batch()));
  std::vector<Box> boxes;
  for (const v1::Box& box : scene.boxes()) {
    ASSIGN_OR_RETURN(TensorMap inputs,
                     ReadOwnInputs(absl::StrCat("boxes[", boxes.size(), "]"), box.inputs()));
    boxes.push_back({ToVector(box.corner()), ToVector(box.size()), box.spacing(), ToVector(box.count()),
                     std::move(inputs)});
  }
  if (boxes.empty() && scene.bodies().empty()) return result;
  const auto reserve = [&](double bytes) {
    return Prefixed(admit_(std::llround(bytes / sizeof(double))),
                    scene.bodies().empty() ? "boxes: " : "bodies: ");
  };
  geometry::Work work(reserve, yield_);
  std::vector<Body> bodies;
  for (const v1::Body& given : scene.bodies()) {
    ASSIGN_OR_RETURN(Body body, ReadBody(absl::StrCat("bodies[", bodies.size(), "]"), given, work));
    bodies.push_back(std::move(body));
  }
  ASSIGN_OR_RETURN(const std::shared_ptr<const Schema> schema, simulator->SchemaOf(result));
  RETURN_IF_ERROR(FillBodies(*schema, boxes, std::move(bodies), result, std::move(work)));
  return result;
}

absl::StatusOr<SceneValues> RequestReader::ReadChanges(const v1::SceneChanges& changes) {
  SceneValues result{ReadStruct(changes.settings())};
  ASSIGN_OR_RETURN(result.inputs, ReadInputs("inputs", changes.inputs()));
  ASSIGN_OR_RETURN(result.batch, ReadInputs("batch", changes.batch()));
  return result;
}

absl::StatusOr<ShapeOptions> RequestReader::ReadShapeOptions(const std::string& field, const v1::Term& term) {
  ShapeOptions options;
  if (term.has_cell_size()) options.cell_size = term.cell_size();
  if (term.direction() == v1::CHAMFER_DIRECTION_TO_TARGET) options.direction = clouds::Direction::kToTarget;
  if (term.direction() == v1::CHAMFER_DIRECTION_FROM_TARGET)
    options.direction = clouds::Direction::kFromTarget;
  if (term.has_target()) {
    ASSIGN_OR_RETURN(options.target, ReadTensor(field + ".target", term.target()));
  }
  for (int i = 0; i < term.targets_size(); ++i) {
    ASSIGN_OR_RETURN(options.targets.emplace_back(),
                     ReadTensor(absl::StrCat(field, ".targets[", i, "]"), term.targets(i)));
  }
  return options;
}

absl::StatusOr<std::vector<Term>> RequestReader::ReadObjective(const Repeated<v1::Term>& terms,
                                                               bool batch_mean) {
  std::vector<Term> objective;
  for (const v1::Term& term : terms) {
    const std::string field = absl::StrCat("objective[", objective.size(), "]");
    RETURN_IF_ERROR(CheckKind(field, term));
    RETURN_IF_ERROR(CheckShapeKeys(field, term));
    RETURN_IF_ERROR(CheckTarget(field, term));
    const bool squared = term.kind() == v1::TERM_KIND_SQUARED_DISTANCE;
    Term& result = objective.emplace_back(Term{squared,
                                               term.output(),
                                               term.input(),
                                               ToVector(term.elements()),
                                               term.mean(),
                                               {ToVector(term.frames()), term.every()}});
    result.expression = term.expression();
    result.target_input = term.target_input();
    result.target_column = term.target_column();
    result.batch_mean = batch_mean;
    if (term.has_weight()) {
      ASSIGN_OR_RETURN(result.weight, ReadTensor(field + ".weight", term.weight()));
    }
    if (IsShapeLoss(term)) {
      ASSIGN_OR_RETURN(result.shape, ReadShapeOptions(field, term));
    } else if (term.has_target()) {
      ASSIGN_OR_RETURN(result.target, ReadTensor(field + ".target", term.target()));
    }
  }
  return objective;
}

absl::StatusOr<Optimization> RequestReader::ReadOptimization(const v1::OptimizeRequest& request) {
  ASSIGN_OR_RETURN(std::vector<Term> objective, ReadObjective(request.objective(), request.batch_mean()));
  ASSIGN_OR_RETURN(Optimization result, ReadOptimizer(request.optimizer()));
  result.objective = std::move(objective);
  result.truncate = request.truncate();
  return result;
}

absl::StatusOr<Optimization> RequestReader::ReadOptimizer(const v1::Optimizer& optimizer) {
  Optimization result{.resample = ToVector(optimizer.resample())};
  for (const v1::Variable& variable : optimizer.variables()) {
    const std::string field = absl::StrCat("optimizer.variables[", result.variables.size(), "]");
    Variable& added =
        result.variables.emplace_back(Variable{variable.input(), ToVector(variable.elements())});
    if (!v1::Scale_IsValid(variable.scale()))
      return InvalidValue(field + ".scale", variable.scale(), "must be linear or log");
    added.logarithmic = variable.scale() == v1::SCALE_LOG;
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

absl::StatusOr<UnknownInputs> RequestReader::ReadUnknown(const v1::EstimateRequest& request) {
  UnknownInputs unknown;
  for (const bool batched : {false, true}) {
    for (const auto& [name, layout] : batched ? request.unknown_batch() : request.unknown_inputs()) {
      const std::string field = absl::StrCat(batched ? "unknown_batch." : "unknown_inputs.", name);
      const Shape& shape = (batched ? unknown.batch : unknown.inputs)[name] = ToVector(layout.shape());
      RETURN_IF_ERROR(CheckAxes(field, shape));
      RETURN_IF_ERROR(Count(field, shape));
    }
  }
  return unknown;
}

absl::StatusOr<JacobianMode> ReadMode(v1::JacobianMode mode) {
  if (mode == v1::JACOBIAN_MODE_UNSPECIFIED) return JacobianMode::kFewestPasses;
  if (mode == v1::JACOBIAN_MODE_FORWARD) return JacobianMode::kForward;
  if (mode == v1::JACOBIAN_MODE_REVERSE) return JacobianMode::kReverse;
  return InvalidValue("mode", mode, "must be forward or reverse, or be left out");
}

std::vector<OutputRequest> ReadOutputs(const Repeated<v1::Output>& outputs) {
  std::vector<OutputRequest> result;
  for (const v1::Output& output : outputs) {
    result.push_back({output.name(), ToVector(output.elements()), output.mean(), output.label()});
  }
  return result;
}

Selection ReadSelection(const v1::Selection& selection) {
  return {ReadOutputs(selection.outputs()), {ToVector(selection.frames()), selection.every()}};
}

}  // namespace pullback::wire
