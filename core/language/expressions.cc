#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {

using ir::Op;
using ir::Type;

Lowering::Objects Lowering::EvaluateAll(std::span<const Expression> expressions) {
  Objects objects;
  for (const Expression& expression : expressions) objects.push_back(Evaluate(expression));
  return objects;
}

Object Lowering::Evaluate(const Expression& expression) {
  const Place place(*this, expression.offset);
  const std::span<const Expression> operands = expression.operands;
  switch (expression.kind) {
    case Expression::kNumber:
      return Object::Number(
          builder_.Constant(expression.is_whole ? Type::kInt : Type::kReal, expression.number));
    case Expression::kTruth:
      return Object::Number(builder_.Bool(expression.number != 0));
    case Expression::kString:
      return {.kind = Object::kWord, .name = expression.text};
    case Expression::kName:
      return Lookup(expression.text);
    case Expression::kUnary: {
      const Object operand = Evaluate(operands[0]);
      if (expression.text == "not") return Object::Number(builder_.Pure(Op::kNot, Truth(operand)));
      return Binary(expression.text, Object::Number(builder_.Int(0)), operand);
    }
    case Expression::kBinary: {
      const Object left = Evaluate(operands[0]);
      const auto first = [&] { return Object(left); };
      const auto second = [&] { return Evaluate(operands[1]); };
      if (expression.text == "and") return Choose(Truth(left), second, first);
      if (expression.text == "or") return Choose(Truth(left), first, second);
      return Binary(expression.text, left, second());
    }
    case Expression::kComparison:
      return EvaluateComparison(expression, Evaluate(operands[0]), 0);
    case Expression::kConditional:
      return Choose(
          Truth(Evaluate(operands[0])), [&] { return Evaluate(operands[1]); },
          [&] { return Evaluate(operands[2]); });
    case Expression::kCall: {
      const Object function = Evaluate(operands[0]);
      if ((function.name != "solve" && function.name != "given") || function.closure != nullptr)
        return Call(function, EvaluateAll(operands.subspan(1)), expression.names);
      if (function.name == "given" && operands.size() == 2 && IsSetting(operands[1]))
        return Object::Number(builder_.Bool(problem_->settings.contains(operands[1].text)));
      // These take arrays themselves, however small they are.
      Objects arguments;
      for (const Expression& argument : operands.subspan(1)) {
        const bool is_array = argument.kind == Expression::kName && !variables_.contains(argument.text) &&
                              ArrayNamed(argument.text) >= 0;
        arguments.push_back(is_array ? Object{.kind = Object::kArray, .name = argument.text}
                                     : Evaluate(argument));
      }
      return Call(function, std::move(arguments), expression.names);
    }
    case Expression::kSubscript: {
      // Reading a[i][j] must not read all of a[i], which other iterations may write.
      std::vector<Expression> indices(operands.begin() + 1, operands.end());
      const Expression* root = operands.data();
      for (; root->kind == Expression::kSubscript &&
             std::ranges::count(root->operands, Expression::kSlice, &Expression::kind) == 0;
           root = root->operands.data())
        indices.insert(indices.begin(), root->operands.begin() + 1, root->operands.end());
      const bool is_name = root->kind == Expression::kName;
      const bool is_array =
          is_name && !variables_.contains(root->text) && ArrayNamed(root->text) >= 0 && !shapes_.empty();
      return Subscript(is_array ? Object{.kind = Object::kArray, .name = root->text} : Evaluate(*root),
                       indices, is_name ? root->text : "this value");
    }
    case Expression::kAttribute:
      return EvaluateAttribute(expression);
    case Expression::kTuple: {
      Object tuple = Object::Tuple(EvaluateAll(operands));
      // Tuples of tuples could double in size on each line.
      const auto size = [](const auto& self, const Object& object) -> int64_t {
        int64_t count = 1 + std::ssize(object.elements);
        for (const Object& item : object.items) count += self(self, item);
        return count;
      };
      work_ += size(size, tuple) / 4;
      if (size(size, tuple) > 4 * kMaxElements)
        Refuse(absl::StrCat("a tuple may hold at most ", kMaxElements, " numbers; make this an Input"),
               reason::kTooLarge);
      return tuple;
    }
    case Expression::kLambda:
      return {.kind = Object::kFunction,
              .name = "lambda",
              .closure = std::make_shared<Closure>(Closure{nullptr, &expression, in_prelude_, variables_})};
    case Expression::kSlice:
      Refuse("a slice belongs in an index");
    default:
      return {};
  }
}

Object Lowering::EvaluateComparison(const Expression& chain, const Object& left, size_t link) {
  const Object right = Evaluate(chain.operands[link + 1]);
  Object holds = Compare(chain.names[link], left, right);
  if (link + 1 == chain.names.size()) return holds;
  return Choose(
      Truth(holds), [&] { return EvaluateComparison(chain, right, link + 1); },
      [&] { return Object(holds); });
}

Object Lowering::EvaluateAttribute(const Expression& attribute) {
  if (const Expression& of = attribute.operands[0];
      of.kind == Expression::kName && of.text == program_.linkage && !variables_.contains(of.text))
    return LinkagePart(attribute.text);
  if (const Expression& of = attribute.operands[0]; IsSetting(of) && IsDomain(of.text))
    return DomainPart(of.text, attribute.text);
  const Object object = Evaluate(attribute.operands[0]);
  if (attribute.text == "shape") {
    Objects sizes;
    for (const int64_t size :
         object.kind == Object::kArray ? shapes_[ArrayNamed(object.name)] : Tensor(object).shape)
      sizes.push_back(Object::Number(builder_.Int(size)));
    return Object::Tuple(std::move(sizes));
  }
  if (attribute.text != "T") {
    const bool is_function = Prelude().contains(attribute.text) || Builtins().contains(attribute.text);
    Refuse(absl::StrCat("values have no .", attribute.text, "; ",
                        is_function ? absl::StrCat("write ", attribute.text, "(a)")
                                    : "they have .T and .shape, and take indices as in a[0]"),
           reason::kUnknownName);
  }
  Object matrix = Tensor(object);
  if (matrix.shape.size() < 2) return matrix;
  Object transposed{Object::kTensor, {matrix.shape[1], matrix.shape[0]}};
  for (int64_t i = 0; i < std::ssize(matrix.elements); ++i)
    transposed.elements.push_back(
        matrix.elements[i % matrix.shape[0] * matrix.shape[1] + i / matrix.shape[0]]);
  return transposed;
}

Object Lowering::Tensor(const Object& object) {
  if (object.kind == Object::kTensor) return object;
  if (object.kind == Object::kTuple) return Stack(object.items);
  if (object.kind != Object::kArray)
    Refuse(absl::StrCat("a number is needed here, but this is ", object.Description()));
  const int array = ArrayNamed(object.name);
  return Read(array, Select(shapes_[array], {}, object.name));
}

Object Lowering::Stack(const Objects& rows) {
  Object stacked{Object::kTensor, {std::ssize(rows)}};
  Type type = Type::kBool;
  for (const Object& item : rows) {
    const Object row = Tensor(item);
    if (!stacked.elements.empty() && Concat({std::ssize(rows)}, row.shape) != stacked.shape)
      Refuse("these items differ in shape");
    CheckElements(stacked.shape = Concat({std::ssize(rows)}, row.shape));
    stacked.elements.insert(stacked.elements.end(), row.elements.begin(), row.elements.end());
    type = Wider(type, TypeOf(row.elements[0]));
  }
  CheckElements(stacked.shape);
  for (ir::Value& element : stacked.elements) element = Widen(builder_, element, type);
  return stacked;
}

Lowering::Objects Lowering::ItemsOf(const Object& object) {
  if (object.kind == Object::kTuple) return object.items;
  if (object.kind != Object::kTensor || object.is_number())
    Refuse(object.Description() + (object.kind == Object::kArray
                                       ? " is gone through by its indices, as in `for i in parallel(N)`"
                                       : " has no items"));
  Objects rows;
  const auto each = std::ssize(object.elements) / object.shape[0];
  for (auto first = object.elements.begin(); first != object.elements.end(); first += each)
    rows.push_back({Object::kTensor, {object.shape.begin() + 1, object.shape.end()}, {first, first + each}});
  return rows;
}

ir::Value Lowering::Truth(const Object& object) {
  if (!object.is_number())
    Refuse(absl::StrCat("a condition is one number, but this is ", object.Description(),
                        "; use any, all or an index"));
  const ir::Value value = object.elements[0];
  return TypeOf(value) == Type::kBool
             ? value
             : builder_.Pure(Op::kNot, builder_.Pure(Op::kEqual, value, builder_.ZeroLike(value)));
}

ir::Value Lowering::Whole(const Object& object, const std::string& what) {
  if (!object.is_number())
    Refuse(absl::StrCat(what, " must be a whole number, but is ", object.Description()));
  if (TypeOf(object.elements[0]) == Type::kReal)
    Refuse(what + " must be a whole number, but this is a real one; use int(...) or //, or an IntInput");
  return Widen(builder_, object.elements[0], Type::kInt);
}

int64_t Lowering::WholeConstant(const Object& object, const std::string& what) {
  const ir::Value value = Whole(object, what);
  if (!function_.IsConstant(value)) Refuse(what + " may depend only on sizes and settings");
  return function_.IntOf(value);
}

}  // namespace pullback::language
