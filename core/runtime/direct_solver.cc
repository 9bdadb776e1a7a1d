#include "core/runtime/direct_solver.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <algorithm>
#include <optional>

namespace pullback::runtime {
namespace {

using Matrix = Eigen::SparseMatrix<double>;
using InGivenOrder = Eigen::NaturalOrdering<int>;

// A factorisation cannot be cancelled and its memory is not the device's, so it stays within a few seconds
// and a few hundred megabytes.
constexpr double kMostOperations = 4e9;
constexpr double kMostEntries = 1 << 24;

constexpr double kMostCorrection = 1e-2;

class Factorizer : public DirectSolver {
 public:
  explicit Factorizer(const Mesh& mesh) : mesh_(mesh) {
    Eigen::PermutationMatrix<Eigen::Dynamic> order;
    places_.resize(mesh.nodes);
    for (int node = 0; node < mesh.nodes; ++node) places_[node] = node;
    Eigen::AMDOrdering<int>()(Pattern(1), order);
    for (int place = 0; place < mesh.nodes; ++place) places_[order.indices()[place]] = place;
    operations_ = CountOperations(Pattern(1));
  }

  bool fits() const { return operations_.has_value(); }
  double cost() const override {
    return operations_.value_or(0) / (4.0 * static_cast<double>(ends_.size() + mesh_.nodes) + 200);
  }

  bool Solve(const SparseSystem& system, double tolerance) override {
    Assemble(system);
    const bool is_definite = FactorizeDefinite();
    if (!is_definite && !FactorizeGeneral()) return false;
    const auto solve = [&](const Eigen::VectorXd& right) {
      return is_definite ? Eigen::VectorXd(cholesky_->solve(right)) : Eigen::VectorXd(lu_->solve(right));
    };
    const auto size_of = [](const Eigen::VectorXd& vector) { return vector.lpNorm<Eigen::Infinity>(); };
    Eigen::VectorXd right(matrix_.rows());
    ForEachUnknown([&](int node, int c, int index) {
      right[index] = system.weights(node) > 0 ? system.right(node, c) : 0;
    });
    Eigen::VectorXd solution = solve(right);
    // Rounding gives a singular matrix pivots too, but then a correction is as large as the solution.
    if (const Eigen::VectorXd residual = Residual(system, right, solution);
        size_of(residual) > tolerance * size_of(right)) {
      const Eigen::VectorXd correction = solve(residual);
      if (!(size_of(correction) <= kMostCorrection * size_of(solution))) return false;
      solution += correction;
    }
    ForEachUnknown([&](int node, int c, int index) { system.solution(node, c) = solution[index]; });
    return solution.allFinite();
  }

 private:
  // With `size` unknowns for each node.
  Matrix Pattern(int size) const {
    std::vector<Eigen::Triplet<double>> entries;
    const auto add = [&](int a, int b) {
      for (int i = 0; i < size * size; ++i)
        entries.emplace_back(places_[a] * size + i / size, places_[b] * size + i % size, 1);
    };
    for (int node = 0; node < mesh_.nodes; ++node) add(node, node);
    for (size_t end = 0; end < ends_.size(); ++end) add(ends_[end], ends_[end ^ 1U]);
    const int unknowns = mesh_.nodes * size;
    Matrix pattern(unknowns, unknowns);
    pattern.setFromTriplets(entries.begin(), entries.end());
    return pattern;
  }

  // Eigen would allocate the factor before it told its size. A row of the factor has the entries on the
  // elimination tree's paths from the matrix's own.
  std::optional<double> CountOperations(const Matrix& pattern) const {
    const double size = mesh_.size;
    std::vector<int> parent(mesh_.nodes, -1);
    std::vector<int> seen(mesh_.nodes, -1);
    std::vector<int> below(mesh_.nodes);
    double entries = 0;
    double operations = 0;
    for (int row = 0; row < mesh_.nodes; ++row) {
      seen[row] = row;
      for (Matrix::InnerIterator entry(pattern, row); entry && entry.index() < row; ++entry) {
        for (int column = entry.index(); seen[column] != row; column = parent[column]) {
          if (parent[column] < 0) parent[column] = row;
          seen[column] = row;
          entries += size * size;
          operations += size * size * size * ++below[column];
        }
      }
      if (entries > kMostEntries || operations > kMostOperations) return std::nullopt;
    }
    return operations;
  }

  template <class Action>
  void ForEachUnknown(const Action& action) const {
    for (int c = 0; c < mesh_.size; ++c) {
      for (int node = 0; node < mesh_.nodes; ++node) action(node, c, places_[node] * mesh_.size + c);
    }
  }

  void Assemble(const SparseSystem& system) {
    const int size = mesh_.size;
    if (matrix_.rows() == 0) matrix_ = Pattern(size);
    matrix_.coeffs().setZero();
    ForEachUnknown([&](int node, int c, int index) {
      matrix_.coeffRef(index, index) = system.weights(node) > 0 ? system.diagonal(node, c) : 1;
    });
    for (int64_t link = 0; link < std::ssize(ends_) / 2; ++link) {
      for (int corner = 0; corner < 4; ++corner) {
        const int a = ends_[2 * link + corner / 2];
        const int b = ends_[2 * link + corner % 2];
        if (!(system.weights(a) > 0 && system.weights(b) > 0)) continue;
        for (int j = 0; j < size; ++j) {
          double* const column =
              &matrix_.coeffRef(Eigen::Index{places_[a]} * size, Eigen::Index{places_[b]} * size + j);
          for (int i = 0; i < size; ++i) {
            column[i] += corner % 3 == 0 ? system.blocks(link, i, j) : -system.blocks(link, i, j);
          }
        }
      }
    }
  }

  // Link by link, so that rounding hides no net force on nodes that nothing holds.
  Eigen::VectorXd Residual(const SparseSystem& system, Eigen::VectorXd right,
                           const Eigen::VectorXd& x) const {
    const int size = mesh_.size;
    for (int64_t link = 0; link < std::ssize(ends_) / 2; ++link) {
      const int a = places_[ends_[2 * link]] * size;
      const int b = places_[ends_[2 * link + 1]] * size;
      for (int i = 0; i < size; ++i) {
        double pull = 0;
        for (int j = 0; j < size; ++j) pull += system.blocks(link, i, j) * (x[b + j] - x[a + j]);
        right[a + i] += pull;
        right[b + i] -= pull;
      }
    }
    ForEachUnknown([&](int node, int c, int index) {
      right[index] = system.weights(node) > 0 ? right[index] - system.diagonal(node, c) * x[index] : 0;
    });
    return right;
  }

  // This one does not pivot, so it is for positive definite matrices alone.
  bool FactorizeDefinite() {
    if (!mesh_.is_symmetric) return false;
    if (!cholesky_) cholesky_.emplace().analyzePattern(matrix_);
    cholesky_->factorize(matrix_);
    return cholesky_->info() == Eigen::Success && cholesky_->vectorD().minCoeff() > 0;
  }

  bool FactorizeGeneral() {
    if (!matrix_.coeffs().allFinite()) return false;
    if (!lu_) {
      // Keeps to the diagonal where that is safe, so the factor stays as sparse as the ordering made it.
      lu_.emplace().setPivotThreshold(1e-3);
      lu_->isSymmetric(true);
      lu_->analyzePattern(matrix_);
    }
    lu_->factorize(matrix_);
    return lu_->info() == Eigen::Success;
  }

  const Mesh& mesh_;
  const std::vector<int32_t>& ends_ = mesh_.ends;
  std::vector<int> places_;  // Each node's, in the order of elimination.
  std::optional<double> operations_;
  Matrix matrix_;
  std::optional<Eigen::SimplicialLDLT<Matrix, Eigen::Upper, InGivenOrder>> cholesky_;
  std::optional<Eigen::SparseLU<Matrix, InGivenOrder>> lu_;
};

}  // namespace

std::unique_ptr<DirectSolver> DirectSolver::Make(const Mesh& mesh) {
  if (static_cast<double>(mesh.ends.size() + mesh.nodes) * mesh.size * mesh.size > kMostEntries / 4)
    return nullptr;
  auto solver = std::make_unique<Factorizer>(mesh);
  return solver->fits() ? std::move(solver) : nullptr;
}

}  // namespace pullback::runtime
