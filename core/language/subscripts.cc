// Reading and writing the elements of arrays, and of vectors and matrices.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {

using ir::Op;
using ir::Role;

ir::Values Lowering::Selection::At(int64_t element) const {
  ir::Values chosen(indices.size());
  for (size_t axis = indices.size(); axis-- > 0; element /= std::ssize(indices[axis]))
    chosen[axis] = indices[axis][element % std::ssize(indices[axis])];
  return chosen;
}

Lowering::Selection Lowering::Select(const Shape& shape, std::span<const Expression> indices,
                                     const std::string& name) {
  Selection selection;
  const auto check_room = [&] {
    if (selection.indices.size() == shape.size())
      Refuse(absl::StrCat(name, " has ", shape.size(), shape.size() == 1 ? " axis" : " axes",
                          ", so this is too many indices"),
             reason::kWrongShape);
  };
  const auto add_range = [&](int64_t start, int64_t stop, int64_t stride) {
    selection.shape.push_back(std::max<int64_t>((stop - start + stride - 1) / stride, 0));
    CheckElements(selection.shape);
    ir::Values& range = selection.indices.emplace_back();
    for (int64_t index = start; index < stop; index += stride) range.push_back(builder_.Int(index));
  };
  for (const Expression& index : indices) {
    check_room();
    if (index.kind == Expression::kSlice) {
      const int64_t size = shape[selection.indices.size()];
      std::array<int64_t, 3> parts = {0, size, 1};
      for (int i = 0; i < 3; ++i) {
        if (index.operands[i].kind != Expression::kNone)
          parts[i] = WholeConstant(Evaluate(index.operands[i]), "a slice");
      }
      if (parts[0] < 0 || parts[1] < 0 || parts[1] > size || parts[2] < 1)
        Refuse(absl::StrCat("a slice of ", name, " must count up, from 0 to at most ", size));
      add_range(parts[0], parts[1], parts[2]);
      continue;
    }
    // A tuple or a vector of integers gives an index for each of several axes.
    const Object given = Evaluate(index);
    for (const Object& item : given.is_number() ? Objects{given} : ItemsOf(given)) {
      check_room();
      const size_t axis = selection.indices.size();
      const ir::Value value = Whole(item, "an index of " + name);
      const bool fits = builder_.BoundsOf(value).Within(0, static_cast<double>(shape[axis] - 1));
      const std::string where = shape.size() == 1 ? name : absl::StrCat("axis ", axis, " of ", name);
      selection.indices.push_back(
          {fits ? value
                : builder_.Index(
                      value, shape[axis],
                      SiteOf(absl::StrCat("is outside ", where, ", which has size ", shape[axis])))});
    }
  }
  while (selection.indices.size() < shape.size()) add_range(0, shape[selection.indices.size()], 1);
  return selection;
}

ir::Value Lowering::Offset(const Shape& shape, const ir::Values& indices) {
  ir::Value offset = builder_.Int(0);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset = builder_.Pure(Op::kAdd, builder_.Pure(Op::kMultiply, offset, builder_.Int(shape[axis])),
                           indices[axis]);
  return offset;
}

// Values live in registers, so an index that is no constant chooses among them.
Object Lowering::Pick(const Object& tensor, const Selection& selection) {
  Object picked{Object::kTensor, selection.shape};
  for (int64_t element = 0; element < ElementCount(selection.shape); ++element) {
    const ir::Value offset = Offset(tensor.shape, selection.At(element));
    const bool is_known = function_.IsConstant(offset);
    ir::Value value = tensor.elements[is_known ? function_.IntOf(offset) : 0];
    for (int64_t i = 1; !is_known && i < std::ssize(tensor.elements); ++i, ++work_)
      value = builder_.Pure(Op::kSelect, builder_.Pure(Op::kEqual, offset, builder_.Int(i)),
                            tensor.elements[i], value);
    picked.elements.push_back(value);
    CheckSize();
  }
  return picked;
}

Object Lowering::Replaced(const Object& tensor, const Selection& selection, const Object& value) {
  const Object given = Fit(value, selection.shape);
  const ir::Type type = Wider(TypeOf(tensor.elements[0]), TypeOf(given.elements[0]));
  Object result = tensor;
  for (ir::Value& element : result.elements) element = Widen(builder_, element, type);
  for (int64_t element = 0; element < std::ssize(given.elements); ++element) {
    const ir::Value offset = Offset(tensor.shape, selection.At(element));
    const ir::Value next = Widen(builder_, given.elements[element], type);
    if (function_.IsConstant(offset)) result.elements[function_.IntOf(offset)] = next;
    for (int64_t i = 0; !function_.IsConstant(offset) && i < std::ssize(result.elements); ++i, ++work_)
      result.elements[i] = builder_.Pure(Op::kSelect, builder_.Pure(Op::kEqual, offset, builder_.Int(i)),
                                         next, result.elements[i]);
    CheckSize();
  }
  return result;
}

Object Lowering::Fit(const Object& value, const Shape& shape) {
  Object tensor = Tensor(value);
  if (!IsSuffix(tensor.shape, shape))
    Refuse(
        absl::StrCat(tensor.Description(), " does not fit in ", Object{Object::kTensor, shape}.Description()),
        reason::kWrongShape);
  for (size_t i = 0; std::ssize(tensor.elements) < ElementCount(shape); ++i)
    tensor.elements.push_back(tensor.elements[i]);
  tensor.shape = shape;
  return tensor;
}

Object Lowering::Subscript(const Object& object, std::span<const Expression> indices,
                           const std::string& name) {
  if (indices.empty()) return object;
  if (object.kind == Object::kArray) {
    const int array = ArrayNamed(object.name);
    return Read(array, Select(shapes_[array], indices, object.name));
  }
  if (object.kind == Object::kTensor) return Pick(object, Select(object.shape, indices, name));
  if (object.kind != Object::kTuple || object.items.empty())
    Refuse(absl::StrCat(name, " is ", object.Description(), ", which takes no index"));
  const Selection selection = Select({std::ssize(object.items)}, indices.first(1), name);
  const ir::Value index = selection.indices[0][0];
  if (!function_.IsConstant(index)) {
    const Object stacked = Stack(object.items);
    Selection rows = Select(stacked.shape, {}, name);
    rows.indices[0] = {index};
    rows.shape.erase(rows.shape.begin());
    return Subscript(Pick(stacked, rows), indices.subspan(1), name);
  }
  Objects items;
  for (const ir::Value item : selection.indices[0]) items.push_back(object.items[function_.IntOf(item)]);
  return Subscript(selection.shape.empty() ? items[0] : Object::Tuple(items), indices.subspan(1), name);
}

Object Lowering::Read(int array, const Selection& selection) {
  const Declaration& declared = declarations_[array];
  if (declared.kind == Declaration::kOutput && entry_ != "observe")
    Refuse(declared.name + " is an Output, which only observe() has; use a Field or a State");
  RequirePresent(array);
  Object tensor{Object::kTensor, selection.shape};
  const auto stored_axes = std::ssize(function_.arrays[array].shape);
  for (int64_t element = 0; element < ElementCount(selection.shape); ++element, ++work_) {
    const ir::Values indices = selection.At(element);
    tensor.elements.push_back(
        builder_.Load(storage_[array], {indices.end() - stored_axes, indices.end()}, SiteOf("")));
  }
  return tensor;
}

Lowering::Selection Lowering::Target(int array, std::span<const Expression> indices) {
  const Declaration& declared = declarations_[array];
  const std::string& name = declared.name;
  if (shapes_.empty()) Refuse(name + " has no value yet here");
  if (function_.arrays[array].role == Role::kInput)
    Refuse(name + " is an input, which is constant; make it a State or a Field, or choose another name");
  if (declared.kind == Declaration::kOutput && entry_ != "observe")
    Refuse(name + " is an Output, which only observe() can fill; use a Field or a State");
  if (declared.kind == Declaration::kState && entry_ == "observe")
    Refuse(absl::StrCat("observe() cannot change the State ", name,
                        ", since it runs only at the frames that are asked for"));
  if (in_derivative_)
    Refuse(absl::StrCat("a function for grad or spectral cannot change ", name,
                        "; return the value, or choose another name for the variable"));
  if (array == unknown_)
    Refuse(name + " is the unknown of solve, which the residual's function and an inverse cannot change");
  RequirePresent(array);
  ++writes_[array];
  return Select(shapes_[array], indices, name);
}

void Lowering::Write(Op op, int array, const Selection& selection, const Object& value, bool is_checked) {
  Object given = Fit(value, selection.shape);
  ir::Value finite = builder_.Bool(true);
  for (ir::Value& element : given.elements) {
    element = Real(element);
    finite =
        builder_.Pure(Op::kAnd, finite,
                      builder_.Pure(Op::kLess, builder_.Pure(Op::kAbs, element), builder_.Real(INFINITY)));
  }
  // Newton's method may try a point where the residual is not finite.
  if (declarations_[array].kind == Declaration::kState && unknown_ < 0 && !in_method_ && !is_checked)
    Require(finite, absl::StrCat(declarations_[array].name, " is not finite; ", program_.cure),
            reason::kNotFinite);
  for (int64_t element = 0; element < std::ssize(given.elements); ++element, ++work_)
    builder_.Write(op, storage_[array], selection.At(element), given.elements[element], SiteOf(""));
}

void Lowering::WriteWhole(Op op, int array, const Object& value) {
  const Shape shape = shapes_.empty() ? Shape{} : shapes_[array];
  const int source = value.kind == Object::kArray ? ArrayNamed(value.name) : -1;
  const auto leading = std::ssize(shape) - function_.arrays[array].component_axes;
  if (leading == 0 || !extents_.empty() ||
      (source < 0 && std::ssize(Tensor(value).shape) > std::ssize(shape) - leading))
    return Write(op, array, Target(array, {}), value);
  if (source >= 0 && shapes_[source] != shape)
    Refuse(absl::StrCat(value.name, " has shape ", ShapeText(shapes_[source]), ", but this array has ",
                        ShapeText(shape)),
           reason::kWrongShape);
  const std::vector<Expression> first(leading, {.kind = Expression::kNumber, .is_whole = true});
  const int site = SiteOf("");
  builder_.Parallel(
      extents_ = Shape(shape.begin(), shape.begin() + leading),
      [&](const ir::Values& indices) {
        Selection selection = Target(array, first);
        for (size_t axis = 0; axis < indices.size(); ++axis) selection.indices[axis] = {indices[axis]};
        Write(op, array, selection, source >= 0 ? Read(source, selection) : value,
              source >= 0 && declarations_[source].kind == Declaration::kState);
      },
      site);
  extents_.clear();
}

}  // namespace pullback::language
