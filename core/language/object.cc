#include "core/language/object.h"

#include "absl/strings/str_cat.h"

namespace pullback::language {

using ir::Type;

ir::Values Object::Flat() const {
  ir::Values values = elements;
  for (const Object& item : items) std::ranges::copy(item.Flat(), std::back_inserter(values));
  return values;
}

Object Object::With(ir::Values::const_iterator& next) const {
  Object other = *this;
  for (ir::Value& element : other.elements) element = *next++;
  for (Object& item : other.items) item = item.With(next);
  return other;
}

std::string Object::Description() const {
  switch (kind) {
    case kTensor:
      if (shape.empty()) return "a number";
      return shape.size() == 1 ? absl::StrCat("a vector of ", shape[0])
                               : absl::StrCat("a matrix of shape ", ShapeText(shape));
    case kTuple:
      return absl::StrCat("a tuple of ", items.size());
    case kWord:
      return "a word";
    case kFunction:
      return "the function " + name;
    case kArray:
      return "the array " + name;
    default:
      return "nothing";
  }
}

Type Wider(Type a, Type b) { return std::min(a, b); }

ir::Value Widen(ir::Builder& builder, ir::Value value, Type type) {
  const Type own = builder.function()[value].type;
  if (own == type) return value;
  if (own == Type::kInt) return builder.Pure(ir::Op::kToReal, value);
  return builder.Pure(ir::Op::kSelect, value, builder.Constant(type, 1), builder.Constant(type, 0));
}

std::optional<Object> CommonForm(ir::Builder& builder, const Object& a, const Object& b) {
  if (a.kind != b.kind || a.name != b.name || a.items.size() != b.items.size()) return std::nullopt;
  if (a.kind == Object::kFunction && a.closure != b.closure && a.closure->lambda != nullptr)
    return std::nullopt;
  Object form = a;
  for (size_t i = 0; i < a.items.size(); ++i) {
    const std::optional<Object> item = CommonForm(builder, a.items[i], b.items[i]);
    if (!item) return std::nullopt;
    form.items[i] = *item;
  }
  if (a.kind != Object::kTensor) return form;
  const ir::Function& function = builder.function();
  const auto is_zero = [&](const Object& object) {
    return object.is_number() && function.Is(object.elements[0], 0);
  };
  if (a.shape != b.shape && !is_zero(a) && !is_zero(b)) return std::nullopt;
  if (a.is_number()) form.shape = b.shape;
  form.elements.assign(
      ElementCount(form.shape),
      builder.Constant(Wider(function[a.elements[0]].type, function[b.elements[0]].type), 0));
  return form;
}

ir::Values InForm(ir::Builder& builder, const Object& object, const Object& form) {
  ir::Values values;
  for (size_t i = 0; i < form.elements.size(); ++i)
    values.push_back(Widen(builder, object.elements[i % object.elements.size()],
                           builder.function()[form.elements[i]].type));
  for (size_t i = 0; i < form.items.size(); ++i)
    std::ranges::copy(InForm(builder, object.items[i], form.items[i]), std::back_inserter(values));
  return values;
}

}  // namespace pullback::language
