#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/autodiff/elementary.h"
#include "core/language/lowering.h"

namespace pullback::language {

using ir::Op;
using ir::Type;

// Shapes meet as in NumPy.
Object Lowering::Elementwise(Operands operands, absl::FunctionRef<ir::Value(ir::Values)> operation) {
  Objects tensors;
  Object result{Object::kTensor};
  for (const Object& operand : operands) {
    const Shape& shape = tensors.emplace_back(Tensor(operand)).shape;
    if (shape.size() > result.shape.size())
      result.shape.insert(result.shape.begin(), shape.size() - result.shape.size(), 1);
    for (size_t i = 1; i <= shape.size(); ++i) {
      int64_t& size = *(result.shape.end() - static_cast<int>(i));
      const int64_t own = shape[shape.size() - i];
      if (own != size && own != 1 && size != 1)
        Refuse(absl::StrCat(tensors[0].Description(), " and ", tensors.back().Description(),
                            " do not fit each other"),
               reason::kWrongShape);
      size = std::max(size, own);
    }
  }
  CheckElements(result.shape);
  for (int64_t element = 0; element < ElementCount(result.shape); ++element) {
    const Shape indices = ir::Unravel(result.shape, element);
    ir::Values values;
    for (const Object& tensor : tensors) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
        offset = offset * tensor.shape[axis] +
                 indices[indices.size() - tensor.shape.size() + axis] % tensor.shape[axis];
      values.push_back(tensor.elements[offset]);
    }
    result.elements.push_back(operation(std::move(values)));
    ++work_;
    CheckSize();
  }
  // A power of integers is whole or not as its exponent is.
  if (std::ranges::any_of(result.elements, [&](ir::Value value) { return TypeOf(value) == Type::kReal; })) {
    for (ir::Value& value : result.elements) value = Real(value);
  }
  return result;
}

Object Lowering::Binary(const std::string& symbol, const Object& a, const Object& b) {
  // Python would join or repeat it.
  if (a.kind == Object::kTuple || b.kind == Object::kTuple)
    Refuse("a tuple or list has no arithmetic; make it a vector with vec(...)");
  if (symbol == "@") return MatrixProduct(Tensor(a), Tensor(b));
  return Elementwise(Objects{a, b}, [&](const ir::Values& x) { return Arithmetic(symbol, x[0], x[1]); });
}

Object Lowering::MatrixProduct(const Object& a, const Object& b) {
  if (a.is_number() || b.is_number() || a.shape.back() != b.shape[0])
    Refuse(absl::StrCat(a.Description(), " @ ", b.Description(), " has no meaning"), reason::kWrongShape);
  const int64_t inner = b.shape[0];
  const int64_t columns = std::ssize(b.elements) / inner;
  Object product{Object::kTensor,
                 Concat({a.shape.begin(), a.shape.end() - 1}, std::span(b.shape).subspan(1))};
  CheckElements(product.shape);
  for (int64_t i = 0; i < ElementCount(product.shape); ++i) {
    ir::Value sum = builder_.Int(0);
    for (int64_t k = 0; k < inner; ++k)
      sum = Arithmetic(
          "+", sum,
          Arithmetic("*", a.elements[i / columns * inner + k], b.elements[k * columns + i % columns]));
    product.elements.push_back(sum);
    work_ += inner;
    CheckSize();
  }
  return product;
}

Object Lowering::Compare(const std::string& symbol, const Object& a, const Object& b) {
  const auto unless = [&](bool negates, ir::Value holds) {
    return negates ? builder_.Pure(Op::kNot, holds) : holds;
  };
  if (symbol.ends_with("in")) {
    ir::Value found = builder_.Bool(false);
    Objects items;
    if (const BoundInput* const table = TableOf(b)) {
      for (const int64_t value : ValuesOf(*table)) items.push_back(Object::Number(builder_.Int(value)));
    } else {
      items = ItemsOf(b);
    }
    for (const Object& item : items) found = builder_.Pure(Op::kOr, found, Truth(Compare("==", a, item)));
    return Object::Number(unless(symbol != "in", found));
  }
  const bool equates = symbol == "==" || symbol == "!=";
  if (a.kind == Object::kWord && b.kind == Object::kWord && equates)
    return Object::Number(builder_.Bool((a.name == b.name) == (symbol == "==")));
  if (a.kind == Object::kTuple || b.kind == Object::kTuple)
    Refuse("tuples cannot be compared; compare their items");
  return Elementwise(Objects{a, b}, [&](ir::Values x) {
    const Type type = Wider(Type::kInt, Wider(TypeOf(x[0]), TypeOf(x[1])));
    for (ir::Value& value : x) value = Widen(builder_, value, type);
    if (symbol[0] == '>') std::swap(x[0], x[1]);
    return unless(
        symbol == "!=",
        builder_.Pure(equates ? Op::kEqual : (symbol.size() == 1 ? Op::kLess : Op::kLessEqual), x[0], x[1]));
  });
}

ir::Value Lowering::WholeArithmetic(Op op, ir::Value a, ir::Value b) {
  if (op == Op::kFloorDivide || op == Op::kModulo) {
    Require(builder_.Pure(Op::kNot, builder_.Pure(Op::kEqual, b, builder_.Int(0))),
            "a whole number is divided by 0");
    return builder_.Pure(op, a, b);
  }
  const ir::Value result = builder_.Pure(op, a, b);
  if (result != a && result != b && !builder_.BoundsOf(result).Within(-ir::kMaxInt, ir::kMaxInt)) {
    // The limit is so far under 2⁶³ that even float32 tells.
    const ir::Value size = builder_.Pure(Op::kAbs, builder_.Pure(op, Real(a), Real(b)));
    Require(builder_.Pure(Op::kLessEqual, size, builder_.Real(9e18)),
            "a whole number is past ±9e18; use reals, as in 1.0 * n");
  }
  return result;
}

ir::Value Lowering::Arithmetic(const std::string& symbol, ir::Value a, ir::Value b) {
  static const auto* const kWholeOps = new std::map<std::string, Op>{{"+", Op::kAdd},
                                                                     {"-", Op::kSubtract},
                                                                     {"*", Op::kMultiply},
                                                                     {"//", Op::kFloorDivide},
                                                                     {"%", Op::kModulo}};
  if (TypeOf(a) != Type::kReal && TypeOf(b) != Type::kReal && symbol != "/") {
    a = Widen(builder_, a, Type::kInt);
    b = Widen(builder_, b, Type::kInt);
    if (symbol != "**") return WholeArithmetic(kWholeOps->at(symbol), a, b);
    if (function_.IsConstant(b) && function_[b].bounds.Within(0, 61)) {
      ir::Value power = builder_.Int(1);
      for (int64_t i = 0; i < function_.IntOf(b); ++i) power = WholeArithmetic(Op::kMultiply, power, a);
      return power;
    }
  }
  a = Real(a);
  b = Real(b);
  if (symbol == "**") return function_.Is(b, 0.5) ? builder_.Pure(Op::kSqrt, a) : Elementary("pow", {a, b});
  if (symbol == "%") return Elementary("mod", {a, b});
  if (symbol[0] != '/') return builder_.Pure(kWholeOps->at(symbol), a, b);
  const ir::Value quotient = builder_.Pure(Op::kDivide, a, b);
  return symbol == "/" ? quotient : builder_.Pure(Op::kFloor, quotient);
}

// One of the functions that expressions have too.
ir::Value Lowering::Elementary(const std::string& name, ir::Values arguments) {
  if (std::ranges::none_of(arguments, [&](ir::Value value) { return TypeOf(value) == Type::kReal; })) {
    for (ir::Value& value : arguments) value = Widen(builder_, value, Type::kInt);
    const ir::Value first = arguments[0];
    if (name == "floor" || name == "ceil") return first;
    if (name == "abs")
      return builder_.Pure(Op::kMax, builder_.Pure(Op::kMax, first, builder_.Pure(Op::kNegate, first)),
                           builder_.Int(0));
    if (name == "clamp")
      return builder_.Pure(Op::kMin, builder_.Pure(Op::kMax, first, arguments[1]), arguments[2]);
    if (name == "mod") return WholeArithmetic(Op::kModulo, first, arguments[1]);
    if (name == "min" || name == "max") {
      return std::accumulate(arguments.begin() + 1, arguments.end(), first, [&](ir::Value a, ir::Value b) {
        return builder_.Pure(name == "min" ? Op::kMin : Op::kMax, a, b);
      });
    }
  }
  autodiff::Graph graph;
  std::vector<autodiff::Sym> symbols;
  for (ir::Value& value : arguments) {
    value = Real(value);
    const autodiff::Sym input = graph.NewInput();
    symbols.push_back(function_.IsConstant(value) ? function_[value].constant : input);
  }
  return builder_.Import(
      std::ranges::find(expression::Functions(), name, &expression::Function::name)->build(symbols, {}),
      arguments);
}

}  // namespace pullback::language
