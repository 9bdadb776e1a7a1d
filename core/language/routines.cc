// linkage and sparse_solve, whose work is done in C++. docs/routines.md defines them.

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {

void Lowering::DeclareLinkage() {
  const Place place(*this, program_.constants.at(program_.linkage).offset);
  const std::vector<std::string>& names = program_.linked;
  const auto shape_of = [&](int argument) { return problem_->inputs.at(names[argument]).full_shape; };
  if (shape_of(1).size() != 1 || shape_of(0) != Shape{shape_of(1)[0], 2} || shape_of(2).size() != 1 ||
      shape_of(2)[0] == 0)
    Refuse("linkage takes arrays of shapes [A, 2], [A] and [B], with at least one body", reason::kWrongShape);
  absl::StatusOr<Linkage> found = FindLinkage(*problem_, names[0], names[1], names[2]);
  if (!found.ok()) throw Refusal{found.status()};
  linkage_ = *std::move(found);
  for (const auto& [part, table] : std::exchange(linkage_.tables, {})) {
    const std::string name = absl::StrCat(program_.linkage, ".", part);
    Declare(Declaration::kIntInput, name,
            {table.shape().begin() + (linkage_.batched ? 1 : 0), table.shape().end()}, offset_);
    linkage_.tables[name] = table;
  }
}

Object Lowering::LinkagePart(const std::string& name) {
  if (name == "has_lone") return Object::Number(builder_.Bool(linkage_.has_lone));
  if (name == "largest" || name == "total") {
    Objects sizes;
    for (const int64_t size : name == "total" ? linkage_.total : linkage_.largest)
      sizes.push_back(Object::Number(builder_.Int(size)));
    return Stack(sizes);
  }
  const std::string whole = absl::StrCat(program_.linkage, ".", name);
  if (linkage_.tables.contains(whole)) return Global(whole).value_or(Object());
  std::vector<std::string> known = {"has_lone", "largest", "total"};
  for (const auto& entry : linkage_.tables) known.push_back(entry.first.substr(program_.linkage.size() + 1));
  throw Refusal{
      program_.source.ErrorAt(offset_, UnknownName(program_.source.field, name, "part of a linkage", known))};
}

Object Lowering::SparseSolve(Objects arguments) {
  if (!in_method_ || !extents_.empty())
    Refuse(
        "sparse_solve has no derivative of its own, so it belongs in the method or the inverse of a solve, "
        "outside any parallel loop");
  std::vector<int> arrays;
  for (const Object& argument : std::span(arguments).first(6)) {
    const int array = argument.kind == Object::kArray ? ArrayNamed(argument.name) : -1;
    const bool is_pairs = arrays.size() == 4;
    if (array < 0 || declarations_[array].kind != (is_pairs ? Declaration::kIntInput : Declaration::kField) ||
        function_.arrays[array].constant || std::ranges::count(arrays, array) > 0)
      Refuse(
          "sparse_solve takes four different Fields, the pairs as an IntInput that is given, and a Field of "
          "weights");
    arrays.push_back(array);
  }
  const Shape nodes = shapes_[arrays[0]];
  const auto require = [&](int argument, bool fits, const char* shape) {
    if (fits) return;
    Refuse(absl::StrCat(arguments[argument].name, " has shape ", ShapeText(shapes_[arrays[argument]]),
                        ", but sparse_solve takes ", shape, " there"),
           reason::kWrongShape);
  };
  require(0, nodes.size() == 2 && nodes[1] >= 2 && nodes[1] <= 3, "[N, 2] or [N, 3]");
  for (const int vector : {1, 2}) require(vector, shapes_[arrays[vector]] == nodes, "the solution's [N, D]");
  const Shape& pairs = shapes_[arrays[4]];
  require(4, pairs.size() == 2 && pairs[1] == 2, "[A, 2]");
  require(3, shapes_[arrays[3]] == Shape{pairs[0], nodes[1], nodes[1]}, "[A, D, D]");
  require(5, shapes_[arrays[5]] == Shape{nodes[0]}, "[N]");
  if (arguments.size() < 8) arguments.push_back(Object::Number(builder_.Bool(false)));
  if (arguments.size() < 9) arguments.push_back(Object::Number(builder_.Real(1)));
  if (!arguments[6].is_number() || !function_.IsConstant(Truth(arguments[7])) || !arguments[8].is_number())
    Refuse(
        "after its arrays sparse_solve takes a tolerance, a symmetry that depends only on settings, and a "
        "patience");
  const bool is_symmetric = function_.Is(Truth(arguments[7]), 1);
  arguments.push_back(NewField("sums", {.shape = {2}}));
  for (const bool transposed : {false, true}) {
    for (const char* const name : {"residual", "direction", "image"})
      arguments.push_back(transposed && is_symmetric ? Object(arguments[arguments.size() - 3])
                                                     : NewField(name, {.shape = nodes, .component_axes = 1}));
  }
  return CallPrelude("_sparse_solve", std::move(arguments));
}

Object Lowering::CallSparseRoutine(const Objects& arguments) {
  const Shape& nodes = shapes_[ArrayNamed(arguments[0].name)];
  ir::Instruction solve{.op = ir::Op::kSparseSolve,
                        .operands = {Real(arguments[6].elements[0]), Real(arguments[8].elements[0]),
                                     Truth(arguments[7]), builder_.Int(nodes[0]), builder_.Int(nodes[1]),
                                     builder_.Int(shapes_[ArrayNamed(arguments[4].name)][0])},
                        .results = {builder_.Parameter(ir::Type::kReal)}};
  for (const Object& array : std::span(arguments).first(6))
    solve.arrays.push_back(storage_[ArrayNamed(array.name)]);
  const ir::Value result = solve.results[0];
  builder_.Append(std::move(solve));
  return Object::Number(result);
}

}  // namespace pullback::language
