// Newton's method, with GMRES for its linear systems, as IR. It needs only residuals and products with the
// Jacobian, and each of those blocks is written once, since they are most of the code.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/ir/rewriter.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Instruction;
using ir::Op;
using ir::Value;
using ir::Values;

constexpr int kMaxIterations = 100;
constexpr int kMaxHalvings = 30;
constexpr int kMaxRestarts = 200;

// A value with operators.
struct Term {
  ir::Builder* builder;
  Value value;

  Term Like(double constant) const {
    return {builder, builder->Constant(builder->function()[value].type, constant)};
  }
  Term Apply(Op op) const { return {builder, builder->Pure(op, value)}; }
  Term Apply(Op op, Term other) const { return {builder, builder->Pure(op, value, other.value)}; }
  Term Select(Term a, Term b) const { return {builder, builder->Pure(Op::kSelect, value, a.value, b.value)}; }
  Term Abs() const { return Apply(Op::kAbs); }
  Term IsFinite() const { return Abs() < Like(INFINITY); }
  Term IsPositive() const { return Like(0) < *this; }

  Term operator-() const { return Apply(Op::kNegate); }
  Term operator~() const { return Apply(Op::kNot); }
  Term operator+(Term other) const { return Apply(Op::kAdd, other); }
  Term operator-(Term other) const { return Apply(Op::kSubtract, other); }
  Term operator*(Term other) const { return Apply(Op::kMultiply, other); }
  Term operator/(Term other) const { return Apply(Op::kDivide, other); }
  Term operator<(Term other) const { return Apply(Op::kLess, other); }
  Term operator<=(Term other) const { return Apply(Op::kLessEqual, other); }
  Term operator&(Term other) const { return Apply(Op::kAnd, other); }
  Term operator|(Term other) const { return Apply(Op::kOr, other); }
  Term operator+(double other) const { return *this + Like(other); }
  Term operator*(double other) const { return *this * Like(other); }
  Term operator<(double other) const { return *this < Like(other); }
};

using Terms = std::vector<Term>;

Values ValuesOf(const Terms& terms) {
  Values values;
  for (const Term& term : terms) values.push_back(term.value);
  return values;
}

// Writes one solve, on vectors of its own that are row-major.
class Solver {
 public:
  Solver(ir::Builder& builder, ir::Rewriter& blocks, const Instruction& solve, double epsilon)
      : b_(builder), function_(builder.function()), blocks_(blocks), solve_(solve), epsilon_(epsilon) {}

  void SolveLinear() {
    Flatten(right_, solve_.arrays[1]);
    const Term start = Norm(right_);
    const Term left = Gmres(start, 16 * epsilon_);
    // An adjoint that is not finite is the gradient's fault, and is reported there.
    Require(~start.IsFinite() | (left <= Real(std::sqrt(epsilon_))), ir::kNoDerivative);
    Fill(solve_.arrays[0], [&](Term e) { return start.IsFinite().Select(Get(step_, {e}), start); });
  }

  void FindRoot() {
    const int x = NewArray("x", {unknowns_});
    Flatten(x, solve_.arrays[0]);
    const Term first_size = Norm(x);
    Zero(step_);
    const Terms end = Repeat(
        Int(kMaxIterations + 1), {Real(INFINITY), Bool(false), Bool(false), Bool(false)},
        [&](Term iteration, const Terms& last) {
          const Term is_rounding = last[1];
          const Term error = SearchLine(x, last[0], iteration.IsPositive() & ~is_rounding);
          Require(iteration.IsPositive() | error.IsFinite(), ir::kBadStart);
          const Terms next =
              When(error.IsFinite() & error.IsPositive(), {Bool(false), Bool(false), Bool(false)}, [&] {
                const Term left = Gmres(error, std::sqrt(epsilon_));
                Require(left < 0.9, ir::kSingular);
                const Term length = Norm(step_);
                const Term size = Max(first_size, Norm(x));
                // After a short step, what is left is about its square. If a longer one fails, the residual
                // is rounding.
                const Term is_short = (left < 1e-2) & (length <= size * std::pow(epsilon_, 2.0 / 3));
                return Terms{(left < 0.9) & ~is_short,
                             (left < 1e-2) & (length <= Max(size * std::sqrt(epsilon_), Real(64 * epsilon_))),
                             is_short};
              });
          return Terms{next[0], error, next[1], next[2],
                       error.IsFinite().Select(~error.IsPositive() | next[2], is_rounding)};
        });
    Require(end[3], ir::kNoRoot);
    Fill(solve_.arrays[0], [&](Term e) { return Get(x, {e}) + end[2].Select(Get(step_, {e}), Real(0)); });
  }

 private:
  using Element = absl::FunctionRef<Term(Term index)>;

  // Moves x along the step until the residual is under `error`. Returns its norm there, or else infinity.
  Term SearchLine(int x, Term error, Term may_halve) {
    const Terms end =
        Repeat(Int(kMaxHalvings), {Real(2), Real(INFINITY)}, [&](Term /*halving*/, const Terms& last) {
          const Term share = last[0] * 0.5;
          Fill(solve_.arrays[0], [&](Term e) { return Get(x, {e}) + share * Get(step_, {e}); });
          blocks_.Inline(solve_.blocks[0]);
          Flatten(right_, solve_.arrays[1]);
          const Term there = Norm(right_);
          const Term descends = there.IsFinite() & (there <= (share * -1e-4 + 1) * error);
          return Terms{~descends & may_halve, share, descends.Select(there, Real(INFINITY))};
        });
    When(end[1].IsFinite(), {}, [&] {
      Fill(x, [&](Term e) { return Get(x, {e}) + end[0] * Get(step_, {e}); });
      return Terms{};
    });
    return end[1];
  }

  // Solves A step + right = 0, where `start` is |right|. Returns the share of that which is left.
  Term Gmres(Term start, double tolerance) {
    Zero(step_);
    return When(start.IsFinite() & start.IsPositive(), {start}, [&] {
      const Term goal = start * tolerance;
      Fill(product_, [&](Term e) { return -Get(right_, {e}); });
      return Terms{Repeat(Int(kMaxRestarts), {start},
                          [&](Term /*restart*/, const Terms& last) {
                            const Term estimate = Cycle(last[0], goal);
                            Fill(product_, [&](Term e) { return -Get(product_, {e}) - Get(right_, {e}); });
                            const Term left = Norm(product_);
                            // Rounding sets a floor, which a further round would not pass.
                            const Term met_floor = (estimate.Abs() <= goal) & (last[0] * 0.25 < left);
                            return Terms{(goal * 4 < left) & ~met_floor & (left < last[0] * 0.99), left};
                          })[0] /
                   start};
    })[0];
  }

  // Improves the step, given its residual in `product_` and that one's norm. Leaves A step in `product_`, and
  // returns an estimate of the new norm.
  Term Cycle(Term norm, Term goal) {
    Extend(Int(0), norm);
    Set(cosines_, {Int(0)}, Real(1));
    Set(sines_, {Int(0)}, Real(0));
    return Repeat(Int(most_ + 1), {norm, Bool(false)}, [&](Term j, const Terms& last) {
      Fill(solve_.arrays[2], [&](Term e) { return Get(direction_, {e}); });
      blocks_.Inline(solve_.blocks.back());
      Flatten(product_, solve_.arrays[3]);
      const Terms next = When(~last[1], last, [&] { return Arnoldi(j, last[0], goal); });
      return Terms{~last[1], next[0], next[1]};
    })[0];
  }

  // Column j of the Hessenberg matrix, which Givens rotations make triangular as it comes. Returns the new
  // estimate, and whether the cycle is done.
  Terms Arnoldi(Term j, Term estimate, Term goal) {
    const Term top = Repeat(j + 1, {Real(0)}, [&](Term i, const Terms& last) {
      const Term h = Sum([&](Term e) { return Get(product_, {e}) * Get(basis_, {i, e}); });
      Fill(product_, [&](Term e) { return Get(product_, {e}) - h * Get(basis_, {i, e}); });
      const Term c = Get(cosines_, {i});
      const Term s = Get(sines_, {i});
      Set(columns_, {j, i}, c * last[0] + s * h);
      return Terms{Bool(true), c * h - s * last[0]};
    })[0];
    const Term below = Norm(product_);
    const Term scale = top.Abs() + below;
    const Term pivot =
        scale * (top / scale * (top / scale) + below / scale * (below / scale)).Apply(Op::kSqrt);
    const Term is_regular = pivot.IsPositive();
    Set(cosines_, {j + 1}, top / pivot);
    Set(sines_, {j + 1}, below / pivot);
    Set(columns_, {j, j + 1}, pivot);
    Set(weights_, {j}, top / pivot * estimate);
    const Term next = is_regular.Select(-below / pivot * estimate, estimate);
    const Term goes_on = is_regular & (j + 1 < Int(most_)) & (goal < next.Abs());
    When(goes_on, {}, [&] {
      Extend(j + 1, below);
      return Terms{};
    });
    When(~goes_on, {}, [&] {
      SubstituteBack(is_regular.Select(j + 1, j));
      return Terms{};
    });
    return {next, ~goes_on};
  }

  void Extend(Term j, Term norm) {
    ForEach([&](Term e) {
      const Term unit = Get(product_, {e}) / norm;
      Set(direction_, {e}, unit);
      Set(basis_, {j, e}, unit);
    });
  }

  void SubstituteBack(Term count) {
    Repeat(count, {}, [&](Term done, const Terms& /*last*/) {
      const Term j = count - done + -1;
      const Term weight = Get(weights_, {j}) / Get(columns_, {j, j + 1});
      Repeat(j, {}, [&](Term i, const Terms& /*last*/) {
        Set(weights_, {i}, Get(weights_, {i}) - weight * Get(columns_, {j, i + 1}));
        return Terms{Bool(true)};
      });
      Fill(step_, [&](Term e) { return Get(step_, {e}) + weight * Get(basis_, {j, e}); });
      return Terms{Bool(true)};
    });
    Fill(direction_, [&](Term e) { return Get(step_, {e}); });
  }

  // Scaled, so that no square overflows or vanishes.
  Term Norm(int vector) {
    const Term scale = Sum([&](Term e) { return Get(vector, {e}).Abs(); });
    const Term divisor = scale.IsPositive().Select(scale, Real(1));
    const auto square = [&](Term e) { return Get(vector, {e}) / divisor * (Get(vector, {e}) / divisor); };
    return scale * Sum(square).Apply(Op::kSqrt);
  }

  Term Sum(Element term) {
    Zero(sum_);
    ForEach([&](Term e) { b_.Write(Op::kAccumulate, sum_, {}, term(e).value); });
    return Get(sum_, {});
  }

  // From the elements' row-major offsets.
  void Fill(int array, Element element) {
    const Shape shape = function_.arrays[array].shape;
    b_.Parallel(
        shape,
        [&](const Values& indices) {
          Term offset = Int(0);
          for (size_t axis = 0; axis < shape.size(); ++axis)
            offset = offset * Int(shape[axis]) + Of(indices[axis]);
          b_.Write(Op::kStore, array, indices, element(offset).value);
        },
        solve_.site);
  }

  void Flatten(int vector, int array) {
    const Shape shape = function_.arrays[array].shape;
    Fill(vector, [&](Term e) {
      Terms indices(shape.size());
      for (size_t axis = shape.size(); axis-- > 0; e = e.Apply(Op::kFloorDivide, Int(shape[axis])))
        indices[axis] = axis == 0 ? e : e.Apply(Op::kModulo, Int(shape[axis]));
      return Get(array, indices);
    });
  }

  void ForEach(absl::FunctionRef<void(Term index)> body) {
    b_.Parallel({unknowns_}, [&](const Values& indices) { body(Of(indices[0])); }, solve_.site);
  }

  // `body` returns whether to go on, and then the carried values, whose last are returned.
  Terms Repeat(Term count, const Terms& first, absl::FunctionRef<Terms(Term, const Terms& carried)> body) {
    Values parameters = {b_.Counter(count.value)};
    for (const Term& term : first) parameters.push_back(b_.Parameter(function_[term.value].type));
    Values yields;
    ir::Block block = b_.Build([&] { yields = ValuesOf(body(Of(parameters[0]), Of(parameters, 1))); });
    block.parameters = parameters;
    block.yields = yields;
    return Of(b_.Loop(count.value, ValuesOf(first), std::move(block), solve_.site), 1);
  }

  Terms When(Term condition, const Terms& otherwise, absl::FunctionRef<Terms()> body) {
    Values yields;
    ir::Block block = b_.Branch(condition.value, true, [&] { yields = ValuesOf(body()); });
    block.yields = yields;
    return Of(b_.If(condition.value, std::move(block), {.yields = ValuesOf(otherwise)}), 0);
  }

  void Require(Term condition, ir::SolveFailure failure) { b_.Check(condition.value, solve_.site + failure); }
  Term Get(int array, const Terms& indices) { return Of(b_.Load(array, ValuesOf(indices))); }
  void Set(int array, const Terms& indices, Term term) {
    b_.Write(Op::kStore, array, ValuesOf(indices), term.value);
  }
  void Zero(int array) { b_.Append({.op = Op::kZero, .arrays = {array}}); }
  static Term Max(Term a, Term b) { return (a < b).Select(b, a); }
  Term Real(double constant) { return Of(b_.Real(constant)); }
  Term Int(int64_t constant) { return Of(b_.Int(constant)); }
  Term Bool(bool constant) { return Of(b_.Bool(constant)); }
  Term Of(Value value) { return {&b_, value}; }
  Terms Of(const Values& values, size_t first) {
    Terms terms;
    for (size_t i = first; i < values.size(); ++i) terms.push_back(Of(values[i]));
    return terms;
  }
  int NewArray(const char* name, const Shape& shape) {
    return function_.AddArray(
        {.name = name, .shape = shape, .is_adjoint = function_.arrays[solve_.arrays[0]].is_adjoint});
  }

  ir::Builder& b_;
  ir::Function& function_;
  ir::Rewriter& blocks_;
  const Instruction& solve_;
  const double epsilon_;
  const int64_t unknowns_ = ElementCount(function_.arrays[solve_.arrays[0]].shape);
  // A longer basis converges in fewer products, but each costs more, and so does its memory.
  const int64_t most_ = std::min(unknowns_, std::clamp<int64_t>((int64_t{1} << 21) / unknowns_, 30, 600));
  const int right_ = NewArray("right", {unknowns_});
  const int step_ = NewArray("step", {unknowns_});
  const int direction_ = NewArray("direction", {unknowns_});
  const int product_ = NewArray("product", {unknowns_});
  const int basis_ = NewArray("basis", {most_, unknowns_});
  // Rotation i, and row i of a column, are at i + 1.
  const int columns_ = NewArray("columns", {most_, most_ + 1});
  const int cosines_ = NewArray("cosines", {most_ + 1});
  const int sines_ = NewArray("sines", {most_ + 1});
  const int weights_ = NewArray("weights", {most_});
  const int sum_ = NewArray("sum", {});
};

class SolveExpander : public ir::Rewriter {
 public:
  SolveExpander(ir::Builder& builder, double epsilon) : Rewriter(builder), epsilon_(epsilon) {}

 private:
  void Visit(const Instruction& instruction) override {
    if (instruction.op != Op::kFindRoot && instruction.op != Op::kLinearSolve) return Clone(instruction);
    if (ElementCount(function_.arrays[instruction.arrays[0]].shape) == 0) return;
    Solver solver(builder_, *this, instruction, epsilon_);
    instruction.op == Op::kFindRoot ? solver.FindRoot() : solver.SolveLinear();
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
