#include "core/scene/problem.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {

std::span<const double> BoundInput::OfMember(int64_t member) const {
  if (!batched) return values.values();
  const int64_t each = ElementCount(shape);
  return std::span(values.values()).subspan(member * each, each);
}

Shape BoundInput::GivenShape() const { return batched ? values.shape() : shape; }

BoundInput BoundInput::InFull() const {
  const int64_t parts = batched ? values.shape()[0] : 1;
  const int64_t count = ElementCount(full_shape);
  BoundInput full = *this;
  full.shape = full_shape;
  if (values.size() == parts * count) {
    full.values = values.Reshaped(batched ? Concat({parts}, full_shape) : full_shape);
    return full;
  }
  std::vector<double> repeated;
  repeated.reserve(parts * count);
  for (int64_t part = 0; part < parts; ++part) {
    const std::span<const double> own = OfMember(part);
    while (std::ssize(repeated) < (part + 1) * count) repeated.insert(repeated.end(), own.begin(), own.end());
  }
  full.values = Tensor(batched ? Concat({parts}, full_shape) : full_shape, std::move(repeated));
  return full;
}

std::vector<std::string> Problem::FollowersOf(const std::string& name) const {
  std::vector<std::string> followers;
  for (const auto& [other, input] : inputs) {
    if (!input.given && input.spec->follows == name) followers.push_back(other);
  }
  return followers;
}

Tensor BoundInput::AsGiven() const {
  if (values.shape() == GivenShape()) return values.As(spec->integer ? DType::kInt32 : DType::kFloat64);
  std::vector<double> repeated(ElementCount(GivenShape()));
  for (int64_t i = 0; i < std::ssize(repeated); ++i) repeated[i] = values[i % values.size()];
  return {GivenShape(), std::move(repeated), spec->integer ? DType::kInt32 : DType::kFloat64};
}

absl::StatusOr<const BoundInput*> Problem::FindInput(const std::string& field,
                                                     const std::string& name) const {
  const auto found = inputs.find(name);
  if (found == inputs.end()) return UnknownName(field, name, "input of this scene", KeysOf(inputs));
  return &found->second;
}

absl::StatusOr<const BoundInput*> Problem::FindRealInput(const std::string& field,
                                                         const std::string& name) const {
  ASSIGN_OR_RETURN(const BoundInput* input, FindInput(field, name));
  if (!input->spec->integer) return input;
  return Violates(reason::kInvalidValue, field, name, "that input holds integers, which have no gradient");
}

absl::Status Problem::RequireEffect(const std::string& field, const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (!inert.contains(name)) continue;
    return Violates(reason::kInvalidValue, field, name,
                    "that input has no effect and so no derivative, since " + inert.at(name).why);
  }
  return absl::OkStatus();
}

absl::Status Problem::RefuseInertInputs(const Scene& scene) const {
  for (const auto& [name, entry] : inert) {
    const BoundInput& input = inputs.at(name);
    if (!input.given || scene.accepted.contains(name) || entry.refusal == InertInput::kNever) continue;
    const Tensor usual = input.spec->DefaultValue(
        {input.full_shape.end() - std::ssize(input.spec->own), input.full_shape.end()});
    bool refused = entry.refusal == InertInput::kAlways;
    for (int64_t i = 0; i < input.values.size() && !refused; ++i)
      refused = input.values[i] != usual[i % usual.size()];
    if (!refused) continue;
    return Violates(reason::kInvalidValue, input.field, "given",
                    absl::StrCat("it has no effect, since ", entry.why, ", or leave ", name, " out"));
  }
  return absl::OkStatus();
}

std::vector<std::string> Problem::DifferentiableInputs() const {
  std::vector<std::string> names;
  for (const auto& [name, input] : inputs) {
    if (!input.spec->integer && !inert.contains(name)) names.push_back(name);
  }
  return names;
}

}  // namespace pullback
