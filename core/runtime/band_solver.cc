#include "core/runtime/band_solver.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <type_traits>
#include <utility>

#include "core/exec/sizes.h"
#include "core/exec/vector.h"

namespace pullback::runtime {
namespace {

constexpr size_t kMaxBands = 16;
constexpr int kLeastNodes = 64;
constexpr int kNodesForAThread = 4096;
constexpr int kMaxChunks = 64;
constexpr int kMaxLanes = 16;

template <int kLanes>
struct Lanes {
  using Floats = typename Vector<float, kLanes>::Type;

  static Floats& At(float* place) { return *reinterpret_cast<Floats*>(place); }
  static float Sum(const Floats& terms) {
    float sum = 0;
    for (int lane = 0; lane < kLanes; lane += 4)
      sum += (terms[lane] + terms[lane + 1]) + (terms[lane + 2] + terms[lane + 3]);
    return sum;
  }

  static constexpr int kCount = kLanes;
};

// Each compiles `body`, and all that it calls, for one instruction set.
#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512vl,fma")]] auto WithAvx512(const Body& body) {
  return body(Lanes<16>());
}
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] auto WithAvx2(const Body& body) {
  return body(Lanes<8>());
}
#endif

template <class Body>
auto WithLanes([[maybe_unused]] int lanes, const Body& body) {
#ifdef __x86_64__
  if (lanes > 4) return lanes == 16 ? WithAvx512(body) : WithAvx2(body);
#endif
  return body(Lanes<4>());
}

constexpr int64_t EntryOf(int row, int column) { return row * (row + 1) / 2 + column; }

}  // namespace

BandSolver::BandSolver(const Mesh& mesh, ThreadPool& thread_pool, int lanes)
    : mesh_(mesh),
      thread_pool_(thread_pool),
      lanes_(lanes),
      nodes_(RoundUp(mesh.nodes, kMaxLanes)),
      chunks_(std::clamp(mesh.nodes / kNodesForAThread, 1, kMaxChunks)) {
  const std::vector<int32_t>& ends = mesh.ends;
  std::set<int> offsets;
  for (size_t i = 0; i < ends.size() && offsets.size() <= kMaxBands; i += 2)
    offsets.insert(std::abs(ends[i + 1] - ends[i]));
  // They must be a third full.
  if (!mesh.is_symmetric || mesh.nodes < kLeastNodes || offsets.empty() || offsets.size() > kMaxBands ||
      offsets.size() * mesh.nodes > ends.size() / 2 * 3)
    return;
  offsets_.assign(offsets.begin(), offsets.end());
  margin_ = RoundUp(offsets_.back(), kMaxLanes);
  row_ = margin_ + nodes_;
  std::vector<bool> is_taken(offsets_.size() * row_);
  for (int64_t link = 0; link < std::ssize(ends) / 2; ++link) {
    const auto [low, high] = std::minmax(ends[2 * link], ends[2 * link + 1]);
    if (low == high) continue;
    const int64_t band = std::ranges::find(offsets_, high - low) - offsets_.begin();
    const Run own{link, band * entries() * row_ + low, 0, is_taken[band * row_ + low]};
    is_taken[band * row_ + low] = true;
    const Run last = runs_.empty() ? Run{-1} : runs_.back();
    if (last.first + last.length != link || last.place + last.length != own.place ||
        last.repeats != own.repeats)
      runs_.push_back(own);
    ++runs_.back().length;
  }
}

// After the rows of floats comes a residual in float64.
int64_t BandSolver::bytes() const {
  const int64_t rows = (std::ssize(offsets_) + 1) * entries() + int64_t{kVectors + 2} * mesh_.size + 2;
  return rows * row_ * int64_t{sizeof(float)};
}

// Returns the largest number on the diagonal.
float BandSolver::AssembleEntry(const SparseSystem& system, int row, int column) const {
  const int64_t entry = EntryOf(row, column) * row_;
  const float* const scale = scales();
  const double unit = unit_;
  const int64_t nodes = nodes_;
  for (const Run& run : runs_) {
    float* const to = first_ + run.place + entry;
    const double* const from = &system.blocks(run.first, row, column);
    const int64_t stride = system.blocks.element;
    constexpr int64_t kPiece = 8;
    if (run.repeats || run.length < kPiece || stride != 1) {
      for (int64_t i = 0; i < run.length; ++i)
        to[i] = (run.repeats ? to[i] : 0) + static_cast<float>(unit * from[i * stride]);
      continue;
    }
    // The last piece overlaps the one before it.
    for (int64_t done = 0; done < run.length; done += kPiece) {
      const int64_t at = std::min(done, run.length - kPiece);
      using Floats = pullback::Vector<float, kPiece>::Type;
      *reinterpret_cast<Floats*>(to + at) = __builtin_convertvector(
          unit * *reinterpret_cast<const pullback::Vector<double, kPiece>::Type*>(from + at), Floats);
    }
  }
  float* const diagonal = Block(offsets_.size()) + entry;
  std::fill_n(diagonal, nodes, 0);
  for (int64_t i = 0; row == column && i < mesh_.nodes; ++i)
    diagonal[i] = static_cast<float>(unit * system.diagonal(i, row));
  for (size_t band = 0; band < offsets_.size(); ++band) {
    float* const own = Block(band) + entry;
    const int offset = offsets_[band];
    for (int64_t i = 0; i < nodes; ++i) diagonal[i] += own[i] + own[i - offset];
    for (int64_t i = 0; i < nodes; ++i) own[i] *= -scale[i] * scale[i + offset];
  }
  std::array<float, kMaxLanes> largest{};
  for (int64_t i = 0; i < nodes; ++i) diagonal[i] *= scale[i] * scale[i];
  for (int64_t i = 0; i < nodes; i += kMaxLanes) {
    for (int lane = 0; lane < kMaxLanes; ++lane)
      largest[lane] = std::max(largest[lane], std::abs(diagonal[i + lane]));
  }
  return std::ranges::max(largest);
}

bool BandSolver::Assemble(const SparseSystem& system, std::byte* memory) {
  first_ = reinterpret_cast<float*>(memory) + margin_;
  double unit = 0;
  for (int node = 0; node < mesh_.nodes; ++node) unit = std::max(unit, system.weights(node));
  unit_ = unit;
  WithLanes(lanes_, [&](auto /*lanes*/) {
    for (int node = 0; node < mesh_.nodes; ++node)
      scales()[node] = std::sqrt(static_cast<float>(system.weights(node) * (1 / unit)));
  });
  std::array<float, 9> largest{1};
  const auto assemble = [&](int i) {
    if (i % mesh_.size <= i / mesh_.size)
      largest[i] = WithLanes(
          lanes_, [&](auto /*lanes*/) { return AssembleEntry(system, i / mesh_.size, i % mesh_.size); });
  };
  if (chunks_ > 1) thread_pool_.Run(mesh_.size * mesh_.size, assemble);
  for (int i = 0; chunks_ == 1 && i < mesh_.size * mesh_.size; ++i) assemble(i);
  rounding_ = 4e-7 * std::max(std::ranges::max(largest), 1.0F);
  return rounding_ < 4e-3;
}

// Adds up what body(lanes, size, begin, end) gives for each chunk of the nodes.
template <class Body>
BandSolver::Sums BandSolver::OverNodes(Body body) const {
  std::array<Sums, kMaxChunks> parts;
  const auto run = [&](int chunk) {
    const auto start = [&](int index) { return nodes_ / kMaxLanes * index / chunks_ * kMaxLanes; };
    parts[chunk] = WithLanes(lanes_, [&](auto lanes) {
      return mesh_.size == 2 ? body(lanes, std::integral_constant<int, 2>(), start(chunk), start(chunk + 1))
                             : body(lanes, std::integral_constant<int, 3>(), start(chunk), start(chunk + 1));
    });
  };
  chunks_ == 1 ? run(0) : thread_pool_.Run(chunks_, run);
  Sums sums{};
  for (int chunk = 0; chunk < chunks_; ++chunk) sums = {sums[0] + parts[chunk][0], sums[1] + parts[chunk][1]};
  return sums;
}

// Finds the direction's image, and its products with the direction and with itself.
template <class L, int kSize>
BandSolver::Sums BandSolver::Multiply(int64_t begin, int64_t end) const {
  using Floats = typename L::Floats;
  const int64_t row = row_;
  const std::span<const int> offsets = offsets_;
  float* const first = first_;
  float* const direction = Rows(kDirection);
  float* const image = Rows(kImage);
  // Each entry is loaded once, and so is volatile. Each row is one step from the last, which spares
  // registers.
  const auto add = [row](Floats* sums, float* block, float* vector) {
    Floats given[kSize];
#pragma GCC unroll 3
    for (int c = 0; c < kSize; ++c) given[c] = L::At(vector + c * row);
#pragma GCC unroll 3
    for (int i = 0; i < kSize; ++i) {
#pragma GCC unroll 3
      for (int j = 0; j <= i; ++j, block += row) {
        const Floats entry = *reinterpret_cast<volatile Floats*>(block);
        sums[i] += entry * given[j];
        if (j < i) sums[j] += entry * given[i];
      }
    }
  };
  Floats product{};
  Floats square{};
  for (int64_t at = begin; at < end; at += L::kCount) {
    Floats ahead[kSize] = {};
    Floats behind[kSize] = {};
    float* block = first + at;
    for (const int offset : offsets) {
      add(ahead, block, direction + at + offset);
      add(behind, block - offset, direction + at - offset);
      block += EntryOf(kSize, 0) * row;
    }
    add(ahead, block, direction + at);
#pragma GCC unroll 3
    for (int c = 0; c < kSize; ++c) {
      const Floats sum = ahead[c] + behind[c];
      product += sum * L::At(direction + c * row + at);
      square += sum * sum;
      L::At(image + c * row + at) = sum;
    }
  }
  return {L::Sum(product), L::Sum(square)};
}

// Moves the solution, the residual and the direction on, and returns the residual's square.
template <class L, int kSize>
BandSolver::Sums BandSolver::Advance(int64_t begin, int64_t end, float length, float kept) const {
  using Floats = typename L::Floats;
  const auto [solution, residual, direction, image] =
      std::array{Rows(kSolution), Rows(kResidual), Rows(kDirection), Rows(kImage)};
  const int64_t row = row_;
  Floats squares[kSize] = {};
  for (int64_t at = begin; at < end; at += L::kCount) {
#pragma GCC unroll 3
    for (int c = 0; c < kSize; ++c) {
      const int64_t i = c * row + at;
      const Floats old = L::At(direction + i);
      const Floats next = L::At(residual + i) - length * L::At(image + i);
      squares[c] += next * next;
      L::At(solution + i) += length * old;
      L::At(residual + i) = next;
      L::At(direction + i) = kept * old + next;
    }
  }
#pragma GCC unroll 3
  for (int c = 1; c < kSize; ++c) squares[0] += squares[c];
  return {L::Sum(squares[0])};
}

// The residual starts with length 1.
[[gnu::noinline]] bool BandSolver::Iterate(float target, int& budget, Pace pace) const {
  std::fill_n(Rows(kSolution), mesh_.size * row_, 0);
  std::copy_n(Rows(kResidual), mesh_.size * row_, Rows(kDirection));
  for (float left = 1; budget-- > 0 && pace(nodes_ * std::ssize(offsets_));) {
    const Sums products = OverNodes(
        [this]<class L>(L, auto size, int64_t begin, int64_t end) { return Multiply<L, size>(begin, end); });
    const float length = left / products[0];
    // The next residual is at right angles to this one, so its length is known, and one pass does for all
    // three.
    const float kept = length * length * products[1] / left - 1;
    left = OverNodes([=, this]<class L>(L, auto size, int64_t begin, int64_t end) {
      return Advance<L, size>(begin, end, length, kept);
    })[0];
    if (!std::isfinite(left) || left <= target) return left <= target;
  }
  return false;
}

void BandSolver::FindResidual(const SparseSystem& system, const Strided& residual) const {
  const Strided x = system.solution;
  for (int i = 0; i < mesh_.size; ++i) {
    for (int node = 0; node < mesh_.nodes; ++node)
      residual(node, i) = system.right(node, i) - system.diagonal(node, i) * x(node, i);
  }
  constexpr int64_t kStretch = 128;
  for (const Run& run : runs_) {
    for (int64_t first = run.first; first < run.first + run.length; first += kStretch) {
      const auto [a, b] = std::minmax(mesh_.ends[2 * first], mesh_.ends[2 * first + 1]);
      const int64_t count = std::min(kStretch, run.first + run.length - first);
      for (int i = 0; i < mesh_.size; ++i) {
        std::array<double, kStretch> pull;
        for (int64_t n = 0; n < count; ++n) {
          const auto term = [&, a = a, b = b](int j) {
            return system.blocks(first + n, i, j) * (x(b + n, j) - x(a + n, j));
          };
          pull[n] = mesh_.size == 2 ? term(0) + term(1) : term(0) + term(1) + term(2);
        }
        for (int64_t n = 0; n < count; ++n) residual(a + n, i) += pull[n];
        for (int64_t n = 0; n < count; ++n) residual(b + n, i) -= pull[n];
      }
    }
  }
}

// Rough solves, each on the exact residual of those before it.
bool BandSolver::Solve(const SparseSystem& system, double tolerance, int budget, Pace pace) {
  return WithLanes(lanes_, [&](auto /*lanes*/) {
    const auto for_each = [this](auto action) {
      for (int c = 0; c < mesh_.size; ++c) {
        for (int64_t node = 0; node < mesh_.nodes; ++node) action(node, c, c * row_ + node);
      }
    };
    const auto size_of = [&](const Strided& vector) {
      std::array<double, 3> sums{};
      for (int node = 0; node < mesh_.nodes; ++node) {
        for (int c = 0; c < mesh_.size; ++c)
          sums[c] += system.weights(node) * vector(node, c) * vector(node, c);
      }
      return std::sqrt(sums[0] + sums[1] + sums[2]);
    };
    const float* const scale = scales();
    const double root = std::sqrt(unit_);
    const double start = size_of(system.right);
    for_each([&](int64_t node, int c, int64_t) { system.solution(node, c) = 0; });
    // Its squares have left the range of a double, unless it is zero.
    if (!(start > 1e-140 && start < 1e140)) {
      bool is_zero = true;
      for_each([&](int64_t node, int c, int64_t) {
        is_zero = is_zero && (system.weights(node) == 0 || system.right(node, c) == 0);
      });
      return is_zero;
    }
    Strided residual = system.right;
    for (double left = start; !(left <= tolerance * start);) {
      const double share = tolerance * start / left;
      for_each([&, to = Rows(kResidual), factor = root / left](int64_t node, int c, int64_t at) {
        to[at] = scale[node] * static_cast<float>(factor * residual(node, c));
      });
      if (!Iterate(static_cast<float>(std::pow(std::max(share, rounding_), 2)), budget, pace)) return false;
      for_each([&, from = Rows(kSolution), factor = root * left](int64_t node, int c, int64_t at) {
        system.solution(node, c) += factor * (scale[node] * from[at]);
      });
      if (share >= rounding_) break;
      residual = {reinterpret_cast<double*>(scales() + row_), 1, nodes_};
      FindResidual(system, residual);
      const double before = std::exchange(left, size_of(residual));
      // Rounding in float64 may leave more than was asked, as it does after a factorisation.
      if (!(left <= 0.3 * before)) return left <= 1e-10 * start;
    }
    return true;
  });
}

}  // namespace pullback::runtime
