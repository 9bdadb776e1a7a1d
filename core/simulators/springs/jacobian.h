#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_JACOBIAN_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_JACOBIAN_H_

// Linear solves with an implicit step's Jacobian, from its diagonal and its springs' blocks.

#include "core/simulators/springs/band_solver.h"
#include "core/simulators/springs/equations.h"

namespace pullback::springs {

template <class Crew, int D>
class Jacobian {
 public:
  using Vector = bulk::Rows<double, D>;

  struct Outcome {
    bool solved;
    double left;  // The residual's squared Size.
  };

  PULLBACK_KERNEL explicit Jacobian(const bulk::Group<Crew>& group)
      : group_(group),
        settings_(SettingsOf(group)),
        inverse_mass_(group.Get(kMobility).Part(1)),
        bands_(group) {
    if constexpr (Crew::kOnHost) {
      if (settings_.direct != nullptr) budget_ = settings_.direct->IterationsBefore(group.index());
    }
  }

  // At the point of the last Equations::Evaluate.
  PULLBACK_KERNEL void Linearize(Vector x, double inertia) {
    Equations<D>::Linearize(group_, x, inertia);
    if constexpr (Crew::kOnHost) {
      if (bands_.usable() && budget_ > 0) band_rounding_ = bands_.Assemble();
    }
  }
  // A GPU cannot be interrupted, so there a step's solves have an end.
  PULLBACK_KERNEL bool exhausted() const { return !Crew::kOnHost && spent_ >= 10 * kMostIterations; }
  // Then a solve costs little beside Linearize.
  PULLBACK_KERNEL bool in_bands() const { return band_rounding_ < 4e-3; }

  // Calls turn(offset in a vector, 1 / mass there) for each batch, and adds up what it gives.
  template <class Turn>
  PULLBACK_KERNEL double Sum(const Turn& turn) const {
    const double* const inverse_mass = inverse_mass_.value;
    const int64_t row = inverse_mass_.row;
    return bulk::SumBatches<Crew>(row, [&](int64_t at) {
      const Number weight = Load(inverse_mass + at);
      Number sum = turn(at, weight);
      PULLBACK_UNROLL
      for (int c = 1; c < D; ++c) sum += turn(at + c * row, weight);
      return sum;
    });
  }
  // Σ momentum² / mass, over the nodes that are free.
  PULLBACK_KERNEL double Size(const double* momentum) const { return Product(momentum, momentum); }

  // J solution = right, to a residual whose Size is at most `target`. `right` is zero at pinned nodes.
  PULLBACK_STAGE Outcome Solve(const double* right, double* solution, bool transposed, double target) {
    if constexpr (Crew::kOnHost) {
      if (in_bands()) {
        if (Refine(right, solution, target)) return {true, target};
        band_rounding_ = 1;
        if (budget_ != DirectSolver::kNever) budget_ = 0;
      }
    }
    if (budget_ > 0) {
      const Outcome outcome = Iterate(right, solution, transposed, target);
      if (outcome.solved || budget_ == DirectSolver::kNever) return outcome;
      budget_ = 0;  // The step's next matrices will be much the same.
    }
    if constexpr (Crew::kOnHost) {
      const bulk::Rows<double> blocks = group_.Get(kBlock);
      if (!group_.Interrupted() &&
          settings_.direct->Solve({group_.index(), inverse_mass_.row, blocks.row, group_.Get(kPinned).value,
                                   group_.Get(kDiagonal).value, blocks.value, right, solution, transposed}))
        return {true, 0};
    }
    return {false, Size(right)};
  }

 private:
  using L = typename Crew::Wide;
  using Number = typename L::Number;
  static constexpr int kMostIterations = 20000;
  static constexpr int kBandGain = 6;  // An iteration on bands is about this much cheaper.

  static PULLBACK_KERNEL Number Load(const double* place) { return L::LoadLanes(place); }
  PULLBACK_KERNEL Vector Krylov(int index) const { return group_.template Get<D>(kKrylov + index); }
  PULLBACK_KERNEL double Product(const double* a, const double* b) const {
    return Sum([&](int64_t at, Number weight) { return weight * Load(a + at) * Load(b + at); });
  }

  // out = J in. Returns out · other.
  template <bool kTransposed>
  PULLBACK_STAGE double Multiply(const Vector in, const Vector out, const double* other) const {
    const Vector change = group_.template Get<D>(kBlockWork);
    const double* const blocks = group_.Get(kBlock).value;
    bulk::SpreadStage<false>(group_, EdgesOf(group_), in, change);
    bulk::ForBatches<Crew>(change.row, [&](int64_t at) {
      Number given[D];
      change.template Transfer<bulk::Copy::kRead, L>(at, given);
      PULLBACK_UNROLL
      for (int i = 0; i < D; ++i) {
        Number sum = L::Constant(0);
        PULLBACK_UNROLL
        for (int j = 0; j < D; ++j)
          sum += Load(blocks + (kTransposed ? j * D + i : i * D + j) * change.row + at) * given[j];
        L::StoreLanes(change.value + i * change.row + at, sum);
      }
    });
    bulk::CollectStage<false>(group_, EdgesOf(group_), change, out);
    const double* const diagonal = group_.Get(kDiagonal).value;
    return Sum([&](int64_t at, Number weight) {
      const Number sum =
          L::Select(weight > L::Constant(0), Load(out.value + at) + Load(diagonal + at) * Load(in.value + at),
                    L::Constant(0));
      L::StoreLanes(out.value + at, sum);
      return sum * Load(other + at);
    });
  }

  // Rough solves, each on the exact residual of those before it.
  PULLBACK_KERNEL bool Refine(const double* right, double* solution, double target) const {
    const int64_t numbers = D * inverse_mass_.row;
    const double* residual = right;
    int budget = budget_ < kMostIterations / kBandGain ? budget_ * kBandGain : kMostIterations;
    bulk::AddPair<Crew, double>(nullptr, nullptr, solution, numbers);
    for (double left = Size(right); !(left <= target);) {
      const double share = std::sqrt(target / left);
      if (!(left < HUGE_VAL) ||
          !bands_.AddSolution(residual, std::sqrt(left), std::fmax(share, band_rounding_), solution, budget))
        return false;
      if (share >= band_rounding_) break;
      double* const next = Krylov(0).value;
      Multiply<false>({solution, nullptr, inverse_mass_.row, inverse_mass_.elements}, Krylov(0), solution);
      bulk::ForBatches<Crew>(
          numbers, [&](int64_t at) { L::StoreLanes(next + at, Load(right + at) - Load(next + at)); });
      const double before = left;
      left = Size(next);
      // Rounding in float64 may leave more than the target, as it does after a factorisation.
      if (left > 0.1 * before) return left <= 1e-20 * Size(right);
      residual = next;
    }
    return true;
  }

  // Biconjugate gradients, with the masses as preconditioner. For a symmetric matrix the shadow vectors are
  // the plain ones, and it is the method of conjugate gradients.
  PULLBACK_KERNEL Outcome Iterate(const double* right, double* solution, bool transposed, double target) {
    const int sides = settings_.integrator == kDiscreteGradient ? 2 : 1;
    const int shadow = 3 * (sides - 1);  // Each side has a residual, a direction and that direction's image.
    const int64_t numbers = D * inverse_mass_.row;
    const auto turn_direction = [&](int side, double kept) {
      const double* const residual = Krylov(3 * side).value;
      double* const direction = Krylov(3 * side + 1).value;
      Sum([&](int64_t at, Number weight) {
        L::StoreLanes(direction + at,
                      weight * Load(residual + at) + L::Constant(kept) * Load(direction + at));
        return L::Constant(0);
      });
    };
    for (int side = 0; side < sides; ++side) {
      double* const residual = Krylov(3 * side).value;
      double* const direction = Krylov(3 * side + 1).value;
      bulk::ForBatches<Crew>(numbers, [&](int64_t at) {
        L::StoreLanes(residual + at, Load(right + at));
        L::StoreLanes(direction + at, L::Constant(0));
        L::StoreLanes(solution + at, L::Constant(0));
      });
    }
    double left = Size(right);
    double product = left;
    double kept = 0;
    const int most = budget_ < kMostIterations ? budget_ : kMostIterations;
    for (int iteration = 0; left > target && iteration < most && !exhausted();
         ++iteration, spent_ += Crew::kOnHost ? 0 : 1) {
      if (iteration % 16 == 15 && group_.Interrupted()) break;
      for (int side = 0; side < sides; ++side) turn_direction(side, kept);
      double curvature = 0;
      for (int side = sides - 1; side >= 0; --side) {
        const double* const other = Krylov(shadow + 1).value;
        curvature = transposed == (side == 0)
                        ? Multiply<true>(Krylov(3 * side + 1), Krylov(3 * side + 2), other)
                        : Multiply<false>(Krylov(3 * side + 1), Krylov(3 * side + 2), other);
      }
      if (!(std::fabs(curvature) > 0)) break;
      const Number length = L::Constant(product / curvature);
      const double* const direction = Krylov(1).value;
      for (int side = sides - 1; side >= 0; --side) {
        double* const residual = Krylov(3 * side).value;
        const double* const image = Krylov(3 * side + 2).value;
        left = Sum([&](int64_t at, Number weight) {
          if (side == 0) L::StoreLanes(solution + at, Load(solution + at) + length * Load(direction + at));
          const Number next = Load(residual + at) - length * Load(image + at);
          L::StoreLanes(residual + at, next);
          return weight * next * next;
        });
      }
      const double next_product = sides == 1 ? left : Product(Krylov(0).value, Krylov(shadow).value);
      kept = next_product / product;
      product = next_product;
    }
    return {left <= target, left};
  }

  const bulk::Group<Crew>& group_;
  const Settings& settings_;
  const bulk::Rows<double> inverse_mass_;
  std::conditional_t<Crew::kOnHost, BandSolver<Crew, D>, bulk::Group<Crew>> bands_;  // Unused on a GPU.
  double band_rounding_ = 1;
  int spent_ = 0;  // Iterations.
  int budget_ = DirectSolver::kNever;
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_JACOBIAN_H_
