#include "core/language/lower.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/ir/accesses.h"
#include "core/ir/dead_code.h"
#include "core/ir/rewriter.h"
#include "core/language/lowering.h"
#include "core/scene/domain.h"

namespace pullback::language {
namespace {

using ir::Op;
using ir::Role;

constexpr int kMaxDepth = 700;
// Loops are tried more than once, and much is folded away.
constexpr int64_t kMaxWork = 20 * kMaxOperations;
constexpr int64_t kMaxSmallArray = 64;
// With its padding, an offset still fits in 32 bits.
constexpr int64_t kMaxFieldValues = 5 * kMaxValues;

}  // namespace

Lowering::Place::Place(Lowering& lowering, size_t offset)
    : lowering_(lowering), outer_offset_(lowering.offset_) {
  if (!lowering.in_prelude_) lowering.offset_ = offset;
  ++lowering.work_;
  lowering.CheckSize();
  if (++lowering.depth_ > kMaxDepth)
    lowering.Refuse(
        absl::StrCat("calls, blocks and operators may be nested at most ", kMaxDepth, " deep in all"),
        reason::kTooLarge);
}

Lowering::Place::~Place() {
  --lowering_.depth_;
  lowering_.offset_ = outer_offset_;
}

void Lowering::Refuse(const std::string& problem, const char* reason) const {
  throw Refusal{program_.source.ErrorAt(offset_, reason, problem)};
}

void Lowering::CheckSize() const {
  if (std::max(work_, std::ssize(function_.values) * 4) <= kMaxWork) return;
  Refuse(absl::StrCat("with its calls written out, the program has more than ", kMaxOperations,
                      " operations; use loops over arrays in place of repeated calls and large matrices"),
         reason::kTooLarge);
}

void Lowering::CheckElements(const Shape& shape) const {
  const int64_t count = ElementCount(shape);
  if (shape.size() > 2 || count > kMaxElements) {
    Refuse(absl::StrCat("this is ", ShapeText(shape), " numbers at once, but a value is at most a matrix of ",
                        kMaxElements, "; give more indices, as in `for i in parallel(N): ... x[i]`"),
           reason::kTooLarge);
  }
  if (count == 0) Refuse("a vector or matrix cannot be empty");
}

int Lowering::SiteOf(const std::string& problem, const char* reason, char shown) {
  const auto [entry, is_new] =
      site_numbers_.try_emplace(Site{offset_, reason, problem, extents_, shown}, sites_.size());
  if (is_new) sites_.push_back(entry->first);
  return entry->second;
}

void Lowering::Require(ir::Value condition, const std::string& problem, const char* reason) {
  if (!function_.Is(builder_.Known(condition), 1)) builder_.Check(condition, SiteOf(problem, reason));
}

void Lowering::RequireShowing(ir::Value condition, const std::string& problem, const Expression& number) {
  const char format = problem[problem.find('%') + 1];
  // Python works the number out only for a failure.
  Branches(
      condition, [] {},
      [&] {
        const Object shown = Tensor(Evaluate(number));
        if (!shown.is_number()) Refuse("a message shows one number, but this is " + shown.Description());
        builder_.Check(builder_.Bool(false), SiteOf(problem, reason::kSimulationFailed, format),
                       format == 'd' ? Whole(shown, "the number for %d") : Real(shown.elements[0]));
      });
}

int Lowering::ArrayNamed(const std::string& name) const {
  const auto found = std::ranges::find(declarations_, name, &Declaration::name);
  return found == declarations_.end() ? -1 : static_cast<int>(found - declarations_.begin());
}

const BoundInput* Lowering::TableOf(const Object& object) const {
  if ((object.kind != Object::kArray && object.kind != Object::kNone) || problem_ == nullptr) return nullptr;
  const auto input = problem_->inputs.find(object.name);
  return input != problem_->inputs.end() && input->second.spec->table ? &input->second : nullptr;
}

std::set<int64_t> Lowering::ValuesOf(const BoundInput& table) {
  if (ElementCount(table.full_shape) == 0) return {};
  std::set<int64_t> values;
  table.values.Visit([&](const auto held) {
    for (const auto value : held) values.insert(static_cast<int64_t>(value));
  });
  return values;
}

bool Lowering::IsPresent(int array) const {
  const Declaration& declared = declarations_[array];
  return declared.kind == Declaration::kField || problem_->inputs.contains(declared.name) ||
         problem_->outputs.contains(declared.name) || linkage_.tables.contains(declared.name);
}

void Lowering::RequirePresent(int array) const {
  if (declarations_[array].name == program_.control && !has_actuated_)
    Refuse(program_.control +
           " has no values until step() has called actuate(); to observe them, copy them to a State");
  if (!IsPresent(array)) RefuseAbsent(declarations_[array].name);
}

void Lowering::RefuseAbsent(const std::string& name) const {
  Refuse(absl::StrCat("this scene has no ", name, "; use it only under `if given(...):`"),
         reason::kMissingField);
}

bool Lowering::IsSetting(const Expression& name) const {
  return name.kind == Expression::kName && problem_ != nullptr && !in_prelude_ &&
         !variables_.contains(name.text) &&
         std::ranges::count(program_.settings, name.text, &SettingSpec::name) > 0;
}

bool Lowering::IsDomain(const std::string& setting) const {
  return std::ranges::find(program_.settings, setting, &SettingSpec::name)->type == SettingType::kDomain;
}

Object Lowering::DomainPart(const std::string& setting, const std::string& part) {
  if (!problem_->settings.contains(setting)) RefuseAbsent(setting);
  const GridDomain domain = DomainOf(*problem_, setting);
  if (part == "cell") return Object::Number(builder_.Real(domain.cell));
  if (part != "low" && part != "high" && part != "cells")
    Refuse("a Domain has .low, .high, .cell and .cells", reason::kUnknownName);
  Object vector{Object::kTensor, {std::ssize(domain.low)}};
  for (size_t axis = 0; axis < domain.low.size(); ++axis)
    vector.elements.push_back(part == "cells"
                                  ? builder_.Int(domain.cells[axis])
                                  : builder_.Real((part == "low" ? domain.low : domain.high)[axis]));
  return vector;
}

std::optional<Object> Lowering::Global(const std::string& name) {
  if (const auto function = program_.functions.find(name); function != program_.functions.end())
    return Object{.kind = Object::kFunction,
                  .name = name,
                  .closure = std::make_shared<Closure>(Closure{&function->second})};
  if (name == program_.linkage)
    Refuse(absl::StrCat(name, " is a linkage; use its tables, as in ", name, ".islands"));
  if (const auto constant = program_.constants.find(name); constant != program_.constants.end()) {
    if (std::ranges::count(calls_, &constant->second) > 0) Refuse(name + " is defined by itself");
    calls_.push_back(&constant->second);
    Variables outer = std::exchange(variables_, {});
    SetFlags({kSkips, kBreaks, kReturns}, builder_.Bool(false));
    Object value = Evaluate(constant->second);
    variables_ = std::move(outer);
    calls_.pop_back();
    if (!std::ranges::all_of(value.Flat(), [&](ir::Value element) { return function_.IsConstant(element); }))
      Refuse(name + " is set outside any function, so it may use only numbers, settings and sizes");
    return value;
  }
  const int array = ArrayNamed(name);
  const auto setting = std::ranges::find(program_.settings, name, &SettingSpec::name);
  if (array < 0 && setting == program_.settings.end() && !program_.named_axes.contains(name))
    return std::nullopt;
  // In an axis, only what TableOf tells of it is known.
  if (Object table{.name = name}; shapes_.empty() && TableOf(table) != nullptr) return table;
  if (problem_ == nullptr || array >= std::ssize(shapes_))
    Refuse(name + " has no value yet here; use a number");
  if (array >= 0) {
    RequirePresent(array);
    const Object whole{.kind = Object::kArray, .name = name};
    const Shape& shape = shapes_[array];
    const bool is_value = declarations_[array].own_axes == std::ssize(shape) && shape.size() <= 2 &&
                          ElementCount(shape) <= kMaxSmallArray;
    return is_value ? Tensor(whole) : whole;
  }
  if (setting == program_.settings.end()) return Object::Number(builder_.Int(problem_->sizes.at(name)));
  if (name == "start_step" && entry_ != "step")
    Refuse("only step() knows the clock; keep the time in a State");
  if (name == "start_step") return Object::Number(function_.body.parameters[1]);
  if (!problem_->settings.contains(name)) RefuseAbsent(name);
  if (setting->type == SettingType::kDomain)
    Refuse(absl::StrCat(name, " is a Domain; use its parts, as in ", name, ".cell"));
  if (setting->type == SettingType::kChoice)
    return Object{.kind = Object::kWord, .name = problem_->Choice(name)};
  if (setting->type == SettingType::kBoolean) return Object::Number(builder_.Bool(problem_->Flag(name)));
  return Object::Number(builder_.Constant(
      setting->type == SettingType::kInteger ? ir::Type::kInt : ir::Type::kReal, problem_->Number(name)));
}

Object Lowering::Lookup(const std::string& name) {
  if (const auto local = variables_.find(name); local != variables_.end()) {
    if (!local->second.problem.empty()) Refuse(local->second.problem);
    if (local->second.object.kind != Object::kNone)
      Require(local->second.is_set,
              name + " has not been set here; give it a value before the branch or loop");
    return local->second.object;
  }
  if (std::optional<Object> global = in_prelude_ ? std::nullopt : Global(name)) return *std::move(global);
  if (name == "pi" || name == "inf")
    return Object::Number(builder_.Real(name == "pi" ? std::numbers::pi : INFINITY));
  if (name == "_epsilon") return Object::Number(builder_.Real(dtype_ == DType::kFloat32 ? 0x1p-23 : 0x1p-52));
  if (in_prelude_ || !name.starts_with('_')) {
    if (const auto function = Prelude().find(name); function != Prelude().end())
      return {.kind = Object::kFunction,
              .name = name,
              .closure = std::make_shared<Closure>(Closure{&function->second, nullptr, true})};
    if (Builtins().contains(name)) return {.kind = Object::kFunction, .name = name};
  }
  if (name == "math" || name == "np" || name == "numpy" || name == "ti" || name == "wp" || name == "jnp")
    Refuse(absl::StrCat("a program has no modules; leave out `", name, ".`"), reason::kUnknownName);
  if (name == "k" || name == "t")
    Refuse(name + " is an argument of step(); pass it on, or keep it in a State for observe()",
           reason::kUnknownName);
  static const std::map<std::string, const char*> kCures = {
      {"clip", "use clamp(x, low, high)"}, {"maximum", "use max(a, b)"},
      {"minimum", "use min(a, b)"},        {"print", "declare an Output, and fill it in observe()"},
      {"round", "use floor(x + 0.5)"},     {"where", "write `a if condition else b`"}};
  if (kCures.contains(name))
    Refuse(absl::StrCat("there is no ", name, " here; ", kCures.at(name)), reason::kUnknownName);
  std::vector<std::string> known = {"pi"};
  for (const auto& names : {KeysOf(variables_), KeysOf(program_.functions), KeysOf(program_.constants),
                            KeysOf(program_.named_axes), KeysOf(Prelude()), KeysOf(Builtins())})
    std::ranges::copy_if(names, std::back_inserter(known),
                         [](const std::string& other) { return other[0] != '_' && other[0] != '<'; });
  for (const Declaration& array : declarations_) known.push_back(array.name);
  for (const SettingSpec& setting : program_.settings) known.push_back(setting.name);
  throw Refusal{program_.source.ErrorAt(
      offset_, UnknownName(program_.source.field, name, "name that is defined here", known))};
}

Object Lowering::Call(const Object& function, Objects arguments, const std::vector<std::string>& keywords) {
  if (function.kind != Object::kFunction)
    Refuse(function.Description() + " cannot be called; an index goes in square brackets");
  const auto check_count = [&](size_t least, size_t most) {
    if (arguments.size() >= least && arguments.size() <= most) return;
    Refuse(absl::StrCat(function.name, " takes ", least,
                        most > least ? (most > 99 ? " or more" : absl::StrCat(" to ", most)) : "",
                        most == 1 ? " argument" : " arguments", ", but has ", arguments.size()));
  };
  if (function.closure == nullptr) {
    if (!keywords.empty()) Refuse(function.name + " takes no argument by name");
    if (!function.items.empty()) {
      if (function.name == "grad") return Gradient(function.items[0], arguments);
      arguments.insert(arguments.end(), function.items.begin() + 1, function.items.end());
      return Call(function.items[0], std::move(arguments));
    }
    const Builtin& builtin = Builtins().at(function.name);
    check_count(builtin.least, builtin.most);
    return builtin.call(*this, arguments);
  }
  const Closure& closure = *function.closure;
  const Statement* const definition = closure.function;
  const void* const identity = definition != nullptr ? static_cast<const void*>(definition) : closure.lambda;
  if (!closure.in_prelude && std::ranges::count(calls_, identity) > 0)
    Refuse(function.name + " calls itself, which a program may not do; use a loop");
  const std::vector<std::string>& parameters =
      definition != nullptr ? definition->parameters : closure.lambda->names;
  const size_t required = parameters.size() - (definition != nullptr ? definition->targets.size() : 0);
  check_count(required, parameters.size());
  const size_t positional = arguments.size() - keywords.size();
  std::map<std::string, Object> given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = i < positional ? parameters[i] : keywords[i - positional];
    if (std::ranges::count(parameters, name) == 0)
      Refuse(absl::StrCat(function.name, " has no argument called ", name));
    if (closure.in_prelude && !function.name.starts_with('_') && arguments[i].kind != Object::kFunction)
      arguments[i] = Tensor(arguments[i]);
    if (!given.try_emplace(name, std::move(arguments[i])).second) Refuse(name + " is given twice");
  }
  calls_.push_back(identity);
  Variables outer = std::exchange(variables_, closure.captured);
  const bool was_in_prelude = std::exchange(in_prelude_, closure.in_prelude);
  SetFlags({kSkips, kBreaks, kReturns}, builder_.Bool(false));
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (given.contains(parameters[i])) continue;
    if (i < required) Refuse(absl::StrCat(function.name, " needs its argument ", parameters[i]));
    given[parameters[i]] = Evaluate(definition->targets[i - required]);
  }
  variables_.erase(kResult);
  for (auto& [name, value] : given) Set(name, std::move(value));
  if (definition != nullptr) Execute(definition->body);
  Object result = definition == nullptr          ? Evaluate(closure.lambda->operands[0])
                  : variables_.contains(kResult) ? Lookup(kResult)
                                                 : Object();
  in_prelude_ = was_in_prelude;
  variables_ = std::move(outer);
  calls_.pop_back();
  return result;
}

Object Lowering::CallPrelude(const std::string& name, Objects arguments) {
  const auto closure = std::make_shared<Closure>(Closure{&Prelude().at(name), nullptr, true});
  return Call({.kind = Object::kFunction, .name = name, .closure = closure}, std::move(arguments));
}

void Lowering::DeclareArrays(const std::set<std::string>& driven) {
  if (!program_.control.empty()) DeclareControl();
  if (!program_.linkage.empty()) DeclareLinkage();
  std::vector<Shape> shapes;
  function_.body = builder_.Build([&] {
    SetFlags({kSkips, kBreaks, kReturns}, builder_.Bool(false));
    if (!program_.constants.contains("IN_FLOAT64") || function_.Is(Truth(Lookup("IN_FLOAT64")), 0))
      dtype_ = problem_->dtype();
    for (const Declaration& declared : declarations_) {
      const Place place(*this, declared.offset);
      Shape& shape = shapes.emplace_back();
      for (const Expression& axis : declared.axes) {
        shape.push_back(WholeConstant(Evaluate(axis), "an axis"));
        if (shape.back() < 0)
          Refuse(absl::StrCat("an axis of ", declared.name, " would have size ", shape.back()));
      }
      ir::Array array{.name = declared.name,
                      .type = declared.kind == Declaration::kIntInput ? ir::Type::kInt : ir::Type::kReal,
                      .shape = shape,
                      .role = std::array{Role::kState, Role::kInput, Role::kInput, Role::kScratch,
                                         Role::kOutput}[declared.kind],
                      .declared = static_cast<int>(storage_.size())};
      if (!IsPresent(array.declared)) {
        std::ranges::fill(array.shape, 0);
      } else if (linkage_.tables.contains(declared.name)) {
        array.shared = !linkage_.batched;
      } else if (array.role == Role::kInput && !driven.contains(declared.name)) {
        const BoundInput& input = problem_->inputs.at(declared.name);
        array.shape = input.shape;
        array.shared = !input.batched;
        if (input.spec->table && ElementCount(input.full_shape) > 0)
          array.table = std::make_shared<std::set<int64_t>>(ValuesOf(input));
        if (!input.given && input.spec->default_kind != Default::kSameAs && input.values.size() > 0 &&
            input.values.IsWithin(input.values[0], input.values[0]))
          array.constant = RoundTo(input.spec->integer ? DType::kInt32 : dtype_, input.values[0]);
      }
      array.has_padded_rows = array.role == Role::kScratch;
      Shape room = array.shape;
      std::ranges::replace(room, 0, 1);
      const int64_t most = array.role == Role::kScratch ? kMaxFieldValues : kMaxValues;
      if (!array.constant && ElementCount(room) > most)
        Refuse(absl::StrCat(declared.name, " would have shape ", ShapeText(array.shape),
                            ", but an array may hold at most ", most, " numbers"),
               reason::kTooLarge);
      array.component_axes = declared.own_axes;
      while (ElementCount(std::span(array.shape).last(array.component_axes)) > ir::kMaxComponents)
        --array.component_axes;
      storage_.push_back(function_.AddArray(std::move(array)));
    }
  });
  shapes_ = std::move(shapes);
  writes_.resize(shapes_.size());
}

void Lowering::LowerFunction(const std::string& name) {
  entry_ = name;
  const ir::Values parameters = {builder_.Counter(builder_.Int(problem_->steps())),
                                 builder_.Parameter(ir::Type::kInt, {0, 1e15}),
                                 builder_.Parameter(ir::Type::kReal), builder_.Parameter(ir::Type::kReal)};
  function_.body = {.parameters = parameters};
  if (!program_.functions.contains(name)) return;
  offset_ = program_.functions.at(name).offset;
  function_.body = builder_.Build([&] {
    for (const int array : storage_) {
      const Role role = function_.arrays[array].role;
      if (role == Role::kScratch || (role == Role::kOutput && name == "observe"))
        builder_.Append({.op = Op::kZero, .arrays = {array}});
    }
    Call(*Global(name),
         name == "step" ? Objects{Object::Number(parameters[0]), Object::Number(parameters[2])} : Objects{});
  });
  if (name == "step" && !program_.control.empty() && !has_actuated_)
    Refuse("step() must call actuate(), which fills " + program_.control);
  function_.body.parameters = parameters;
  Simplify(function_);
  CheckRaces();
  RemoveDeadCode(function_, {.results = {Role::kState, Role::kOutput}});
  if (SizeOf(function_.body) > kMaxOperations) work_ = kMaxWork + 1;
  CheckSize();
}

void Lowering::CheckRaces() const {
  Walk(function_.body, [&](const ir::Instruction& loop) {
    if (loop.op != Op::kParallel) return;
    const ir::LoopAccesses accesses(function_, loop);
    for (const auto& [array, all] : accesses.by_array()) {
      const bool stores = accesses.Has(array, Op::kStore);
      const bool loads = accesses.Has(array, Op::kLoad);
      if ((!stores && loads != accesses.Has(array, Op::kAccumulate)) || accesses.IsPrivate(array)) continue;
      const auto offset_of = [&, &all = all](Op op) {
        const int site = std::ranges::find(all, op, [](const ir::Access& access) {
                           return access.instruction->op;
                         })->instruction->site;
        return sites_[site >= 0 ? site : loop.site].offset;
      };
      const size_t write = offset_of(stores ? Op::kStore : Op::kAccumulate);
      const std::string& name = function_.arrays[array].name;
      const Source& source = program_.source;
      throw Refusal{source.ErrorAt(
          write, reason::kInvalidValue,
          absl::StrCat("the parallel loop of line ", source.LineOf(sites_[loop.site].offset), " writes ",
                       name, " on line ", source.LineOf(write),
                       loads ? absl::StrCat(" and reads it on line ", source.LineOf(offset_of(Op::kLoad)),
                                            ", and its iterations may meet in one element; write to a Field, "
                                            "and copy that in a second loop")
                             : ", and its iterations may meet in one element; index it by the loop's own "
                               "indices, or only add to it with +=",
                       ", or use range in place of parallel"))};
    }
  });
}

Constant Lowering::LowerConstant(const Expression& expression) {
  Object object;
  const Place place(*this, expression.offset);
  builder_.Build([&] {
    SetFlags({kSkips, kBreaks, kReturns}, builder_.Bool(false));
    object = Tensor(Evaluate(expression));
  });
  std::vector<double> values;
  for (const ir::Value element : object.elements) {
    if (!function_.IsConstant(element)) Refuse("this must be a constant");
    values.push_back(function_[element].constant);
  }
  return {TypeOf(object.elements[0]), {object.shape, std::move(values)}};
}

absl::StatusOr<Lowered> Lower(const Program& program, const Problem& problem,
                              const std::set<std::string>& driven) try {
  Lowered lowered;
  for (const auto& [name, function] : {std::pair("step", &lowered.step), {"observe", &lowered.observe}}) {
    Lowering lowering(program, &problem, *function, lowered.sites);
    lowering.DeclareArrays(driven);
    lowering.LowerFunction(name);
    lowered.sensors += lowering.sensors();
    lowered.dtype = lowering.dtype();
    lowered.tables = lowering.tables();
  }
  return lowered;
} catch (const Refusal& refusal) {
  return refusal.status;
}

absl::StatusOr<Constant> EvaluateConstant(const Program& program, const Expression& expression) try {
  ir::Function function;
  std::vector<Site> sites;
  return Lowering(program, nullptr, function, sites).LowerConstant(expression);
} catch (const Refusal& refusal) {
  return refusal.status;
}

}  // namespace pullback::language
