#include "core/ir/builder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "absl/cleanup/cleanup.h"

namespace pullback::ir {
namespace {

// Doubles hold the integers up to here.
constexpr double kMaxFoldedInt = 0x1p53;
constexpr size_t kMaxSpeculated = 16;

Bounds Hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
double Magnitude(Bounds a) { return std::max(-a.low, a.high); }

template <class Operation>
Bounds Corners(Bounds a, Bounds b, Operation operation) {
  if (std::isinf(Magnitude(a)) || std::isinf(Magnitude(b))) return {};
  const auto [low, high] = std::minmax({operation(a.low, b.low), operation(a.low, b.high),
                                        operation(a.high, b.low), operation(a.high, b.high)});
  return {low, high};
}

Type ResultType(Op op, Type first, Type second) {
  if (op >= Op::kLess && op <= Op::kOr) return Type::kBool;
  if (op == Op::kToReal) return Type::kReal;
  if (op == Op::kToInt) return Type::kInt;
  return op == Op::kSelect ? second : first;
}

}  // namespace

Shape Unravel(const Shape& shape, int64_t offset) {
  Shape indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) indices[axis] = offset % shape[axis];
  return indices;
}

Value Builder::Define(const Definition& definition) {
  // This also bounds the memory.
  function_.Spend(32);
  function_.values.push_back(definition);
  return static_cast<Value>(function_.values.size()) - 1;
}

Value Builder::Constant(Type type, double constant) {
  if (type != Type::kReal) constant += 0.0;  // Only reals have a negative zero.
  const auto [entry, is_new] = constants_.try_emplace({type, std::bit_cast<uint64_t>(constant)});
  if (is_new)
    entry->second =
        Define({.type = type, .op = Op::kConstant, .constant = constant, .bounds = {constant, constant}});
  return entry->second;
}

Value Builder::Parameter(Type type, Bounds bounds) {
  return Define({.type = type, .op = Op::kParameter, .bounds = bounds});
}

Value Builder::Counter(Value count) {
  return Parameter(Type::kInt, {0, std::max(BoundsOf(count).high - 1, 0.0)});
}

Bounds Builder::BoundsOf(Value value) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto fact = scope->facts.find(value); fact != scope->facts.end()) return fact->second;
  }
  return function_[value].bounds;
}

Value Builder::Known(Value value) {
  if (function_[value].type != Type::kBool) return value;
  const Bounds bounds = BoundsOf(value);
  return bounds.low == bounds.high ? Bool(bounds.low != 0) : value;
}

void Builder::Assume(Value condition, bool truth) {
  auto& facts = scopes_.back().facts;
  const Definition definition = function_[condition];
  if (definition.op == Op::kConstant) return;
  facts[condition] = truth ? Bounds{1, 1} : Bounds{0, 0};
  auto [a, b, c] = definition.operands;
  if (definition.op == Op::kNot) return Assume(a, !truth);
  if (definition.op == (truth ? Op::kAnd : Op::kOr)) {
    for (const Value part : {a, b}) {
      if (!facts.contains(part)) Assume(part, truth);
    }
  }
  if (definition.op < Op::kLess || definition.op > Op::kEqual || function_[a].type != Type::kInt) return;
  const auto order = [&](Value small, Value large, double gap) {
    const Bounds low = BoundsOf(small);
    const Bounds high = BoundsOf(large);
    if (!function_.IsConstant(small)) facts[small] = {low.low, std::min(low.high, high.high - gap)};
    if (!function_.IsConstant(large)) facts[large] = {std::max(high.low, low.low + gap), high.high};
  };
  if (definition.op != Op::kEqual) {
    order(truth ? a : b, truth ? b : a, truth == (definition.op == Op::kLess) ? 1 : 0);
  } else if (truth) {
    order(a, b, 0);
    order(b, a, 0);
  } else if (BoundsOf(a).high <= BoundsOf(b).low) {
    order(a, b, 1);
  } else if (BoundsOf(b).high <= BoundsOf(a).low) {
    order(b, a, 1);
  }
}

Bounds Builder::ResultBounds(Op op, Value a, Value b, Value c) const {
  const Bounds x = BoundsOf(a);
  const Bounds y = b == kNoValue ? Bounds{} : BoundsOf(b);
  // clang-format off
  switch (op) {
    case Op::kNegate: return {-x.high, -x.low};
    case Op::kAdd: return {x.low + y.low, x.high + y.high};
    case Op::kSubtract: return {x.low - y.high, x.high - y.low};
    case Op::kMultiply: return Corners(x, y, std::multiplies());
    case Op::kSelect: return Hull(y, BoundsOf(c));
    case Op::kMin: return {std::min(x.low, y.low), std::min(x.high, y.high)};
    case Op::kMax: return {std::max(x.low, y.low), std::max(x.high, y.high)};
    case Op::kToInt: return {-kMaxStoredInt, kMaxStoredInt};
    case Op::kModulo: return y.low > 0 ? Bounds{0, y.high - 1} : Bounds{-Magnitude(y), Magnitude(y)};
    case Op::kFloorDivide:
      if (y.low <= 0 || Magnitude(x) > kMaxFoldedInt) return {-Magnitude(x), Magnitude(x)};
      return Corners(x, y, [](double p, double q) { return Apply(Op::kFloorDivide, {p, q}); });
    default: return {};
  }
  // clang-format on
}

Value Builder::SimplifiedComparison(Op op, Value a, Value b) {
  if (function_[a].type != Type::kInt) return kNoValue;
  if (a == b) return Bool(op != Op::kLess);
  const Bounds x = BoundsOf(a);
  const Bounds y = BoundsOf(b);
  if (const auto* const table = function_[a].table;
      op == Op::kEqual && table != nullptr && function_.IsConstant(b) && !table->contains(function_.IntOf(b)))
    return Bool(false);
  if (op == Op::kEqual) return x.high < y.low || y.high < x.low ? Bool(false) : kNoValue;
  const double gap = op == Op::kLess ? 1 : 0;
  if (y.low - x.high >= gap) return Bool(true);
  return y.high - x.low < gap ? Bool(false) : kNoValue;
}

// A constant of a commutative operation is its second operand.
Value Builder::Simplified(Op op, Value a, Value b, Value c) {
  const Function& f = function_;
  const Definition x = f[a];
  const Definition y = b == kNoValue ? Definition{} : f[b];
  const bool whole = x.type == Type::kInt;
  const auto negated = [&](Value value) { return Pure(Op::kNegate, value); };
  switch (op) {
    case Op::kNegate:
    case Op::kNot:
      return x.op == op ? x.operands[0] : kNoValue;
    case Op::kAdd:
      if (f.Is(b, 0)) return a;
      if (whole && y.op == Op::kConstant && x.op == Op::kAdd && f.IsConstant(x.operands[1]))
        return Pure(Op::kAdd, x.operands[0], Pure(Op::kAdd, x.operands[1], b));
      if (y.op == Op::kNegate) return Pure(Op::kSubtract, a, y.operands[0]);
      return x.op == Op::kNegate && y.op != Op::kConstant ? Pure(Op::kSubtract, b, x.operands[0]) : kNoValue;
    case Op::kSubtract:
      if (f.Is(a, 0)) return negated(b);
      if (whole && x.op == Op::kAdd && x.operands[0] == b) return x.operands[1];
      return y.op == Op::kConstant || y.op == Op::kNegate ? Pure(Op::kAdd, a, negated(b)) : kNoValue;
    case Op::kMultiply:
      if (f.Is(b, 0)) return ZeroLike(a);
      if (f.Is(b, 1) || f.Is(b, -1)) return y.constant > 0 ? a : negated(a);
      if (x.op == Op::kNegate) return negated(Pure(op, x.operands[0], b));
      return y.op == Op::kNegate ? negated(Pure(op, a, y.operands[0])) : kNoValue;
    case Op::kDivide: {
      int exponent = 0;
      const bool exact = y.op == Op::kConstant && std::abs(std::frexp(y.constant, &exponent)) == 0.5 &&
                         std::abs(exponent) < 100;
      return exact ? Pure(Op::kMultiply, a, Real(1 / y.constant)) : kNoValue;
    }
    case Op::kFma:
      if (f.Is(c, 0)) return Pure(Op::kMultiply, a, b);
      return f.Is(a, 0) || f.Is(b, 0) ? c : kNoValue;
    case Op::kSelect:
      if (x.op == Op::kConstant || b == c) return f.Is(a, 0) ? c : b;
      if (x.op == Op::kNot) return Pure(op, x.operands[0], c, b);
      if (y.type != Type::kBool) return kNoValue;
      if (f.IsConstant(c)) return f.Is(c, 0) ? Pure(Op::kAnd, a, b) : Pure(Op::kOr, Pure(Op::kNot, a), b);
      if (f.IsConstant(b)) return f.Is(b, 1) ? Pure(Op::kOr, a, c) : Pure(Op::kAnd, Pure(Op::kNot, a), c);
      return kNoValue;
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
      return SimplifiedComparison(op, a, b);
    case Op::kAnd:
    case Op::kOr:
      if (y.op == Op::kConstant) return f.Is(b, op == Op::kAnd ? 1 : 0) ? a : b;
      return a == b ? a : kNoValue;
    case Op::kFloorDivide:
      return f.Is(b, 1) ? a : kNoValue;
    case Op::kModulo:
      return BoundsOf(a).Within(0, BoundsOf(b).low - 1) ? a : kNoValue;
    case Op::kMin:
    case Op::kMax:
      if (BoundsOf(a).high <= BoundsOf(b).low) return op == Op::kMin ? a : b;
      if (BoundsOf(b).high <= BoundsOf(a).low) return op == Op::kMin ? b : a;
      return kNoValue;
    default:
      return kNoValue;
  }
}

Value Builder::Pure(Op op, Value a, Value b, Value c) {
  function_.Spend(2 + std::ssize(scopes_));
  Values operands;
  std::array<double, 3> constants{};
  bool folds = true;
  for (Value* operand : {&a, &b, &c}) {
    if (*operand == kNoValue) break;
    *operand = Known(*operand);
    constants[operands.size()] = function_[*operand].constant;
    folds = folds && function_.IsConstant(*operand);
    operands.push_back(*operand);
  }
  const Type type = ResultType(op, function_[a].type, function_[b == kNoValue ? a : b].type);
  if (folds) {
    const double folded = Apply(op, constants);
    if (type != Type::kInt || std::abs(folded) < kMaxFoldedInt) return Constant(type, folded);
  }
  const auto rank = [&](Value value) { return std::pair(function_.IsConstant(value), value); };
  const bool commutes =
      op == Op::kAdd || op == Op::kMultiply || op == Op::kEqual || op == Op::kAnd || op == Op::kOr;
  // Such operands keep their order, which decides what a later pass fuses, and only their key is sorted.
  if (commutes && rank(a).first && !rank(b).first) std::swap(a, b);
  if (commutes) std::ranges::sort(operands);
  if (const Value simpler = folds ? kNoValue : Simplified(op, a, b, c); simpler != kNoValue) return simpler;
  Bounds bounds = type == Type::kInt ? ResultBounds(op, a, b, c) : Bounds{};
  if (!bounds.Within(-kMaxInt, kMaxInt)) bounds = {};
  return Known(Intern({op, 0, 0, std::move(operands)},
                      {.type = type, .op = op, .operands = {a, b, c}, .bounds = bounds}));
}

Value Builder::Intern(const Key& key, Definition definition, int site) {
  const auto& [op, array, writes, operands] = key;
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->computed.find(key); found != scope->computed.end()) return found->second;
    // A loop may yet write to the array.
    if (op == Op::kLoad && scope->kind != Scope::kBranch) break;
  }
  Instruction instruction{.op = op, .results = {Define(definition)}, .site = site};
  if (op == Op::kLoad) {
    instruction.operands = operands;
    instruction.arrays = {array};
  } else {
    instruction.operands.assign(definition.operands.begin(),
                                definition.operands.begin() + std::ssize(operands));
  }
  // An index that is the same in every iteration goes before the loop, where the schedule can see that.
  Scope* home = &scopes_.back();
  if (home->kind == Scope::kParallel && op != Op::kLoad && definition.type == Type::kInt) {
    const auto is_outside = [&](Value value) {
      return value < home->first_own || function_.IsConstant(value) || home->facts.contains(value);
    };
    if (std::ranges::all_of(operands, is_outside)) {
      home->facts[instruction.results[0]] = definition.bounds;
      --home;
    }
  }
  home->block.body.push_back(std::move(instruction));
  return home->computed[key] = home->block.body.back().results[0];
}

Value Builder::FusedAdd(Value a, Value b) {
  if (function_.Is(a, 0) || function_.Is(b, 0)) return Pure(Op::kAdd, a, b);
  for (const auto& [term, other] : {std::pair(b, a), std::pair(a, b)}) {
    const bool negates = function_[term].op == Op::kNegate;
    const Definition product = function_[negates ? function_[term].operands[0] : term];
    if (product.op != Op::kMultiply) continue;
    return Pure(Op::kFma, product.operands[0],
                negates ? Pure(Op::kNegate, product.operands[1]) : product.operands[1], other);
  }
  return Pure(Op::kAdd, a, b);
}

Value Builder::Import(autodiff::Sym output, std::span<const Value> inputs) {
  std::map<int, Value> imported;
  const auto import = [&](const auto& self, autodiff::Sym node, Type type) -> Value {
    if (node.is_constant()) return Constant(type, node.constant());
    if (const auto found = imported.find(node.id()); found != imported.end()) return found->second;
    if (node.op() == autodiff::Op::kInput)
      return inputs[static_cast<size_t>(node.graph()->node(node.id()).value)];
    const auto op = static_cast<Op>(node.op());
    std::array<Value, 3> operands = {kNoValue, kNoValue, kNoValue};
    for (int i = 0; i < Arity(node.op()); ++i)
      operands[i] = self(self, node.operand(i),
                         op >= Op::kNot || (op == Op::kSelect && i == 0) ? Type::kBool : Type::kReal);
    return imported[node.id()] = Pure(op, operands[0], operands[1], operands[2]);
  };
  return import(import, output, Type::kReal);
}

Value Builder::Index(Value index, int64_t size, int site) {
  const Bounds valid{0, static_cast<double>(size - 1)};
  if (BoundsOf(index).Within(valid.low, valid.high)) return index;
  const Value limit = Int(size);
  return Intern({Op::kIndex, 0, 0, {index, limit}},
                {.type = Type::kInt,
                 .op = Op::kIndex,
                 .operands = {index, limit, kNoValue},
                 .bounds = Hull(valid, {0, 0})},
                site);
}

void Builder::Check(Value condition, int site, Value shown) {
  condition = Known(condition);
  if (function_.Is(condition, 1)) return;
  const Key key{Op::kCheck, 0, 0, {condition}};
  if (std::ranges::any_of(scopes_, [&](const Scope& scope) { return scope.computed.contains(key); })) return;
  scopes_.back().computed[key] = kNoValue;
  Append({.op = Op::kCheck,
          .operands = shown == kNoValue ? Values{condition} : Values{condition, shown},
          .site = site});
}

Value Builder::Load(int array, Values indices, int site) {
  // Earlier builders have constants of their own.
  for (Value& index : indices) index = function_.IsConstant(index) ? Int(function_.IntOf(index)) : index;
  const Type type = function_.arrays[array].type;
  Definition load{.type = type, .op = Op::kLoad, .table = function_.arrays[array].table.get()};
  if (load.table != nullptr) {
    if (load.table->size() == 1) return Int(*load.table->begin());
    load.bounds = {static_cast<double>(*load.table->begin()), static_cast<double>(*load.table->rbegin())};
  } else if (type == Type::kInt) {
    load.bounds = {-kMaxStoredInt, kMaxStoredInt};
  }
  return Intern({Op::kLoad, array, writes_[array], std::move(indices)}, load, site);
}

void Builder::Write(Op op, int array, Values indices, Value value, int site) {
  if (op == Op::kAccumulate && function_.Is(value, 0)) return;
  indices.push_back(value);
  Append({.op = op, .operands = std::move(indices), .arrays = {array}, .site = site});
}

void Builder::Append(Instruction instruction) {
  // Its blocks have counted their own.
  for (const int array : instruction.arrays) ++writes_[array];
  scopes_.back().block.body.push_back(std::move(instruction));
}

Block Builder::Within(Scope::Kind kind, Block start, Body body) {
  scopes_.push_back({kind, std::move(start), static_cast<Value>(function_.values.size())});
  const absl::Cleanup leave = [this] { scopes_.pop_back(); };
  body();
  return std::move(scopes_.back().block);
}

Block Builder::Build(Body body) { return Within(Scope::kRepeated, {}, body); }

Block Builder::Branch(Value condition, bool truth, Body body, Block start) {
  return Within(Scope::kBranch, std::move(start), [&] {
    Assume(condition, truth);
    body();
  });
}

void Builder::Splice(Block block) {
  for (Instruction& instruction : block.body) {
    if (IsPure(instruction.op) || instruction.op == Op::kIndex)
      scopes_.back().computed.try_emplace({instruction.op, 0, 0, instruction.operands},
                                          instruction.results[0]);
    scopes_.back().block.body.push_back(std::move(instruction));
  }
}

// Computes the yields of a pure block here, where its condition may not hold.
Values Builder::Speculate(const Block& block) {
  absl::flat_hash_map<Value, Value> copies;
  const auto copy = [&](Value value) { return copies.contains(value) ? copies[value] : value; };
  for (const Instruction& instruction : block.body) {
    const auto [a, b, c] = function_[instruction.results[0]].operands;
    const Value result = Pure(instruction.op, copy(a), copy(b), copy(c));
    copies[instruction.results[0]] = result;
  }
  Values yields;
  for (const Value yield : block.yields) yields.push_back(copy(yield));
  return yields;
}

Values Builder::If(Value condition, Block if_true, Block if_false, bool backward) {
  condition = Known(condition);
  if (function_.IsConstant(condition)) {
    Block& taken = function_.Is(condition, 0) ? if_false : if_true;
    Values yields = taken.yields;
    Splice(std::move(taken));
    return yields;
  }
  // No derivative passes through a truth, so a NaN of the other branch cannot leak by it.
  const bool only_truths =
      std::ranges::all_of(if_true.yields, [&](Value yield) { return function_[yield].type == Type::kBool; });
  const auto is_free = [&](const Block& block) {
    return block.body.empty() || (only_truths && block.body.size() <= kMaxSpeculated &&
                                  std::ranges::all_of(block.body, IsPure, &Instruction::op));
  };
  const bool selects = is_free(if_true) && is_free(if_false);
  const Values first = selects ? Speculate(if_true) : std::exchange(if_true.yields, {});
  const Values second = selects ? Speculate(if_false) : std::exchange(if_false.yields, {});
  Instruction branch{.op = Op::kIf, .operands = {condition}, .backward = backward};
  Values results;
  absl::flat_hash_map<std::pair<Value, Value>, Value> merged;
  for (size_t i = 0; i < first.size(); ++i) {
    const Definition a = function_[first[i]];
    const bool constant_truths =
        a.type == Type::kBool && a.op == Op::kConstant && function_.IsConstant(second[i]);
    if (selects || first[i] == second[i] || constant_truths) {
      results.push_back(Pure(Op::kSelect, condition, first[i], second[i]));
      continue;
    }
    const auto [entry, is_new] = merged.try_emplace({first[i], second[i]});
    if (is_new) {
      const Bounds bounds = a.type == Type::kInt ? Hull(a.bounds, function_[second[i]].bounds) : Bounds{};
      branch.results.push_back(entry->second = Define({.type = a.type, .op = Op::kIf, .bounds = bounds}));
      if_true.yields.push_back(first[i]);
      if_false.yields.push_back(second[i]);
    }
    results.push_back(entry->second);
  }
  if (selects) return results;
  branch.blocks.push_back(std::move(if_true));
  branch.blocks.push_back(std::move(if_false));
  Append(std::move(branch));
  return results;
}

Values Builder::Loop(Value count, Values first, Block body, int site, bool backward) {
  const double most = BoundsOf(count).high;
  first.insert(first.begin(), most <= 0 ? Int(0) : count);
  if (most <= 0) return first;
  Instruction loop{.op = Op::kLoop, .operands = first, .site = site, .backward = backward};
  Values results;
  for (size_t i = 0; i < first.size(); ++i) {
    loop.results.push_back(Define(
        {.type = function_[first[i]].type, .op = Op::kLoop, .bounds = i == 0 ? Bounds{0, most} : Bounds{}}));
    const bool stays = i > 0 && (body.yields[i] == body.parameters[i] || body.yields[i] == first[i]);
    results.push_back(stays ? first[i] : loop.results.back());
  }
  loop.blocks.push_back(std::move(body));
  Append(std::move(loop));
  return results;
}

void Builder::Parallel(const Shape& extents, absl::FunctionRef<void(const Values&)> body, int site) {
  if (extents.empty()) return body({});
  Instruction loop{.op = Op::kParallel, .site = site};
  for (const int64_t extent : extents) loop.operands.push_back(Int(extent));
  const bool runs = ElementCount(extents) > 0;
  Values indices;
  loop.blocks.push_back(Within(runs ? Scope::kParallel : Scope::kRepeated, {}, [&] {
    for (const Value extent : loop.operands) indices.push_back(Counter(extent));
    body(indices);
  }));
  loop.blocks[0].parameters = indices;
  if (runs) Append(std::move(loop));
}

void Builder::ForEachElement(int array, absl::FunctionRef<void(const Values&)> body) {
  const Shape shape = function_.arrays[array].shape;
  const auto split = shape.end() - function_.arrays[array].component_axes;
  const Shape components(split, shape.end());
  Parallel({shape.begin(), split}, [&](const Values& leading) {
    for (int64_t component = 0; component < ElementCount(components); ++component) {
      Values indices = leading;
      for (const int64_t index : Unravel(components, component)) indices.push_back(Int(index));
      body(indices);
    }
  });
}

}  // namespace pullback::ir
