// solve, with Newton's method or one of the program's own.

#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {

using ir::Op;

// An array that only its maker can name. It starts with any values.
Object Lowering::NewField(const std::string& name, ir::Array like) {
  const int array =
      function_.AddArray({.name = name, .shape = like.shape, .component_axes = like.component_axes});
  const auto known = std::ssize(storage_);
  storage_.resize(array + 1);
  std::iota(storage_.begin() + known, storage_.end(), known);
  declarations_.resize(array + 1, {Declaration::kField});
  declarations_[array].name = absl::StrCat("<", name, " ", array, ">");
  shapes_.resize(array + 1);
  shapes_[array] = std::move(like.shape);
  writes_.resize(array + 1);
  return {.kind = Object::kArray, .name = declarations_[array].name};
}

// The code of `action`, on copies of the declared arrays that it writes, but for `kept`.
ir::Block Lowering::OnCopies(int kept, Action action) {
  const std::set<int> written = ir::Effects(builder_.Build(action)).writes;
  ir::Block block = builder_.Build([&] {
    for (const int array : written) {
      if (array == kept || function_.arrays[array].declared < 0) continue;
      storage_[array] = function_.AddScratchLike(array, "");
      builder_.Append({.op = Op::kCopy, .arrays = {storage_[array], array}});
    }
    action();
  });
  for (const int array : written) {
    if (function_.arrays[array].declared >= 0) storage_[array] = array;
  }
  return block;
}

// Each call of the residual's function starts from the arrays as they were before the solve, so it works on
// copies of those that it writes. One last call, on the arrays themselves, leaves them as at the solution.
Object Lowering::Solve(const Objects& arguments) {
  if (!extents_.empty() || unknown_ >= 0 || in_derivative_ || in_method_)
    Refuse("solve cannot stand in a parallel loop, in another solve or in grad");
  for (const size_t function : {0, 3, 4}) {
    if (function < arguments.size() && arguments[function].kind != Object::kFunction)
      Refuse(
          "solve takes the function itself, as in solve(fill, ...), or solve(lambda: fill(h), ...) to give "
          "it "
          "arguments");
  }
  if (arguments.size() == 4)
    Refuse("after a method, solve takes a function that applies the inverse of the Jacobian");
  if (arguments[1].kind != Object::kArray || arguments[2].kind != Object::kArray ||
      arguments[1].name == arguments[2].name)
    Refuse("solve takes a function, the array that it changes, and the Field that the function fills");
  const int unknown = ArrayNamed(arguments[1].name);
  const int residual = ArrayNamed(arguments[2].name);
  if (declarations_[residual].kind != Declaration::kField)
    Refuse(absl::StrCat("the residual ", arguments[2].name, " must be a Field"));
  const bool has_method = arguments.size() > 3;
  if (has_method ? shapes_[unknown] != shapes_[residual]
                 : ElementCount(shapes_[unknown]) != ElementCount(shapes_[residual])) {
    Refuse(absl::StrCat("solve needs an equation for each unknown, but ", arguments[1].name, " has shape ",
                        ShapeText(shapes_[unknown]), " and ", arguments[2].name, " has ",
                        ShapeText(shapes_[residual])),
           reason::kWrongShape);
  }
  builder_.Build([&] {
    Target(unknown,
           std::vector<Expression>(shapes_[unknown].size(), {.kind = Expression::kNumber, .is_whole = true}));
  });
  unknown_ = unknown;
  const auto fill = [&] {
    builder_.Append({.op = Op::kZero, .arrays = {storage_[residual]}});
    Call(arguments[0], {});
  };
  int own_residual = -1;
  const int writes_before = writes_[residual];
  ir::Block block = OnCopies(-1, [&] {
    fill();
    own_residual = storage_[residual];
  });
  if (writes_[residual] == writes_before)
    Refuse(absl::StrCat("the function for solve must write ", arguments[2].name,
                        "; what it returns is not used"));
  // In the order of ir::SolveFailure.
  ir::Instruction root{.op = Op::kFindRoot,
                       .site = SiteOf("solve found no root; start nearer to one, or take a shorter dt")};
  SiteOf("the residual of solve is not finite at its start");
  SiteOf("the Jacobian of solve is singular; each unknown must act on the residual");
  SiteOf(
      "solve has no derivative here, since its Jacobian is singular or too ill-conditioned; scale its "
      "equations alike, or take a shorter dt");
  root.blocks.push_back(std::move(block));
  root.arrays = {unknown, own_residual};
  if (has_method) AddMethod(root, arguments[3], arguments[4]);
  builder_.Append(std::move(root));
  fill();
  unknown_ = -1;
  return {};
}

void Lowering::AddMethod(ir::Instruction& root, const Object& method, const Object& inverse) {
  const int unknown = root.arrays[0];
  const Object right = NewField("right", function_.arrays[unknown]);
  const Object solution = NewField("solution", function_.arrays[unknown]);
  root.arrays.insert(root.arrays.end(), {ArrayNamed(right.name), ArrayNamed(solution.name)});
  in_method_ = true;
  unknown_ = -1;
  root.blocks.push_back(OnCopies(unknown, [&] {
    const Object result = Call(method, {});
    if (result.is_number() && function_[result.elements[0]].type == ir::Type::kBool)
      Require(Truth(result), "solve found no root, since its method returned False",
              reason::kSimulationFailed);
  }));
  unknown_ = unknown;
  for (const bool transposed : {false, true}) {
    const size_t first_array = function_.arrays.size();
    ir::Value is_solved = ir::kNoValue;
    root.blocks.push_back(OnCopies(-1, [&] {
      builder_.Append({.op = Op::kZero, .arrays = {root.arrays[3]}});
      const Object result = Call(inverse, {solution, right, Object::Number(builder_.Bool(transposed))});
      if (!result.is_number()) Refuse("the inverse for solve must return whether it has found the solution");
      is_solved = Truth(result);
    }));
    root.blocks.back().yields = {is_solved};
    for (ir::Array& array : std::span(function_.arrays).subspan(first_array)) array.is_adjoint = transposed;
  }
  in_method_ = false;
}

}  // namespace pullback::language
