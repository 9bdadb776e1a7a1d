// Assignments and branches. An early exit sets flags, and what follows it runs unless they are set.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"
#include "core/language/parser.h"

namespace pullback::language {
namespace {

using ir::Op;

// a[i][j, k] as the name a and the indices i, j and k.
struct Path {
  explicit Path(const Expression& target) : root(&target) {
    for (; root->kind == Expression::kSubscript; root = root->operands.data()) {
      is_plain = is_plain && (root == &target ||
                              std::ranges::count(root->operands, Expression::kSlice, &Expression::kind) == 0);
      indices.insert(indices.begin(), root->operands.begin() + 1, root->operands.end());
    }
    is_plain = is_plain && root->kind == Expression::kName;
  }

  const Expression* root;
  std::vector<Expression> indices;
  bool is_plain = true;
};

bool HoldsLambda(const Object& object) {
  return (object.closure != nullptr && object.closure->lambda != nullptr) ||
         std::ranges::any_of(object.items, HoldsLambda);
}

}  // namespace

// What an assignment's name stands for. A large matrix that is passed to a function is not copied, and so
// must not be changed there.
Object Lowering::Changed(const std::string& name) {
  if (!variables_.contains(name) && ArrayNamed(name) >= 0) return {.kind = Object::kArray, .name = name};
  Object object = Lookup(name);
  if (object.kind == Object::kArray &&
      declarations_[ArrayNamed(object.name)].own_axes == std::ssize(shapes_[ArrayNamed(object.name)]))
    Refuse(absl::StrCat(name, " is a copy of ", object.name,
                        ", whose axes are numbers; change that by its own name"));
  return object;
}

void Lowering::Set(const std::string& name, Object value) {
  variables_[name] = {std::move(value), builder_.Bool(true)};
}

void Lowering::SetFlags(std::initializer_list<const char*> names, ir::Value value) {
  for (const char* name : names) Set(name, Object::Number(value));
}

void Lowering::Nested(Action action) {
  if (++nesting_ > 2 * kMaxNesting)
    Refuse(absl::StrCat("branches, loops and early exits may be nested at most ", 2 * kMaxNesting,
                        " deep, through all calls"),
           reason::kTooLarge);
  action();
  --nesting_;
}

void Lowering::Branches(ir::Value condition, Action if_true, Action if_false) {
  condition = builder_.Known(condition);
  if (function_.IsConstant(condition)) return function_.Is(condition, 0) ? if_false() : if_true();
  std::array<Variables, 2> ends;
  std::array<ir::Block, 2> blocks;
  const Variables start = variables_;
  for (int side = 0; side < 2; ++side) {
    variables_ = start;
    blocks[side] = builder_.Branch(condition, side == 0, [&] { Nested(side == 0 ? if_true : if_false); });
    ends[side] = std::exchange(variables_, {});
  }
  for (const auto& [name, variable] : start) function_.Spend(16 + std::ssize(variable.object.Flat()) / 8);
  // A side that has returned reads no more variables.
  const auto ignores = [&](int side, const std::string& name) {
    return name != kResult && name[0] != '<' && function_.Is(ends[side].at(kReturns).object.elements[0], 1);
  };
  std::map<std::string, Object> forms;
  variables_ = ends[0];
  variables_.insert(ends[1].begin(), ends[1].end());
  for (auto& [name, merged] : variables_) {
    for (int side = 0; side < 2; ++side) {
      const auto other = ends[1 - side].find(name);
      if (other == ends[1 - side].end() ||
          (ends[side].contains(name) && (!ignores(side, name) || start.contains(name))))
        continue;
      const Object& model = other->second.object;
      ends[side][name] = {CommonForm(builder_, model, model).value(), builder_.Bool(ignores(side, name)),
                          other->second.problem};
    }
    const Variable& a = ends[0].at(name);
    const Variable& b = ends[1].at(name);
    const std::optional<Object> form = CommonForm(builder_, a.object, b.object);
    merged.problem = a.problem.empty() ? b.problem : a.problem;
    if (!form && merged.problem.empty()) {
      merged.problem = absl::StrCat(name, " is ", a.object.Description(), " in one branch of line ",
                                    program_.source.LineOf(offset_), " and ", b.object.Description(),
                                    " in the other; make them alike");
    }
    if (merged.problem.empty() && (a.is_set != b.is_set || a.object.Flat() != b.object.Flat()))
      forms[name] = *form;
  }
  for (int side = 0; side < 2; ++side) {
    ir::Values yields;
    blocks[side] = builder_.Branch(
        condition, side == 0,
        [&] {
          for (const auto& [name, form] : forms) {
            const Variable& variable = ends[side].at(name);
            yields.push_back(variable.is_set);
            std::ranges::copy(InForm(builder_, variable.object, form), std::back_inserter(yields));
          }
          for (ir::Value& yield : yields) yield = builder_.Known(yield);
        },
        std::move(blocks[side]));
    blocks[side].yields = std::move(yields);
  }
  const ir::Values results = builder_.If(condition, std::move(blocks[0]), std::move(blocks[1]));
  auto next = results.begin();
  for (const auto& [name, form] : forms) {
    variables_[name].is_set = *next++;
    variables_[name].object = form.With(next);
  }
}

void Lowering::Unless(const char* flag, Action action) {
  Branches(
      Flag(flag), [] {},
      [&] {
        SetFlags({kSkips, kBreaks, kReturns}, builder_.Bool(false));
        action();
      });
}

Object Lowering::Choose(ir::Value condition, absl::FunctionRef<Object()> if_true,
                        absl::FunctionRef<Object()> if_false) {
  Branches(condition, [&] { Set(kChoice, if_true()); }, [&] { Set(kChoice, if_false()); });
  Object chosen = Lookup(kChoice);
  variables_.erase(kChoice);
  return chosen;
}

void Lowering::Execute(std::span<const Statement> block) {
  for (size_t i = 0; i < block.size(); ++i) {
    Execute(block[i]);
    if (function_.Is(Flag(kSkips), 0) || i + 1 == block.size()) continue;
    const Place place(*this, block[i].offset);
    return Unless(kSkips, [&] { Execute(block.subspan(i + 1)); });
  }
}

void Lowering::Execute(const Statement& statement) {
  const Place place(*this, statement.offset);
  const ir::Value yes = builder_.Bool(true);
  switch (statement.kind) {
    case Statement::kExpression: {
      const Object unused = Evaluate(statement.value);
      if (unused.kind == Object::kFunction)
        Refuse(absl::StrCat(unused.name, " is not called; write ", unused.name, "()"));
      if (statement.value.kind == Expression::kComparison)
        Refuse("this comparison has no effect; `=` assigns");
      return;
    }
    case Statement::kAssignment: {
      const Object value = Evaluate(statement.value);
      for (const Expression& target : statement.targets) Assign(target, value);
      return;
    }
    case Statement::kUpdate:
      return Update(statement);
    case Statement::kIf:
      return Branches(
          Truth(Evaluate(statement.value)), [&] { Execute(statement.body); },
          [&] { Execute(statement.otherwise); });
    case Statement::kWhile:
      return While(statement);
    case Statement::kFor:
      return For(statement);
    case Statement::kContinue:
      return SetFlags({kSkips}, yes);
    case Statement::kBreak:
      return SetFlags({kSkips, kBreaks}, yes);
    case Statement::kReturn:
      Set(kResult, Evaluate(statement.value));
      return SetFlags({kSkips, kBreaks, kReturns}, yes);
    case Statement::kAssert: {
      const ir::Value holds = Truth(Evaluate(statement.value));
      if (in_prelude_ && function_.Is(holds, 0) && statement.text.find(" takes ") != std::string::npos)
        Refuse(statement.text);
      if (!statement.targets.empty()) return RequireShowing(holds, statement.text, statement.targets[0]);
      return Require(holds, statement.text.empty() ? "the assertion does not hold" : statement.text);
    }
    default:
      Refuse("this belongs outside any function");
  }
}

void Lowering::Assign(const Expression& target, const Object& value) {
  const Place place(*this, target.offset);
  if (target.kind == Expression::kTuple) {
    const Objects items = ItemsOf(value);
    if (items.size() != target.operands.size())
      Refuse(
          absl::StrCat(value.Description(), " cannot be unpacked into ", target.operands.size(), " names"));
    for (size_t i = 0; i < items.size(); ++i) Assign(target.operands[i], items[i]);
    return;
  }
  const Path path(target);
  if (!path.is_plain) Refuse("only a name can be assigned to, with its indices and then any slices");
  const std::string& name = path.root->text;
  const bool is_local = variables_.contains(name);
  if (path.indices.empty() && (is_local || in_prelude_ || ArrayNamed(name) < 0)) {
    if (!is_local && !in_prelude_ &&
        (program_.named_axes.contains(name) || program_.constants.contains(name) ||
         std::ranges::count(program_.settings, name, &SettingSpec::name) > 0))
      Refuse(name + " is a setting, a size or a constant, which no program can change; choose another name");
    // Python would share the first, and read the variables of the second only when it is called.
    if (value.kind == Object::kArray)
      Refuse(absl::StrCat(
          value.name, " is a whole array, which a variable cannot hold; index it, or copy it to a Field"));
    if (HoldsLambda(value)) Refuse("a lambda can only be an argument; use def");
    return Set(name, value);
  }
  const Object root = Changed(name);
  if (root.kind == Object::kArray) {
    const int array = ArrayNamed(root.name);
    return path.indices.empty() ? WriteWhole(Op::kStore, array, value)
                                : Write(Op::kStore, array, Target(array, path.indices), value);
  }
  if (root.kind != Object::kTensor || !is_local)
    Refuse(absl::StrCat(name, " is ", is_local ? root.Description() : "a constant",
                        ", whose items cannot be changed; use a vector from vec or zeros"));
  Set(name, Replaced(root, Select(root.shape, path.indices, name), value));
}

void Lowering::Update(const Statement& statement) {
  const Path path(statement.targets[0]);
  if (!path.is_plain) Refuse("only a name can be assigned to, with its indices and then any slices");
  const std::string& name = path.root->text;
  const std::string& symbol = statement.text;
  const bool is_local = variables_.contains(name);
  const Object root = Changed(name);
  if (root.kind != Object::kArray) {
    if (!is_local) Refuse(name + " is no variable or array, and cannot change");
    if (path.indices.empty()) return Set(name, Binary(symbol, root, Evaluate(statement.value)));
    if (root.kind != Object::kTensor)
      Refuse(absl::StrCat(name, " is ", root.Description(),
                          ", whose items cannot be changed; use a vector from vec or zeros"));
    const Selection selection = Select(root.shape, path.indices, name);
    return Set(name,
               Replaced(root, selection, Binary(symbol, Pick(root, selection), Evaluate(statement.value))));
  }
  const int array = ArrayNamed(root.name);
  const Selection selection = Target(array, path.indices);
  if (symbol != "+" && symbol != "-") {
    const Object old = Read(array, selection);
    return Write(Op::kStore, array, selection, Binary(symbol, old, Evaluate(statement.value)));
  }
  const int earlier_writes = writes_[array];
  const Object term = Evaluate(statement.value);
  if (writes_[array] != earlier_writes)
    Refuse(absl::StrCat("the right side changes ", root.name, " too; compute it on a line of its own"));
  Write(Op::kAccumulate, array, selection,
        symbol == "+" ? term : Binary("-", Object::Number(builder_.Int(0)), term));
}

}  // namespace pullback::language
