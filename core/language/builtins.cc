// The functions that cannot be written in the language. prelude.cc has the others.

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/autodiff/elementary.h"
#include "core/derivatives/jvp.h"
#include "core/derivatives/vjp.h"
#include "core/language/lowering.h"

namespace pullback::language {

using ir::Op;
using ir::Type;

// Larger arrays are reduced in a loop.
constexpr int64_t kMaxUnrolledElements = 64;

bool Lowering::IsLargeArray(const Object& object) const {
  return object.kind == Object::kArray &&
         ElementCount(shapes_[ArrayNamed(object.name)]) > kMaxUnrolledElements;
}

Object Lowering::Fold(const Object& whole, absl::FunctionRef<ir::Value(ir::Value, ir::Value)> combine) {
  const int array = ArrayNamed(whole.name);
  const Shape& shape = shapes_[array];
  const auto element = [&](ir::Value offset) {
    Selection selection{std::vector<ir::Values>(shape.size())};
    for (size_t axis = shape.size(); axis-- > 0;
         offset = builder_.Pure(Op::kFloorDivide, offset, builder_.Int(shape[axis])))
      selection.indices[axis] = {builder_.Pure(Op::kModulo, offset, builder_.Int(shape[axis]))};
    return Read(array, selection).elements[0];
  };
  const ir::Value first = element(builder_.Int(0));
  const ir::Value count = builder_.Int(ElementCount(shape) - 1);
  const ir::Values parameters = {builder_.Counter(count), builder_.Parameter(TypeOf(first))};
  ir::Value next = ir::kNoValue;
  ir::Block body = builder_.Build([&] {
    next = combine(parameters[1], element(builder_.Pure(Op::kAdd, parameters[0], builder_.Int(1))));
  });
  body.parameters = parameters;
  body.yields = {builder_.Bool(true), next};
  return Object::Number(builder_.Loop(count, {first}, std::move(body), SiteOf(""))[1]);
}

Object Lowering::CallElementary(const std::string& name, const Objects& arguments) {
  if (arguments.size() == 1 && (name == "min" || name == "max") && TableOf(arguments[0]) != nullptr) {
    const std::set<int64_t> values = ValuesOf(*TableOf(arguments[0]));
    return Object::Number(
        builder_.Int(values.empty() ? 0 : (name == "min" ? *values.begin() : *values.rbegin())));
  }
  if (arguments.size() == 1 && (name == "min" || name == "max") && IsLargeArray(arguments[0]))
    return Fold(arguments[0], [&](ir::Value a, ir::Value b) { return Elementary(name, {a, b}); });
  if (arguments.size() == 1 && (name == "min" || name == "max"))
    return Object::Number(Elementary(name, Tensor(arguments[0]).elements));
  return Elementwise(arguments, [&](ir::Values x) { return Elementary(name, std::move(x)); });
}

Object Lowering::Filled(const Objects& sizes, double diagonal, double elsewhere) {
  Object tensor{Object::kTensor};
  for (const Object& size : sizes[0].kind == Object::kTuple ? sizes[0].items : sizes)
    tensor.shape.push_back(std::max<int64_t>(WholeConstant(size, "a size"), 0));
  CheckElements(tensor.shape);
  for (int64_t i = 0; i < ElementCount(tensor.shape); ++i, ++work_)
    tensor.elements.push_back(
        builder_.Real(i == 0 || i / tensor.shape.back() == i % tensor.shape.back() ? diagonal : elsewhere));
  return tensor;
}

Object Lowering::Reduce(const Object& object, const std::string& symbol) {
  if (object.kind == Object::kTuple && symbol == "+") {
    return std::accumulate(object.items.begin(), object.items.end(), Object::Number(builder_.Int(0)),
                           [&](const Object& a, const Object& b) { return Binary("+", a, b); });
  }
  if (symbol == "+" && IsLargeArray(object))
    return Fold(object, [&](ir::Value a, ir::Value b) { return Arithmetic("+", a, b); });
  ir::Value total = symbol == "+" ? builder_.Int(0) : builder_.Bool(symbol == "and");
  for (const ir::Value element : Tensor(object).elements)
    total = symbol == "+"
                ? Arithmetic("+", total, element)
                : builder_.Pure(symbol == "and" ? Op::kAnd : Op::kOr, total, Truth(Object::Number(element)));
  return Object::Number(total);
}

// The function's code, with its first argument as the block's parameters.
ir::Block Lowering::Trace(const Object& function, Objects arguments, Object& result) {
  for (ir::Value& element : arguments[0].elements) element = builder_.Parameter(Type::kReal);
  const bool was_in_derivative = std::exchange(in_derivative_, true);
  ir::Block code = builder_.Build([&] {
    result = Tensor(Call(function, arguments));
    for (ir::Value& element : result.elements) element = Real(element);
  });
  in_derivative_ = was_in_derivative;
  code.parameters = arguments[0].elements;
  code.yields = result.elements;
  return code;
}

Object Lowering::Gradient(const Object& function, const Objects& arguments) {
  if (arguments.empty()) Refuse("the result of grad takes the arguments of its function");
  Objects given = arguments;
  Object point = given[0] = Tensor(given[0]);
  for (ir::Value& element : point.elements) element = Real(element);
  Object result;
  const ir::Block code = Trace(function, given, result);
  if (!result.is_number())
    Refuse(absl::StrCat("grad needs a function that returns one number, but ", function.name, " returns ",
                        result.Description()));
  point.elements = derivatives::Gradient(builder_, code, point.elements, [this] { CheckSize(); });
  return point;
}

// Row i is the derivative of a function of a vector by its element i. Several results stand side by side.
Object Lowering::Jacobian(const Object& function, const Object& point) {
  Object result;
  const ir::Block code = Trace(function, {point}, result);
  derivatives::Activity activity(function_, code, {}, code.parameters);
  Object rows{Object::kTensor, {point.shape[0], std::ssize(result.elements)}};
  for (const ir::Value parameter : code.parameters) {
    derivatives::JvpRewriter pass(builder_, activity);
    pass.Bind(code.parameters, point.elements);
    pass.SetTangents({parameter}, {builder_.Real(1)});
    pass.Inline(code);
    std::ranges::copy(pass.TangentsOf(code.yields), std::back_inserter(rows.elements));
  }
  return rows;
}

Object Lowering::Spectral(const Objects& arguments) {
  if (in_derivative_) {
    Refuse(
        "spectral has a first derivative only, so it cannot stand in grad; give spectral the stress itself, "
        "as in spectral(F, grad(energy_of_stretches))");
  }
  const Object function{.kind = Object::kFunction,
                        .items = {arguments.begin() + 1, arguments.end()},
                        .name = "spectral's function"};
  const Object parts = CallPrelude("_decompose", {Tensor(arguments[0])});
  const Object& sigma = parts.items[0];
  const Object result = Call(function, {parts.items[1]});
  const bool is_tuple =
      result.kind == Object::kTuple && !result.items.empty() && !result.items[0].is_number();
  const Objects results = is_tuple ? result.items : Objects{result};
  for (const Object& values : results) {
    if (Tensor(values).shape != sigma.shape)
      Refuse(absl::StrCat("the function for spectral must return ", sigma.Description(), ", but returns ",
                          Tensor(values).Description()));
  }
  const Object slopes = Jacobian(function, sigma);
  Objects matrices;
  for (const Object& values : results) {
    const Object place = Object::Number(builder_.Int(std::ssize(matrices)));
    matrices.push_back(CallPrelude("_compose", {parts, Tensor(values), slopes, place}));
  }
  return is_tuple ? Object::Tuple(std::move(matrices)) : matrices[0];
}

const std::map<std::string, Lowering::Builtin>& Lowering::Builtins() {
  constexpr int kAny = std::numeric_limits<int>::max();
  using L = Lowering&;
  using Args = const Objects&;
  const auto mark = [](Op op) {
    return Builtin{1, 1, [op](L l, Args x) {
                     return l.Elementwise(
                         x, [&](const ir::Values& v) { return l.builder_.Pure(op, l.Real(v[0])); });
                   }};
  };
  const auto only_in_for = [](const std::string& name) {
    return Builtin{0, kAny, [name](L l, Args) -> Object {
                     l.Refuse(absl::StrCat(name, " belongs in `for i in ", name, "(N):`"));
                   }};
  };
  static const auto* const kBuiltins = [&] {
    // clang-format off
    auto* const builtins = new std::map<std::string, Builtin>{
        {"_detach", mark(Op::kDetach)},
        {"_variation", mark(Op::kVariation)},
        {"_sparse_routine", {9, 9, &Lowering::CallSparseRoutine}},
        {"actuate", {0, kAny, &Lowering::Actuate}},
        {"all", {1, 1, [](L l, Args x) { return l.Reduce(x[0], "and"); }}},
        {"any", {1, 1, [](L l, Args x) { return l.Reduce(x[0], "or"); }}},
        {"eye", {1, 1, [](L l, Args x) { return l.Filled({x[0], x[0]}, 1, 0); }}},
        {"float", {1, 1, [](L l, Args x) { return l.Elementwise(x, [&](const ir::Values& v) { return l.Real(v[0]); }); }}},
        {"given", {1, 1, [](L l, Args x) {
           const InputSpec* const input = x[0].kind == Object::kArray ? l.program_.FindInput(x[0].name) : nullptr;
           if (input == nullptr || (input->default_kind != Default::kAbsent && input->needs.empty())) l.Refuse("given takes the name of an input or a setting that is declared with about(optional=True)");
           return Object::Number(l.builder_.Bool(l.IsPresent(l.ArrayNamed(input->name))));
         }}},
        {"grad", {1, 1, [](L, Args x) { return Object{.kind = Object::kFunction, .items = x, .name = "grad"}; }}},
        {"int", {1, 1, [](L l, Args x) {
           return l.Elementwise(x, [&](const ir::Values& v) {
             if (l.TypeOf(v[0]) != Type::kReal) return Widen(l.builder_, v[0], Type::kInt);
             ir::Builder& b = l.builder_;
             l.Require(b.Pure(Op::kLess, b.Pure(Op::kAbs, v[0]), b.Real(ir::kMaxStoredInt)), "int takes a finite number within ±1e9");
             return b.Pure(Op::kToInt, v[0]);
           });
         }}},
        {"len", {1, 1, [](L l, Args x) {
           const bool is_array = x[0].kind == Object::kArray;
           return Object::Number(l.builder_.Int(is_array ? l.shapes_[l.ArrayNamed(x[0].name)][0] : std::ssize(l.ItemsOf(x[0]))));
         }}},
        {"linkage", {0, kAny, [](L l, Args) -> Object { l.Refuse("linkage belongs outside any function, as in `plan = linkage(links, is_joint, pinned)`"); }}},
        {"mat", {1, kAny, [](L l, Args x) {
           Object matrix = l.Stack(x);
           if (matrix.shape.size() != 2) l.Refuse("mat takes rows, as in mat(vec(1, 0), vec(0, 1))");
           return matrix;
         }}},
        {"ones", {1, 2, [](L l, Args x) { return l.Filled(x, 1, 1); }}},
        {"parallel", only_in_for("parallel")},
        {"range", only_in_for("range")},
        {"solve", {3, 5, &Lowering::Solve}},
        {"sparse_solve", {7, 9, &Lowering::SparseSolve}},
        {"spectral", {2, kAny, &Lowering::Spectral}},
        {"sum", {1, 1, [](L l, Args x) { return l.Reduce(x[0], "+"); }}},
        {"vec", {1, kAny, [](L l, Args x) {
           Objects numbers;
           for (const Object& part : x) {
             for (const ir::Value element : l.Tensor(part).elements) numbers.push_back(Object::Number(element));
             l.CheckElements({std::ssize(numbers)});
           }
           return l.Stack(numbers);
         }}},
        {"zeros", {1, 2, [](L l, Args x) { return l.Filled(x, 0, 0); }}},
    };
    // clang-format on
    for (const expression::Function& function : expression::Functions()) {
      const std::string name = function.name;
      (*builtins)[name] = {name == "min" || name == "max" ? 1 : function.least, function.most,
                           [name](L l, Args x) { return l.CallElementary(name, x); }};
    }
    return builtins;
  }();
  return *kBuiltins;
}

}  // namespace pullback::language
