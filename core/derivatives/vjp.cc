#include "core/derivatives/vjp.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/derivatives/activity.h"
#include "core/derivatives/jvp.h"
#include "core/ir/rewriter.h"

namespace pullback::derivatives {
namespace {

using ir::Block;
using ir::Effects;
using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

// From old values to new ones. One that is missing is zero.
using Adjoints = std::map<Value, Value>;

// Reverses one block, whose own values stay in sight: a function, an iteration of a parallel loop, or a
// residual. Visit is the forward sweep.
class Reversal : public ir::Rewriter {
 public:
  Reversal(ir::Builder& builder, Activity& activity, const Block& root, const Rewriter* outer = nullptr)
      : Rewriter(builder, outer), activity_(activity), root_(root), reads_(Effects(root).reads) {
    std::set<int> written;
    FindOverwritten(root, written);
  }

  // Takes the adjoints of the block's own values out of `adjoints`, and adds those of values from outside.
  void Sweep(Adjoints& adjoints) {
    Inline(root_);
    Backward(root_, adjoints);
  }

 private:
  // Goes backwards. `written` are the arrays that change later on.
  void FindOverwritten(const Block& block, std::set<int>& written) {
    for (auto at = block.body.rbegin(); at != block.body.rend(); ++at) {
      if (at->op == Op::kLoad && written.contains(at->arrays[0])) overwritten_.insert(&*at);
      if (at->arrays.empty() && at->blocks.empty()) continue;
      const Effects effects = at->op == Op::kIf ? Effects() : Effects(*at);
      if (at->op != Op::kFindRoot) written.insert(effects.writes.begin(), effects.writes.end());
      if (at->op == Op::kIf || at->op == Op::kLoop) {
        for (const Block& inner : at->blocks) FindOverwritten(inner, written);
      } else if (!at->blocks.empty()) {
        for (const int array : effects.reads) {
          const bool starts_afresh =
              at->op == Op::kFindRoot && array != at->arrays[0] && effects.writes.contains(array);
          if (written.contains(array) && !starts_afresh) saved_[&*at].emplace_back(array, NewSite());
        }
        written.insert(effects.writes.begin(), effects.writes.end());
      }
    }
  }

  // A new value's number is unique in the function.
  int NewSite() { return builder_.Parameter(ir::Type::kBool); }

  bool IsReplayed(const Instruction& instruction) const {
    return IsPure(instruction.op) || instruction.op == Op::kIndex ||
           (instruction.op == Op::kLoad && !overwritten_.contains(&instruction));
  }

  // A branch hands those of its blocks out as further results.
  Values ResidualsOf(const Block& block) const {
    Values residuals;
    for (const Instruction& instruction : block.body) {
      if (IsReplayed(instruction)) continue;
      residuals.insert(residuals.end(), instruction.results.begin(), instruction.results.end());
      for (size_t side = 0; instruction.op == Op::kIf && side < 2; ++side)
        std::ranges::copy(ResidualsOf(instruction.blocks[side]), std::back_inserter(residuals));
    }
    return residuals;
  }

  Values IterationResiduals(const Block& body) const {
    Values residuals = ResidualsOf(body);
    residuals.insert(residuals.end(), body.parameters.begin() + 1, body.parameters.end());
    return residuals;
  }

  void Visit(const Instruction& instruction) override {
    if (instruction.op == Op::kIf) return ForwardIf(instruction);
    if (instruction.op == Op::kLoop) return ForwardLoop(instruction);
    // Others have seen what is written here and not read.
    if (IsAccess(instruction.op) && !reads_.contains(instruction.arrays[0])) return;
    if (instruction.blocks.empty()) return Clone(instruction);
    // A root is differentiated at its solution.
    if (instruction.op == Op::kParallel) Save(instruction);
    Rewriter(builder_, this).Inline({.body = {instruction}});
    if (instruction.op == Op::kFindRoot) Save(instruction);
  }

  void Save(const Instruction& instruction) {
    for (const auto& [array, site] : saved_[&instruction])
      builder_.Append({.op = Op::kSave, .arrays = {array}, .site = site});
  }

  void Restore(const Instruction& instruction) {
    const auto& saved = saved_[&instruction];
    for (auto entry = saved.rbegin(); entry != saved.rend(); ++entry)
      builder_.Append({.op = Op::kRestore, .arrays = {entry->first}, .site = entry->second});
  }

  void ForwardIf(const Instruction& branch) {
    Values residuals = ResidualsOf(branch.blocks[0]);
    const size_t of_first = residuals.size();
    std::ranges::copy(ResidualsOf(branch.blocks[1]), std::back_inserter(residuals));
    Bind(residuals, CloneIf(branch, [&](const Block& block) {
           Inline(block);
           Values further;
           for (size_t i = 0; i < residuals.size(); ++i)
             further.push_back((i < of_first) == (&block == branch.blocks.data())
                                   ? Map(residuals[i])
                                   : builder_.ZeroLike(residuals[i]));
           return further;
         }));
  }

  void ForwardLoop(const Instruction& loop) {
    CloneLoop(loop, {}, [&](const Block& body, const Values& /*further*/) {
      Inline(body);
      for (const Value residual : IterationResiduals(body)) {
        const Value value = Map(residual);
        pushed_[residual] = {NewSite(), builder_.BoundsOf(value)};
        builder_.Append({.op = Op::kPush, .operands = {value}, .site = pushed_[residual].first});
      }
      return Values{};
    });
  }

  void Replay(const Block& block) {
    for (const Instruction& instruction : block.body) {
      if (IsReplayed(instruction)) Clone(instruction);
    }
  }

  void Add(Adjoints& adjoints, Value value, Value term) {
    if (!activity_.Has(value) || function_.Is(term, 0)) return;
    const auto [entry, is_new] = adjoints.try_emplace(value, term);
    if (!is_new) entry->second = builder_.FusedAdd(entry->second, term);
  }

  Value Take(Adjoints& adjoints, Value value) {
    const auto entry = adjoints.extract(value);
    return entry.empty() ? builder_.Real(0) : entry.mapped();
  }

  void Backward(const Block& block, Adjoints& adjoints) {
    for (auto at = block.body.rbegin(); at != block.body.rend(); ++at) {
      if (IsPure(at->op)) BackwardPure(*at, adjoints);
      if (at->op == Op::kIf) BackwardIf(*at, adjoints);
      if (at->op == Op::kLoop) BackwardLoop(*at, adjoints);
      if (at->op == Op::kParallel) BackwardParallel(*at, adjoints);
      if (at->op == Op::kFindRoot) BackwardRoot(*at, adjoints);
      if (at->blocks.empty() && !at->arrays.empty() && activity_.HasArray(at->arrays[0]))
        BackwardMemory(*at, adjoints);
    }
  }

  void BackwardPure(const Instruction& instruction, Adjoints& adjoints) {
    const Value d = Take(adjoints, instruction.results[0]);
    if (function_.Is(d, 0)) return;
    const Values operands = Map(instruction.operands);
    const Value zero = builder_.Real(0);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!activity_.Has(instruction.operands[i])) continue;
      Add(adjoints, instruction.operands[i],
          instruction.op == Op::kSelect
              ? builder_.Pure(Op::kSelect, operands[0], i == 1 ? d : zero, i == 1 ? zero : d)
              : TimesPartial(builder_, d, instruction.op, operands, i));
    }
  }

  void BackwardMemory(const Instruction& instruction, Adjoints& adjoints) {
    const int derivative = activity_.DerivativeOf(instruction.arrays[0]);
    if (instruction.op == Op::kLoad)
      return builder_.Write(Op::kAccumulate, derivative, Map(instruction.operands),
                            Take(adjoints, instruction.results[0]));
    if (IsAccess(instruction.op)) {
      const Values indices = Map(instruction.indices());
      Add(adjoints, instruction.operands.back(), builder_.Load(derivative, indices));
      if (instruction.op == Op::kStore) builder_.Write(Op::kStore, derivative, indices, builder_.Real(0));
      return;
    }
    if (instruction.op == Op::kCopy && activity_.HasArray(instruction.arrays[1])) {
      const int source = activity_.DerivativeOf(instruction.arrays[1]);
      if (source == derivative) return;
      builder_.ForEachElement(source, [&](const Values& indices) {
        builder_.Write(Op::kAccumulate, source, indices, builder_.Load(derivative, indices));
      });
    }
    builder_.Append({.op = Op::kZero, .arrays = {derivative}});
  }

  // The adjoints stay inside the branch that was taken, so the other's NaNs never meet them.
  void BackwardIf(const Instruction& branch, Adjoints& adjoints) {
    const Value condition = Map(branch.operands[0]);
    Values of_results;
    for (const Value result : branch.results) of_results.push_back(Take(adjoints, result));
    std::array<Adjoints, 2> inside;
    std::array<Block, 2> blocks;
    std::set<Value> reached;
    for (int side = 0; side < 2; ++side) {
      blocks[side] = builder_.Branch(condition, side == 0, [&] {
        const Block& block = branch.blocks[side];
        Replay(block);
        for (size_t i = 0; i < of_results.size(); ++i) Add(inside[side], block.yields[i], of_results[i]);
        Backward(block, inside[side]);
      });
      for (const auto& entry : inside[side]) reached.insert(entry.first);
    }
    for (const Value value : reached) {
      for (int side = 0; side < 2; ++side) blocks[side].yields.push_back(Take(inside[side], value));
    }
    const Values terms = builder_.If(condition, std::move(blocks[0]), std::move(blocks[1]), true);
    auto term = terms.begin();
    for (const Value value : reached) Add(adjoints, value, *term++);
  }

  void BackwardLoop(const Instruction& loop, Adjoints& adjoints) {
    const Block& old = loop.blocks[0];
    const Value count = Map(function_.Is(old.yields[0], 1) ? loop.operands[0] : loop.results[0]);
    std::vector<size_t> carried;
    Values first;
    Values receivers;
    Values parameters = {builder_.Counter(count)};
    for (size_t i = 1; i < loop.results.size(); ++i) {
      if (!activity_.Has(loop.results[i])) continue;
      carried.push_back(i);
      first.push_back(Take(adjoints, loop.results[i]));
      receivers.push_back(loop.operands[i]);
      parameters.push_back(builder_.Parameter(ir::Type::kReal));
    }
    Values yields = {builder_.Bool(true)};
    Block body = builder_.Build([&] {
      Bind(old.parameters[0], parameters[0]);
      const Values residuals = IterationResiduals(old);
      for (auto residual = residuals.rbegin(); residual != residuals.rend(); ++residual) {
        const auto [site, bounds] = pushed_.at(*residual);
        Bind(*residual, builder_.Parameter(function_[*residual].type, bounds));
        builder_.Append({.op = Op::kPop, .results = {Map(*residual)}, .site = site});
      }
      Replay(old);
      Adjoints inside;
      for (size_t i = 0; i < carried.size(); ++i) Add(inside, old.yields[carried[i]], parameters[i + 1]);
      Backward(old, inside);
      for (const size_t i : carried) yields.push_back(Take(inside, old.parameters[i]));
      // Values from outside the loop each get a sum.
      for (const auto& [value, term] : inside) {
        first.push_back(builder_.Real(0));
        receivers.push_back(value);
        parameters.push_back(builder_.Parameter(ir::Type::kReal));
        yields.push_back(builder_.FusedAdd(parameters.back(), term));
      }
    });
    body.parameters = std::move(parameters);
    body.yields = std::move(yields);
    const Values terms = builder_.Loop(count, std::move(first), std::move(body), loop.site, true);
    for (size_t i = 0; i < receivers.size(); ++i) Add(adjoints, receivers[i], terms[i + 1]);
  }

  // What was only read is now only added to, and the other way round, so the iterations stay independent.
  void BackwardParallel(const Instruction& loop, Adjoints& adjoints) {
    Restore(loop);
    std::map<Value, int> sums;
    for (const Value value : FreeValues(function_, loop)) {
      if (activity_.Has(value))
        builder_.Append({.op = Op::kZero, .arrays = {sums[value] = function_.AddArray({"sum"})}});
    }
    builder_.Parallel(
        function_.ExtentsOf(loop),
        [&](const Values& indices) {
          Reversal iteration(builder_, activity_, loop.blocks[0], this);
          iteration.Bind(loop.blocks[0].parameters, indices);
          Adjoints inside;
          iteration.Sweep(inside);
          for (const auto& [value, term] : inside) builder_.Write(Op::kAccumulate, sums.at(value), {}, term);
        },
        loop.site);
    for (const auto& [value, sum] : sums) Add(adjoints, value, builder_.Load(sum, {}));
  }

  void AddTransposedProduct(const Instruction& root, Instruction& solve) {
    const int unknown = root.arrays[0];
    const int residual = root.arrays[1];
    Activity by_unknown(function_, root.blocks[0], {unknown, residual});
    solve.arrays.insert(solve.arrays.end(),
                        {by_unknown.DerivativeOf(residual), by_unknown.DerivativeOf(unknown)});
    solve.blocks.push_back(builder_.Build([&] {
      for (const int family : by_unknown.families()) {
        if (family != residual)
          builder_.Append({.op = Op::kZero, .arrays = {by_unknown.DerivativeOf(family)}});
      }
      Adjoints none;
      Reversal(builder_, by_unknown, root.blocks[0], this).Sweep(none);
    }));
  }

  // The residual r(u, p) stays zero. So its adjoint solves (∂r/∂u)ᵀ r̄ + ū = 0, and passes on to p.
  void BackwardRoot(const Instruction& root, Adjoints& adjoints) {
    Restore(root);
    const int unknown = root.arrays[0];
    const int residual = root.arrays[1];
    if (!activity_.HasArray(unknown)) return;
    Instruction solve{.op = Op::kLinearSolve,
                      .arrays = {activity_.DerivativeOf(residual), activity_.DerivativeOf(unknown)},
                      .site = root.site};
    if (root.has_method()) {
      solve.arrays.insert(solve.arrays.end(), {root.arrays[2], root.arrays[3]});
      solve.blocks.push_back(Rewriter(builder_, this).CloneBlock(root.blocks[ir::kTransposedInverse]));
    } else {
      AddTransposedProduct(root, solve);
    }
    builder_.Append(std::move(solve));
    Reversal(builder_, activity_, root.blocks[0], this).Sweep(adjoints);
    builder_.Append({.op = Op::kZero, .arrays = {activity_.DerivativeOf(unknown)}});
  }

  Activity& activity_;
  const Block& root_;
  const std::set<int> reads_;
  absl::flat_hash_set<const Instruction*> overwritten_;                              // Loads.
  absl::flat_hash_map<const Instruction*, std::vector<std::pair<int, int>>> saved_;  // Arrays and sites.
  absl::flat_hash_map<Value, std::pair<int, ir::Bounds>> pushed_;                    // Sites.
};

}  // namespace

void Reverse(ir::Function& function, const std::set<int>& arrays) {
  const Block old = std::move(function.body);
  const size_t first_adjoint = function.arrays.size();
  Activity activity(function, old, arrays);
  activity.KeepDeclared();
  ir::Builder builder(function);
  function.body = builder.Build([&] {
    for (const int family : activity.families()) {
      if (function.arrays[family].is_field())
        builder.Append({.op = Op::kZero, .arrays = {activity.DerivativeOf(family)}});
    }
    Adjoints none;
    Reversal(builder, activity, old).Sweep(none);
  });
  function.body.parameters = old.parameters;
  for (ir::Array& array : std::span(function.arrays).subspan(first_adjoint)) array.is_adjoint = true;
}

Values Gradient(ir::Builder& builder, const Block& code, const Values& point,
                absl::FunctionRef<void()> paced) {
  Activity activity(builder.function(), code, {}, code.parameters);
  Values gradient;
  if (!Contains(code, Op::kLoop)) {
    Reversal reversal(builder, activity, code);
    reversal.Bind(code.parameters, point);
    Adjoints adjoints = {{code.yields[0], builder.Real(1)}};
    reversal.Sweep(adjoints);
    for (const Value parameter : code.parameters)
      gradient.push_back(adjoints.contains(parameter) ? adjoints[parameter] : builder.Real(0));
    return gradient;
  }
  // The argument is small, so a pass for each of its numbers is cheap.
  for (const Value parameter : code.parameters) {
    JvpRewriter pass(builder, activity);
    pass.Bind(code.parameters, point);
    pass.SetTangents({parameter}, {builder.Real(1)});
    pass.Inline(code);
    gradient.push_back(pass.TangentsOf(code.yields)[0]);
    paced();
  }
  return gradient;
}

}  // namespace pullback::derivatives
