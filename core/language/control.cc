// A Control: actuation, and the policy network. Their arithmetic is in prelude.cc.

#include "core/scene/control.h"

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {
namespace {

// Each has a sum of its own in a layer.
constexpr int64_t kMaxSensorColumns = 64;

std::string LayerName(int layer) { return absl::StrCat("<layer ", layer, ">"); }

}  // namespace

void Lowering::Declare(Declaration::Kind kind, const std::string& name, const Shape& shape, size_t offset) {
  Declaration& declared = declarations_.emplace_back(Declaration{kind, name, offset});
  for (const int64_t size : shape)
    declared.axes.push_back({.kind = Expression::kNumber,
                             .offset = offset,
                             .number = static_cast<double>(size),
                             .is_whole = true});
}

void Lowering::DeclareControl() {
  const size_t offset = declarations_[ArrayNamed(program_.control)].offset;
  const auto declare = [&](Declaration::Kind kind, const std::string& name, const Shape& shape) {
    Declare(kind, name, shape, offset);
  };
  for (const auto& [name, input] : problem_->inputs) {
    if (ArrayNamed(name) < 0) declare(Declaration::kInput, name, input.full_shape);
  }
  for (int layer = 0; layer < PolicyLayers(*problem_); ++layer)
    declare(Declaration::kField, LayerName(layer), {problem_->inputs.at(PolicyWeights(layer)).full_shape[0]});
  declare(Declaration::kField, "<clock>", {problem_->Count("clock_waves")});
  declare(Declaration::kField, "<signal>", {problem_->sizes.at("S")});
}

Object Lowering::Actuate(const Objects& sensors) {
  if (program_.control.empty()) Refuse("actuate fills a Control; declare `control: Control[A]`");
  if (entry_ != "step" || !extents_.empty() || in_derivative_)
    Refuse("actuate belongs in step(), outside any parallel loop");
  const auto array = [](const std::string& name) { return Object{.kind = Object::kArray, .name = name}; };
  const Object step = Object::Number(function_.body.parameters[0]);
  Objects features = {array("<clock>")};
  has_actuated_ = true;
  sensors_ = 0;
  for (const Object& given : sensors) {
    Object part = given.kind == Object::kArray ? given : Tensor(given);
    if (part.is_number()) part.shape = {1};
    const Shape& shape = part.kind == Object::kArray ? shapes_[ArrayNamed(part.name)] : part.shape;
    if (shape.empty() || shape.size() > 2 || (shape.size() == 2 && shape[1] > kMaxSensorColumns))
      Refuse(absl::StrCat("actuate takes numbers, vectors, and arrays with rows of at most ",
                          kMaxSensorColumns));
    sensors_ += ElementCount(shape);
    if (problem_->Flag("sensors")) features.push_back(part);
  }
  if (absl::Status status = CheckControl(*problem_, sensors_); !status.ok()) throw Refusal{std::move(status)};
  features.push_back(array("<signal>"));

  const int layers = PolicyLayers(*problem_);
  if (layers > 0)
    CallPrelude("_cues", {features.front(), Object::Number(function_.body.parameters[3]), features.back(),
                          array("signal"), step});
  for (int layer = 0; layer < layers; ++layer) {
    CallPrelude("_layer", {array(LayerName(layer)), array(PolicyWeights(layer)),
                           array(absl::StrCat("policy_b", layer)), Object::Tuple(features)});
    features = {array(LayerName(layer))};
  }
  return CallPrelude("_actuate", {array(program_.control), array("actuation"), step,
                                  Object::Tuple(layers > 0 ? features : Objects())});
}

}  // namespace pullback::language
