#include "core/runtime/newton.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace pullback::runtime {
namespace {

constexpr int64_t kOwnVectors = 5;
constexpr int kMaxIterations = 100;
constexpr int kMaxHalvings = 30;
constexpr int kMaxRestarts = 200;

// A longer basis converges in fewer products, but each costs more, and so does its memory.
int64_t BasisSize(int64_t unknowns) {
  return std::min(unknowns,
                  std::clamp<int64_t>((int64_t{1} << 21) / std::max<int64_t>(unknowns, 1), 30, 600));
}

auto View(std::span<double> vector) { return Eigen::Map<Eigen::VectorXd>(vector.data(), std::ssize(vector)); }
auto View(std::span<const double> vector) {
  return Eigen::Map<const Eigen::VectorXd>(vector.data(), std::ssize(vector));
}

}  // namespace

int64_t SolverNumbers(int64_t unknowns) { return unknowns * (kOwnVectors + BasisSize(unknowns) + 1); }

double Solver::Gmres(VectorFunction times, std::span<const double> b, std::span<double> x,
                     double tolerance) const {
  const int64_t most = BasisSize(unknowns_);
  const auto basis = [&](int64_t i) { return Vector(kOwnVectors + i); };
  View(x).setZero();
  const double start = View(b).stableNorm();
  if (start == 0 || !std::isfinite(start)) return start;
  View(basis(0)) = -View(b);
  double left = start;
  for (int restart = 0; restart < kMaxRestarts; ++restart) {
    View(basis(0)) /= left;
    // The columns of the Hessenberg matrix, which Givens rotations make triangular as they come.
    std::vector<Eigen::VectorXd> columns;
    std::vector<std::pair<double, double>> rotations;
    std::vector<double> right = {left};
    for (int64_t j = 0; j < most && std::abs(right[j]) > tolerance * start; ++j) {
      if (!times(basis(j), basis(j + 1))) return NAN;
      Eigen::VectorXd column(j + 1);
      auto next = View(basis(j + 1));
      for (int64_t i = 0; i <= j; ++i) {
        column[i] = next.dot(View(basis(i)));
        next -= column[i] * View(basis(i));
      }
      const double below = next.norm();
      if (below > 0) next /= below;
      for (int64_t i = 0; i < j; ++i) {
        const auto [c, s] = rotations[i];
        column.segment<2>(i) =
            Eigen::Vector2d(c * column[i] + s * column[i + 1], c * column[i + 1] - s * column[i]);
      }
      const double pivot = std::hypot(column[j], below);
      if (!(pivot > 0)) break;
      const auto [c, s] = rotations.emplace_back(column[j] / pivot, below / pivot);
      column[j] = pivot;
      columns.push_back(std::move(column));
      right.push_back(-s * right[j]);
      right[j] *= c;
    }
    for (auto j = std::ssize(columns) - 1; j >= 0; --j) {
      const double weight = right[j] / columns[j][j];
      for (int64_t i = 0; i < j; ++i) right[i] -= weight * columns[j][i];
      View(x) += weight * View(basis(j));
    }
    if (!times(x, basis(0))) return NAN;
    View(basis(0)) = -View(basis(0)) - View(b);
    const double before = std::exchange(left, View(basis(0)).stableNorm());
    // Rounding sets a floor, which a further round would not pass.
    const bool met_floor = std::abs(right.back()) <= tolerance * start && left > before / 4;
    if (left <= 4 * tolerance * start || met_floor || !(left < 0.99 * before)) break;
  }
  return left / start;
}

const char* Solver::SolveLinear(VectorFunction matrix_times) const {
  // An adjoint that is not finite is the gradient's fault, and is reported there.
  if (!View(b()).allFinite()) {
    View(x()).setConstant(NAN);
    return nullptr;
  }
  if (Gmres(matrix_times, b(), x(), 16 * epsilon_) <= std::sqrt(epsilon_)) return nullptr;
  return "solve has no derivative here, since its Jacobian is singular or too ill-conditioned; scale its "
         "equations alike, or take a shorter dt";
}

const char* Solver::FindRoot(VectorFunction residual, VectorFunction jacobian_times) const {
  const std::span<double> here = b();
  const std::span<double> step = Vector(2);
  const std::span<double> trial = Vector(3);
  const std::span<double> there = Vector(4);
  if (!residual(x(), here) || !View(here).allFinite())
    return "the residual of solve is not finite at its start";
  const double first_size = unknowns_ == 0 ? 0 : View(x()).lpNorm<Eigen::Infinity>();
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const double error = View(here).stableNorm();
    if (error == 0) return nullptr;
    const double left = Gmres(jacobian_times, here, step, std::sqrt(epsilon_));
    if (!(left < 0.9)) return "the Jacobian of solve is singular; each unknown must act on the residual";
    const double length = View(step).lpNorm<Eigen::Infinity>();
    const double size = std::max(first_size, View(x()).lpNorm<Eigen::Infinity>());
    // After so short a step, what is left is about its square.
    if (left < 1e-2 && length <= std::pow(epsilon_, 2.0 / 3) * size) {
      View(x()) += View(step);
      return nullptr;
    }
    bool descends = false;
    for (int halvings = 0; halvings < kMaxHalvings && !descends; ++halvings) {
      const double share = std::ldexp(1, -halvings);
      View(trial) = View(x()) + share * View(step);
      if (!residual(trial, there)) return "";
      descends = View(there).stableNorm() <= (1 - 1e-4 * share) * error;
      // The residual is then only rounding.
      if (!descends && left < 1e-2 && length <= std::max(std::sqrt(epsilon_) * size, 64 * epsilon_))
        return nullptr;
    }
    if (!descends) break;
    View(x()) = View(trial);
    View(here) = View(there);
  }
  return "solve found no root; start nearer to one, or take a shorter dt";
}

}  // namespace pullback::runtime
