#include "core/simulators/springs/direct_solver.h"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace pullback::springs {
namespace {

using Matrix = Eigen::SparseMatrix<double>;
using InGivenOrder = Eigen::NaturalOrdering<int>;

// A factorisation cannot be cancelled and its memory is not the device's, so it stays within a few seconds
// and a few hundred megabytes.
constexpr double kMostOperations = 4e9;
constexpr double kMostEntries = 1 << 24;

// One thread's factorisations of one mesh.
class Factorizer {
 public:
  Factorizer(const Meshes& meshes, int mesh) : meshes_(meshes), ends_(meshes.ends[mesh]), mesh_(mesh) {
    Eigen::PermutationMatrix<Eigen::Dynamic> order;
    places_.resize(meshes.nodes);
    for (int node = 0; node < meshes.nodes; ++node) places_[node] = node;
    Eigen::AMDOrdering<int>()(Pattern(1), order);
    for (int place = 0; place < meshes.nodes; ++place) places_[order.indices()[place]] = place;
    operations_ = CountOperations(Pattern(1));
  }

  int mesh() const { return mesh_; }
  // Of a factorisation, unless it is too large.
  std::optional<double> operations() const { return operations_; }

  bool Solve(const LinearSystem& system) {
    Assemble(system);
    Eigen::VectorXd vector(matrix_.rows());
    ForEachUnknown(system, [&](int64_t at, int index) { vector[index] = system.right[at]; });
    if (!SolveSymmetric(vector) && !SolveGeneral(vector)) return false;
    std::fill_n(system.solution, meshes_.dimensions * system.node_row, 0);
    ForEachUnknown(system, [&](int64_t at, int index) { system.solution[at] = vector[index]; });
    return vector.allFinite();
  }

 private:
  // With `size` unknowns for each node.
  Matrix Pattern(int size) const {
    std::vector<Eigen::Triplet<double>> entries;
    const auto add = [&](int a, int b) {
      for (int i = 0; i < size * size; ++i)
        entries.emplace_back(places_[a] * size + i / size, places_[b] * size + i % size, 1);
    };
    for (int node = 0; node < meshes_.nodes; ++node) add(node, node);
    for (size_t end = 0; end < ends_.size(); ++end) add(ends_[end], ends_[end ^ 1U]);
    const int unknowns = meshes_.nodes * size;
    Matrix pattern(unknowns, unknowns);
    pattern.setFromTriplets(entries.begin(), entries.end());
    return pattern;
  }

  // Eigen would allocate the factor before it told its size. A row of the factor has the entries on the
  // elimination tree's paths from the matrix's own.
  std::optional<double> CountOperations(const Matrix& pattern) const {
    const double size = meshes_.dimensions;
    std::vector<int> parent(meshes_.nodes, -1);
    std::vector<int> seen(meshes_.nodes, -1);
    std::vector<int> below(meshes_.nodes);
    double entries = 0;
    double operations = 0;
    for (int row = 0; row < meshes_.nodes; ++row) {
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
  void ForEachUnknown(const LinearSystem& system, const Action& action) const {
    for (int c = 0; c < meshes_.dimensions; ++c) {
      for (int node = 0; node < meshes_.nodes; ++node)
        action(c * system.node_row + node, places_[node] * meshes_.dimensions + c);
    }
  }

  void Assemble(const LinearSystem& system) {
    const int size = meshes_.dimensions;
    if (matrix_.rows() == 0) matrix_ = Pattern(size);
    matrix_.coeffs().setZero();
    ForEachUnknown(system,
                   [&](int64_t at, int index) { matrix_.coeffRef(index, index) = system.diagonal[at]; });
    for (int64_t spring = 0; spring < std::ssize(ends_) / 2; ++spring) {
      for (int corner = 0; corner < 4; ++corner) {
        const int a = ends_[2 * spring + corner / 2];
        const int b = ends_[2 * spring + corner % 2];
        if (system.pinned[a] > 0 || system.pinned[b] > 0) continue;
        for (int j = 0; j < size; ++j) {
          double* const column =
              &matrix_.coeffRef(Eigen::Index{places_[a]} * size, Eigen::Index{places_[b]} * size + j);
          for (int i = 0; i < size; ++i) {
            const double entry =
                system.blocks[(system.transposed ? j * size + i : i * size + j) * system.spring_row + spring];
            column[i] += a == b ? entry : -entry;
          }
        }
      }
    }
  }

  // This one does not pivot, so it is for positive definite matrices alone.
  bool SolveSymmetric(Eigen::VectorXd& vector) {
    if (!meshes_.symmetric) return false;
    if (!cholesky_) cholesky_.emplace().analyzePattern(matrix_);
    cholesky_->factorize(matrix_);
    if (cholesky_->info() != Eigen::Success || !(cholesky_->vectorD().minCoeff() > 0)) return false;
    vector = cholesky_->solve(vector).eval();
    return true;
  }

  bool SolveGeneral(Eigen::VectorXd& vector) {
    if (!matrix_.coeffs().allFinite()) return false;
    if (!lu_) {
      // Keeps to the diagonal where that is safe, so the factor stays as sparse as the ordering made it.
      lu_.emplace().setPivotThreshold(1e-3);
      lu_->isSymmetric(true);
      lu_->analyzePattern(matrix_);
    }
    lu_->factorize(matrix_);
    if (lu_->info() != Eigen::Success) return false;
    vector = lu_->solve(vector).eval();
    return true;
  }

  const Meshes& meshes_;
  const std::vector<int32_t>& ends_;
  const int mesh_;
  std::vector<int> places_;  // Each node's, in the order of elimination.
  std::optional<double> operations_;
  Matrix matrix_;
  std::optional<Eigen::SimplicialLDLT<Matrix, Eigen::Upper, InGivenOrder>> cholesky_;
  std::optional<Eigen::SparseLU<Matrix, InGivenOrder>> lu_;
};

class Pool : public DirectSolver {
 public:
  Pool(Meshes meshes, bool eager, int threads)
      : meshes_(std::move(meshes)), eager_(eager), threads_(threads) {}

  int IterationsBefore(int member) override {
    return With(member, [&](Factorizer& factorizer) {
      if (!factorizer.operations()) return kNever;
      // An iteration takes about as long as this many of a factorisation's operations.
      const double iteration = 4.0 * static_cast<double>(meshes_.ends[0].size() + meshes_.nodes) + 200;
      const auto iterations = static_cast<int>(*factorizer.operations() / iteration);
      return eager_ || iterations < 16 ? 0 : iterations;
    });
  }

  bool Solve(const LinearSystem& system) override {
    return With(system.member, [&](Factorizer& factorizer) { return factorizer.Solve(system); });
  }

 private:
  template <class Action>
  std::invoke_result_t<Action, Factorizer&> With(int member, const Action& action) {
    const int mesh = meshes_.ends.size() > 1 ? member : 0;
    std::list<Factorizer> own;
    std::unique_lock lock(mutex_);
    if (const auto found = std::ranges::find(idle_, mesh, &Factorizer::mesh); found != idle_.end())
      own.splice(own.end(), idle_, found);
    lock.unlock();
    if (own.empty()) own.emplace_back(meshes_, mesh);
    const auto result = action(own.front());
    lock.lock();
    idle_.splice(idle_.begin(), own);
    if (std::ssize(idle_) > 2 * int64_t{threads_}) idle_.pop_back();
    return result;
  }

  const Meshes meshes_;
  const bool eager_;
  const int threads_;
  std::mutex mutex_;
  std::list<Factorizer> idle_;  // The last used first.
};

}  // namespace

std::shared_ptr<DirectSolver> NewDirectSolver(Meshes meshes, bool eager, int threads) {
  const auto blocks = static_cast<double>(meshes.ends[0].size() + meshes.nodes);
  if (blocks * meshes.dimensions * meshes.dimensions > kMostEntries / 4) return nullptr;
  return std::make_shared<Pool>(std::move(meshes), eager, threads);
}

}  // namespace pullback::springs
