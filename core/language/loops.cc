// A short loop of constant length is written out, so that its index is a constant.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/language/lowering.h"

namespace pullback::language {
namespace {

using ir::Op;

constexpr int64_t kMaxUnrolledTrips = 64;
constexpr int64_t kMaxUnrolledSize = 1000;
// A loop over a stencil's width or a vector's axes gains most.
constexpr int64_t kFewTrips = 4;
constexpr int64_t kMaxSizeOfFewTrips = 6000;
constexpr size_t kMaxParallelAxes = 4;

void FindAssigned(const Expression& target, std::set<std::string>& names) {
  if (target.kind == Expression::kName) names.insert(target.text);
  if (target.kind == Expression::kSubscript) FindAssigned(target.operands[0], names);
  for (size_t i = 0; target.kind == Expression::kTuple && i < target.operands.size(); ++i)
    FindAssigned(target.operands[i], names);
}

void FindAssigned(const Statement& statement, std::set<std::string>& names) {
  for (const Expression& target : statement.targets) FindAssigned(target, names);
  for (const auto* block : {&statement.body, &statement.otherwise}) {
    for (const Statement& inner : *block) FindAssigned(inner, names);
  }
}

// The variables that a loop changes. One that stands for an array stays what it is.
std::set<std::string> ChangedBy(const Statement& loop, const Variables& variables) {
  std::set<std::string> names;
  FindAssigned(loop, names);
  std::erase_if(names, [&](const std::string& name) {
    return !variables.contains(name) || variables.at(name).object.kind == Object::kArray;
  });
  return names;
}

// Such a loop goes over a structure, and its index gains nothing by being a constant.
bool ReadsATable(const ir::Function& function, const ir::Block& block) {
  return std::ranges::any_of(ir::Effects(block).reads,
                             [&](int array) { return function.arrays[array].table != nullptr; });
}

}  // namespace

void Lowering::For(const Statement& loop) {
  const Expression& items = loop.value;
  const std::string callee =
      items.kind == Expression::kCall && items.names.empty() ? items.operands[0].text : "";
  if (callee == "range" || callee == "parallel") {
    const Objects arguments = EvaluateAll(std::span(items.operands).subspan(1));
    callee == "range" ? ForRange(loop, arguments) : ForParallel(loop, arguments);
  } else {
    for (const Object& item : ItemsOf(Evaluate(items))) Unless(kBreaks, [&] { Iterate(loop, item); });
  }
  SetFlags({kSkips, kBreaks}, Flag(kReturns));
}

void Lowering::Iterate(const Statement& loop, const Object& item) {
  const Expression& target = loop.targets[0];
  // Unlike an assignment, a loop may go through arrays.
  if (item.kind == Object::kArray && target.kind == Expression::kName &&
      (in_prelude_ || ArrayNamed(target.text) < 0)) {
    Set(target.text, item);
  } else {
    Assign(target, item);
  }
  Execute(loop.body);
}

void Lowering::ForRange(const Statement& loop, const Objects& arguments) {
  if (arguments.empty() || arguments.size() > 3) Refuse("range takes 1 to 3 arguments");
  const auto argument = [&](size_t i) { return Whole(arguments[i], "an argument of range"); };
  const ir::Value start = arguments.size() > 1 ? argument(0) : builder_.Int(0);
  const ir::Value stop = argument(arguments.size() > 1 ? 1 : 0);
  const ir::Value stride = arguments.size() > 2 ? argument(2) : builder_.Int(1);
  // ⌈(stop − start) / stride⌉.
  const ir::Value span =
      function_.Is(stride, 1)
          ? Arithmetic("-", stop, start)
          : builder_.Pure(Op::kNegate, Arithmetic("//", Arithmetic("-", start, stop), stride));
  const ir::Value count = builder_.Pure(Op::kMax, span, builder_.Int(0));
  const auto iterate = [&](ir::Value iteration) {
    Iterate(loop,
            Object::Number(builder_.Pure(Op::kAdd, start, builder_.Pure(Op::kMultiply, iteration, stride))));
  };
  if (function_.Is(count, 0)) return;
  if (function_.IsConstant(count) && function_.IntOf(count) <= kMaxUnrolledTrips) {
    const int64_t trips = function_.IntOf(count);
    const Variables before = variables_;
    ir::Block first = builder_.Branch(builder_.Bool(true), true, [&] { iterate(builder_.Int(0)); });
    if (trips == 1 ||
        (!Contains(first, Op::kParallel) && !ReadsATable(function_, first) &&
         SizeOf(first) * trips <= (trips <= kFewTrips ? kMaxSizeOfFewTrips : kMaxUnrolledSize))) {
      builder_.Splice(std::move(first));
      for (int64_t trip = 1; trip < trips; ++trip) Unless(kBreaks, [&] { iterate(builder_.Int(trip)); });
      return;
    }
    variables_ = before;
  }
  Loop(loop, count, iterate);
}

void Lowering::While(const Statement& loop) {
  Loop(loop, builder_.Int(int64_t{1} << 52), [&](ir::Value /*iteration*/) {
    Branches(
        Truth(Evaluate(loop.value)), [&] { Execute(loop.body); },
        [&] { SetFlags({kBreaks}, builder_.Bool(true)); });
  });
  SetFlags({kSkips, kBreaks}, Flag(kReturns));
}

void Lowering::Loop(const Statement& loop, ir::Value count, absl::FunctionRef<void(ir::Value)> body) {
  while (!TryLoop(loop, count, body)) continue;
}

// Fails if an iteration ends with a variable in a wider form than it started in, and widens it for next time.
bool Lowering::TryLoop(const Statement& loop, ir::Value count, absl::FunctionRef<void(ir::Value)> body) {
  const std::set<std::string> changed = ChangedBy(loop, variables_);
  Variables before = variables_;
  ir::Values first;
  ir::Values parameters = {builder_.Counter(count)};
  ir::Values yields;
  std::vector<std::pair<std::string, Object>> carried;
  const auto carry = [&](const std::string& name, const Variable& start) {
    ir::Values values = start.object.Flat();
    values.push_back(start.is_set);
    for (const ir::Value value : values) parameters.push_back(builder_.Parameter(TypeOf(value)));
    first.insert(first.end(), values.begin(), values.end());
    carried.emplace_back(name, start.object);
    ir::Values::const_iterator next = parameters.end() - std::ssize(values);
    return Variable{start.object.With(next),
                    function_.Is(start.is_set, 1) ? start.is_set : parameters.back()};
  };
  for (const std::string& name : changed) {
    if (before[name].problem.empty()) variables_[name] = carry(name, before[name]);
  }
  std::map<std::string, Object> widened;
  bool fits = true;
  ir::Block block = builder_.Build([&] {
    Nested([&] { body(parameters[0]); });
    yields = {builder_.Pure(Op::kNot, Flag(kBreaks))};
    for (const auto& [name, start] : carried) {
      const Variable& end = variables_.at(name);
      const std::optional<Object> form =
          end.problem.empty() ? CommonForm(builder_, start, end.object) : std::nullopt;
      const auto types = [&](const Object& object) { return CommonForm(builder_, object, object)->Flat(); };
      if (!form) {
        before[name].problem =
            !end.problem.empty() ? end.problem
                                 : absl::StrCat(name, " is ", start.Description(),
                                                " before the loop of line ", program_.source.LineOf(offset_),
                                                " and ", end.object.Description(), " in it; make them alike");
      } else if (form->Flat() != types(start)) {
        widened[name] = *form;
      } else {
        std::ranges::copy(InForm(builder_, end.object, *form), std::back_inserter(yields));
        yields.push_back(end.is_set);
        continue;
      }
      fits = false;
    }
    // Those that the loop is the first to set, and a return from inside it.
    for (const auto& [name, end] : variables_) {
      const bool is_new = !before.contains(name) || name == kReturns || name == kResult ||
                          (!before[name].problem.empty() && changed.contains(name));
      if (!fits || !is_new) continue;
      if (!end.problem.empty() || (before.contains(name) && !before[name].problem.empty())) {
        before.try_emplace(name, end);
        continue;
      }
      const Object zeros = CommonForm(builder_, end.object, end.object).value();
      const Variable earlier = carry(name, {zeros, builder_.Bool(false)});
      const ir::Values values = end.object.Flat();
      const ir::Values old = earlier.object.Flat();
      for (size_t i = 0; i < values.size(); ++i)
        yields.push_back(builder_.Pure(Op::kSelect, end.is_set, values[i], old[i]));
      yields.push_back(builder_.Pure(Op::kOr, end.is_set, earlier.is_set));
    }
  });
  variables_ = std::move(before);
  for (const auto& [name, form] : widened) {
    const ir::Values values = InForm(builder_, variables_[name].object, form);
    auto next = values.begin();
    variables_[name].object = form.With(next);
  }
  if (!fits) return false;
  block.parameters = std::move(parameters);
  block.yields = std::move(yields);
  const ir::Values results = builder_.Loop(count, std::move(first), std::move(block), SiteOf(""));
  auto next = results.begin() + 1;
  for (const auto& [name, form] : carried) {
    Object object = form.With(next);
    variables_[name] = {std::move(object), name == kReturns ? builder_.Bool(true) : *next};
    ++next;
  }
  return true;
}

void Lowering::ForParallel(const Statement& loop, const Objects& arguments) {
  if (!extents_.empty())
    Refuse(
        "parallel loops do not nest; give one loop both indices, as in `for i, j in parallel(H, W)`, or use "
        "range inside");
  if (in_derivative_) Refuse("a function for grad or spectral cannot have a parallel loop; use range");
  if (arguments.empty() || arguments.size() > kMaxParallelAxes)
    Refuse(absl::StrCat("parallel takes 1 to ", kMaxParallelAxes, " sizes"));
  const Expression& target = loop.targets[0];
  if ((target.kind == Expression::kTuple ? target.operands.size() : 1) != arguments.size())
    Refuse(
        "parallel takes a size for each index, and each index starts at 0; add any offset inside the loop");
  Shape extents;
  for (const Object& argument : arguments)
    extents.push_back(std::max<int64_t>(WholeConstant(argument, "a size of parallel"), 0));
  if (ElementCount(extents) > 8 * kMaxValues)
    Refuse(absl::StrCat("a parallel loop may have at most ", 8 * kMaxValues, " iterations"),
           reason::kTooLarge);
  const int line = program_.source.LineOf(offset_);
  const auto private_to_loop = [&](const std::string& name) {
    return Variable{
        .is_set = builder_.Bool(true),
        .problem = absl::StrCat(name, " is set in the parallel loop of line ", line,
                                ", so each iteration has its own; to sum over the loop, declare `", name,
                                ": Field`")};
  };
  for (const std::string& name : ChangedBy(loop, variables_)) variables_[name] = private_to_loop(name);
  Variables after = variables_;
  const int site = SiteOf("");
  builder_.Parallel(
      extents_ = extents,
      [&](const ir::Values& indices) {
        Objects items;
        for (const ir::Value index : indices) items.push_back(Object::Number(index));
        Iterate(loop, target.kind == Expression::kTuple ? Object::Tuple(items) : items[0]);
        if (!function_.Is(Flag(kBreaks), 0))
          Refuse("a parallel loop cannot end early; use continue, or range in place of parallel");
      },
      site);
  extents_.clear();
  for (const auto& entry : variables_) after.try_emplace(entry.first, private_to_loop(entry.first));
  variables_ = std::move(after);
}

}  // namespace pullback::language
