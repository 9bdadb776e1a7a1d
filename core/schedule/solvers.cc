// Newton's method as IR, and the linear solves of its derivatives.

#include <cmath>

#include "core/schedule/linear_solvers.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Op;

constexpr int kMaxIterations = 100;
constexpr int kMaxHalvings = 30;

class Solver : public SolverWriter {
 public:
  Solver(ir::Builder& builder, ir::Rewriter& blocks, const Instruction& solve, double epsilon)
      : SolverWriter(builder, solve, epsilon), blocks_(blocks) {}

  void SolveDerivative() {
    Flatten(right_, solve_.arrays[1]);
    const Term norm = Norm(right_);
    const Term left = SolveLinear(b_, blocks_, solve_, epsilon_, {step_, right_, norm, true});
    // An adjoint that is not finite is the gradient's fault, and is reported there.
    Require(~norm.IsFinite() | (left <= Real(std::sqrt(epsilon_))), ir::kNoDerivative);
    Fill(solve_.arrays[0], [&](Term e) { return norm.IsFinite().Select(Get(step_, {e}), norm); });
  }

  void FindRoot() {
    Flatten(x_, solve_.arrays[0]);
    const Term first_size = Norm(x_);
    for (const int vector : {step_, earlier_, noisy_}) Zero(vector);
    const Terms start = {Real(INFINITY), Real(0), Real(1), Bool(false), Bool(false), Bool(false)};
    const Terms end = Repeat(Int(kMaxIterations + 1), start, [&](Term iteration, const Terms& last) {
      const auto [error, share] = SearchLine(last[kError], last[kLeastShare], last[kIsSmall] & last[kIsOpen]);
      Require(iteration.IsPositive() | error.IsFinite(), ir::kBadStart);
      // If no share of a small step lessens the residual, that is only rounding.
      const Term is_root = error.IsFinite().Select(~error.IsPositive(), last[kIsSmall] & ~last[kIsOpen]);
      const Terms stop = {Bool(false), Real(0), Real(0), Real(1), is_root, Bool(false), Bool(false)};
      return When(error.IsFinite() & error.IsPositive(), stop, [&, error = error, share = share] {
        NoteNoise(last[kIsSmall] & (Real(1) <= share));
        return NextStep(error, share * last[kLength], first_size);
      });
    });
    Require(end[kIsLast] | (end[kIsSmall] & ~end[kError].IsPositive()), ir::kNoRoot);
    Fill(solve_.arrays[0],
         [&](Term e) { return Get(x_, {e}) + end[kIsLast].Select(Get(step_, {e}), Real(0)); });
  }

 private:
  // What an iteration hands on. All but the first are of the next step.
  enum Carried {
    kError,  // The residual's norm, or 0 at the end.
    kLength,
    kLeastShare,  // Under this share of it, x would not move.
    kIsSmall,     // Rounding could explain it.
    kIsOpen,      // It is long beside some unknown, however short beside the others.
    kIsLast,
  };

  // Returns whether to go on, and then what is carried. A short step alone proves nothing, since those beside
  // a steep wall are short too. But after one that is also much shorter than the one before, about its square
  // is left.
  Terms NextStep(Term error, Term earlier_length, Term first_size) {
    const Term left = SolveLinear(b_, blocks_, solve_, epsilon_, {step_, right_, error, false});
    Require(left < 0.9, ir::kSingular);
    const Term length = Norm(step_);
    const Term size = Norm(x_);
    const Term nothing = first_size * (epsilon_ * epsilon_);  // For a root at 0.
    const Term is_open = Sum([&](Term e) {
                           const Term is_long = Max(Get(x_, {e}).Abs() * std::cbrt(epsilon_),
                                                    nothing * epsilon_) < Get(step_, {e}).Abs();
                           return (is_long & ~Get(noisy_, {e}).IsPositive()).Select(Real(1), Real(0));
                         }).IsPositive();
    const Term is_small = (left < 1e-2) & (length <= Max(size * std::sqrt(epsilon_),
                                                         Max(first_size, Real(1)) * (64 * epsilon_)));
    const Term is_last = is_small & ~is_open & (length <= earlier_length * 0.1) &
                         (length <= Max(size * std::pow(epsilon_, 2.0 / 3), nothing));
    return {
        (left < 0.9) & ~is_last, error, length, size / length * (epsilon_ / 4), is_small, is_open, is_last};
  }

  // An unknown whose equation a whole small step has not helped is rounding, as one that symmetry makes 0 is.
  void NoteNoise(Term step_was_small) {
    ForEach([&](Term e) {
      const Term now = Get(right_, {e}).Abs();
      Set(noisy_, {e},
          (step_was_small & (Get(earlier_, {e}) * 0.75 <= now)).Select(Real(1), Get(noisy_, {e})));
      Set(earlier_, {e}, now);
    });
  }

  // Moves x along the step until the residual is under `error`. Returns its norm there, or else infinity, and
  // the share of the step. Where rounding in the large equations hides the small ones' gain, it `insists` on
  // the whole.
  std::pair<Term, Term> SearchLine(Term error, Term least_share, Term insists) {
    const Terms start = {Real(INFINITY), Real(2), Bool(false)};
    const Terms end = Repeat(Int(kMaxHalvings + 1), start, [&](Term halvings, const Terms& last) {
      const Term has_failed = last[2];
      const Term share = has_failed.Select(Real(1), last[1] * 0.5);
      Fill(solve_.arrays[0], [&](Term e) { return Get(x_, {e}) + share * Get(step_, {e}); });
      blocks_.Inline(solve_.blocks[0]);
      Flatten(right_, solve_.arrays[1]);
      const Term there = Norm(right_);
      const Term is_taken = there < has_failed.Select(Real(INFINITY), (share * -1e-4 + 1) * error);
      const Term may_halve = (least_share < share) & (halvings + 1 < Int(kMaxHalvings));
      return Terms{~is_taken & ~has_failed & (may_halve | insists), is_taken.Select(there, Real(INFINITY)),
                   share, ~may_halve};
    });
    When(end[0].IsFinite(),
         [&] { Fill(x_, [&](Term e) { return Get(x_, {e}) + end[1] * Get(step_, {e}); }); });
    return {end[0], end[1]};
  }

  ir::Rewriter& blocks_;
  const int x_ = NewArray("x", {unknowns_});
  const int right_ = NewArray("right", {unknowns_});
  const int step_ = NewArray("step", {unknowns_});
  const int earlier_ = NewArray("earlier", {unknowns_});  // The residual's magnitudes.
  const int noisy_ = NewArray("noisy", {unknowns_});
};

// A derivative's solve by the program's own inverse. That is given a right side of size 1, so that none of
// its squares overflows or vanishes.
void ApplyInverse(ir::Builder& b, ir::Rewriter& blocks, const Instruction& solve, double least) {
  const std::vector<int>& arrays = solve.arrays;
  const int sum =
      b.function().AddArray({.name = "sum", .is_adjoint = b.function().arrays[arrays[0]].is_adjoint});
  b.Append({.op = Op::kZero, .arrays = {sum}});
  b.ForEachElement(arrays[1], [&](const ir::Values& at) {
    b.Write(Op::kAccumulate, sum, {}, b.Pure(Op::kAbs, b.Load(arrays[1], at)));
  });
  const Term size{&b, b.Load(sum, {})};
  const auto scale = [&](int to, int from, Term factor) {
    b.ForEachElement(to, [&](const ir::Values& at) {
      b.Write(Op::kStore, to, at, (Term{&b, b.Load(from, at)} * factor).value);
    });
  };
  const Term divisor = (size.Like(least) < size).Select(size, size.Like(least));
  scale(arrays[2], arrays[1], size.Like(-1) / divisor);
  const Term is_solved{&b, blocks.Inline(solve.blocks[0])[0]};
  // An adjoint that is not finite is the gradient's fault, and is reported there.
  b.Check((is_solved | ~size.IsFinite()).value, solve.site + ir::kNoDerivative);
  scale(arrays[0], arrays[3], size.IsFinite().Select(divisor, size));
}

class SolveExpander : public ir::Rewriter {
 public:
  SolveExpander(ir::Builder& builder, double epsilon) : Rewriter(builder), epsilon_(epsilon) {}

 private:
  void Visit(const Instruction& instruction) override {
    if (instruction.op != Op::kFindRoot && instruction.op != Op::kLinearSolve) return Clone(instruction);
    if (ElementCount(function_.arrays[instruction.arrays[0]].shape) == 0) return;
    if (!instruction.blocks[0].yields.empty())
      return ApplyInverse(builder_, *this, instruction, epsilon_ < 1e-10 ? 1e-300 : 1e-30);
    Solver solver(builder_, *this, instruction, epsilon_);
    instruction.op == Op::kFindRoot ? solver.FindRoot() : solver.SolveDerivative();
  }

  const double epsilon_;
};

}  // namespace

void ExpandSolves(ir::Function& function, DType dtype) {
  if (!Contains(function.body, Op::kFindRoot) && !Contains(function.body, Op::kLinearSolve)) return;
  ir::Builder builder(function);
  SolveExpander(builder, dtype == DType::kFloat32 ? 0x1p-23 : 0x1p-52).Run();
}

}  // namespace pullback::schedule
