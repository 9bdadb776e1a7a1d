#include "core/schedule/linear_solvers.h"

#include <algorithm>

namespace pullback::schedule {
namespace {

using ir::Op;

// Up to here, elimination costs about as much as GMRES.
constexpr int64_t kMaxDenseUnknowns = 64;
constexpr int kMaxRestarts = 200;

class LinearSolver : public SolverWriter {
 public:
  LinearSolver(ir::Builder& builder, ir::Rewriter& blocks, const ir::Instruction& solve, double epsilon,
               const LinearSystem& system)
      : SolverWriter(builder, solve, epsilon), system_(system), blocks_(blocks) {}

 protected:
  // Into `product_`.
  void Multiply(Element direction) {
    Fill(solve_.arrays[2], direction);
    blocks_.Inline(solve_.blocks.back());
    Flatten(product_, solve_.arrays[3]);
  }

  const LinearSystem& system_;
  const int product_ = NewArray("product", {unknowns_});

 private:
  ir::Rewriter& blocks_;
};

// Gauss-Jordan, with partial pivoting. Rows and columns are scaled to a largest entry of 1, so no unit
// matters.
class Elimination : public LinearSolver {
 public:
  using LinearSolver::LinearSolver;

  Term Solve() {
    const Term n = Int(unknowns_);
    Times(n, [&](Term j) {
      Multiply([&](Term e) { return e.Apply(Op::kEqual, j).Select(Real(1), Real(0)); });
      ForEach([&](Term i) { Set(columns_, {j, i}, Get(product_, {i})); });
    });
    ForEach([&](Term i) {
      const Term scale = Largest([&](Term j) { return Get(columns_, {j, i}); });
      Set(columns_, {n, i}, -Get(system_.right, {i}));
      Times(n + 1, [&](Term j) { Set(columns_, {j, i}, Get(columns_, {j, i}) / scale); });
    });
    ForEach([&](Term j) {
      const Term scale = Largest([&](Term i) { return Get(columns_, {j, i}); });
      Set(scales_, {j}, scale);
      Times(n, [&](Term i) { Set(columns_, {j, i}, Get(columns_, {j, i}) / scale); });
    });
    // A lesser pivot would leave a derivative under a quarter of its digits.
    const double least = system_.is_derivative ? std::pow(epsilon_, 0.75) : 4 * epsilon_;
    const Term is_regular = Repeat(n, {Bool(true)}, [&](Term k, const Terms& /*last*/) {
      const Term holds = Real(least) < Eliminate(k).Abs();
      return Terms{holds, holds};
    })[0];
    Fill(system_.x, [&](Term j) { return Get(columns_, {n, j}) / Get(scales_, {j}); });
    return is_regular.Select(Real(0), Real(1));
  }

 private:
  Term Largest(Element entry) {
    return Repeat(Int(unknowns_), {Real(0)}, [&](Term i, const Terms& last) {
      return Terms{Bool(true), Max(last[0], entry(i).Abs())};
    })[0];
  }

  // Clears column k, and returns its pivot.
  Term Eliminate(Term k) {
    const Term n = Int(unknowns_);
    const Terms best = Repeat(n - k, {k, Get(columns_, {k, k})}, [&](Term below, const Terms& last) {
      const Term entry = Get(columns_, {k, k + below});
      const Term is_larger = last[1].Abs() < entry.Abs();
      return Terms{Bool(true), is_larger.Select(k + below, last[0]), is_larger.Select(entry, last[1])};
    });
    Set(columns_, {k, best[0]}, Get(columns_, {k, k}));
    Times(n - k, [&](Term beyond) {
      const Term j = k + beyond + 1;
      const Term lead = Get(columns_, {j, best[0]}) / best[1];
      Set(columns_, {j, best[0]}, Get(columns_, {j, k}));
      Times(n, [&](Term i) { Set(columns_, {j, i}, Get(columns_, {j, i}) - lead * Get(columns_, {k, i})); });
      Set(columns_, {j, k}, lead);
    });
    return best[1];
  }

  const int columns_ = NewArray("columns", {unknowns_ + 1, unknowns_});  // The last is the right side.
  const int scales_ = NewArray("scales", {unknowns_});
};

class Gmres : public LinearSolver {
 public:
  using LinearSolver::LinearSolver;

  Term Solve() {
    const Term start = system_.norm;
    const double tolerance = system_.is_derivative ? 16 * epsilon_ : std::sqrt(epsilon_);
    Zero(system_.x);
    return When(start.IsFinite() & start.IsPositive(), {start}, [&] {
      const Term goal = start * tolerance;
      Fill(product_, [&](Term e) { return -Get(system_.right, {e}); });
      return Terms{Repeat(Int(kMaxRestarts), {start},
                          [&](Term /*restart*/, const Terms& last) {
                            const Term estimate = Cycle(last[0], goal);
                            Fill(product_,
                                 [&](Term e) { return -Get(product_, {e}) - Get(system_.right, {e}); });
                            const Term left = Norm(product_);
                            // Rounding sets a floor, which a further round would not pass.
                            const Term met_floor = (estimate.Abs() <= goal) & (last[0] * 0.25 < left);
                            return Terms{(goal * 4 < left) & ~met_floor & (left < last[0] * 0.99), left};
                          })[0] /
                   start};
    })[0];
  }

 private:
  // Improves x, given its residual in `product_` and that one's norm. Leaves A x in `product_`, and
  // returns an estimate of the new norm.
  Term Cycle(Term norm, Term goal) {
    Extend(Int(0), norm);
    Set(cosines_, {Int(0)}, Real(1));
    Set(sines_, {Int(0)}, Real(0));
    return Repeat(Int(most_ + 1), {norm, Bool(false)}, [&](Term j, const Terms& last) {
      Multiply([&](Term e) { return Get(direction_, {e}); });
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
    When(goes_on, [&] { Extend(j + 1, below); });
    When(~goes_on, [&] { SubstituteBack(is_regular.Select(j + 1, j)); });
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
    Times(count, [&](Term done) {
      const Term j = count - done + -1;
      const Term weight = Get(weights_, {j}) / Get(columns_, {j, j + 1});
      Times(j, [&](Term i) { Set(weights_, {i}, Get(weights_, {i}) - weight * Get(columns_, {j, i + 1})); });
      Fill(system_.x, [&](Term e) { return Get(system_.x, {e}) + weight * Get(basis_, {j, e}); });
    });
    Fill(direction_, [&](Term e) { return Get(system_.x, {e}); });
  }

  // A longer basis converges in fewer products, but each costs more, and so does its memory.
  const int64_t most_ = std::min(unknowns_, std::clamp<int64_t>((int64_t{1} << 21) / unknowns_, 30, 600));
  const int direction_ = NewArray("direction", {unknowns_});
  const int basis_ = NewArray("basis", {most_, unknowns_});
  // Rotation i, and row i of a column, are at i + 1.
  const int columns_ = NewArray("columns", {most_, most_ + 1});
  const int cosines_ = NewArray("cosines", {most_ + 1});
  const int sines_ = NewArray("sines", {most_ + 1});
  const int weights_ = NewArray("weights", {most_});
};

}  // namespace

Term SolveLinear(ir::Builder& builder, ir::Rewriter& blocks, const ir::Instruction& solve, double epsilon,
                 const LinearSystem& system) {
  return ElementCount(builder.function().arrays[system.x].shape) <= kMaxDenseUnknowns
             ? Elimination(builder, blocks, solve, epsilon, system).Solve()
             : Gmres(builder, blocks, solve, epsilon, system).Solve();
}

}  // namespace pullback::schedule
