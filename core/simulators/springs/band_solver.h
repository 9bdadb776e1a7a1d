#ifndef PULLBACK_CORE_SIMULATORS_SPRINGS_BAND_SOLVER_H_
#define PULLBACK_CORE_SIMULATORS_SPRINGS_BAND_SOLVER_H_

#include <cmath>

#include "core/exec/vector.h"
#include "core/simulators/springs/network.h"

namespace pullback::springs {

// Rough solves with a symmetric Jacobian on the CPU: conjugate gradients in float32, on its Bands. The system
// is scaled by 1 / √mass on both sides, which preconditions it and leaves the pinned nodes out.
template <class Crew, int D>
class BandSolver {
 public:
  PULLBACK_KERNEL explicit BandSolver(const bulk::Group<Crew>& group)
      : group_(group),
        bands_(*group.template Table<Bands>(kBands)),
        row_(bands_.margin + bands_.nodes),
        first_(reinterpret_cast<float*>(group.Get(kBandRows).value) + bands_.margin) {}

  PULLBACK_KERNEL bool usable() const { return bands_.count > 0; }

  // From kBlock and kDiagonal. Returns the least share of a residual that a solve can leave in float32.
  PULLBACK_STAGE double Assemble() {
    const bulk::Rows<double> inverse_mass = group_.Get(kMobility).Part(1);
    const double* const diagonal = group_.Get(kDiagonal).value;
    double unit = 0;  // 1 / the lightest mass.
    for (int node = 0; node < inverse_mass.elements; ++node)
      unit = inverse_mass.value[node] > unit ? inverse_mass.value[node] : unit;
    unit_ = unit;
    __builtin_memset(Block(0), 0, row_ * (bands_.count + 1) * kBlockRows * sizeof(float));
    for (int node = 0; node < inverse_mass.elements; ++node) {
      Scales()[node] = std::sqrt(static_cast<float>(inverse_mass.value[node] / unit));
      PULLBACK_UNROLL
      for (int c = 0; c < D; ++c)
        Block(bands_.count)[Entry(c, c) * row_ + node] =
            static_cast<float>(unit * diagonal[c * inverse_mass.row + node]);
    }
    const bulk::Rows<double> blocks = group_.Get(kBlock);
    const int32_t* const places = reinterpret_cast<const int32_t*>(&bands_ + 1);
    const auto add = [&](int spring, auto count) {
      using Floats = typename pullback::Vector<float, decltype(count)::value>::Type;
      using Doubles = typename pullback::Vector<double, decltype(count)::value>::Type;
      float* const place = first_ + places[spring];
      PULLBACK_UNROLL
      for (int i = 0; i < D * D; ++i) {
        if (i / D < i % D) continue;
        *reinterpret_cast<Floats*>(place + Entry(i / D, i % D) * row_) += __builtin_convertvector(
            unit * *reinterpret_cast<const Doubles*>(blocks.value + i * blocks.row + spring), Floats);
      }
    };
    constexpr int kWide = Crew::Wide::kLanes;
    const auto add_run = [&](int spring, int length, bool side_by_side) {
      const int end = spring + length;
      for (; side_by_side && spring + kWide <= end; spring += kWide)
        add(spring, std::integral_constant<int, kWide>{});
      for (; spring < end; ++spring) add(spring, std::integral_constant<int, 1>{});
    };
    if (!bulk::ForRunsOfLinks(group_, EdgesOf(group_),
                              [&](int spring, int length) { add_run(spring, length, true); }))
      add_run(0, blocks.elements, false);
    return 4e-7 * SumAndScale();
  }

  // Adds to `solution` one that leaves `share` of the residual, whose length is `length`, in at most `budget`
  // iterations, which it spends.
  PULLBACK_STAGE bool AddSolution(const double* residual, double length, double share, double* solution,
                                  int& budget) const {
    const bulk::Rows<double> nodes = group_.Get(kMass);
    const double root = std::sqrt(unit_);
    __builtin_memset(Vector(kResidualRows), 0, D * row_ * sizeof(float));
    for (int c = 0; c < D; ++c) {
      float* const to = Vector(kResidualRows) + c * row_;
      for (int node = 0; node < nodes.elements; ++node)
        to[node] = Scales()[node] * static_cast<float>(root / length * residual[c * nodes.row + node]);
    }
    if (!Iterate(static_cast<float>(share * share), budget)) return false;
    for (int c = 0; c < D; ++c) {
      const float* const from = Vector(kSolutionRows) + c * row_;
      for (int node = 0; node < nodes.elements; ++node)
        solution[c * nodes.row + node] += root * length * (Scales()[node] * from[node]);
    }
    return true;
  }

 private:
  using L = typename Crew::Floats;
  using Number = typename L::Number;
  static constexpr int kBlockRows = Bands::BlockRows(D);
  enum { kSolutionRows, kResidualRows, kDirectionRows, kImageRows };

  static PULLBACK_KERNEL constexpr int Entry(int i, int j) {
    return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  }
  static PULLBACK_KERNEL Number Load(const float* place) { return Number::load_unaligned(place); }
  // The block between each node and the one that is the band's offset after it. The diagonal's comes last.
  PULLBACK_KERNEL float* Block(int band) const { return first_ + row_ * band * kBlockRows; }
  PULLBACK_KERNEL float* Vector(int index) const { return Block(bands_.count + 1) + row_ * index * D; }
  PULLBACK_KERNEL float* Scales() const { return Vector(Bands::kVectors); }

  // Returns the largest number on the diagonal.
  PULLBACK_KERNEL float SumAndScale() const {
    Number largest = L::Constant(1);
    for (int entry = 0; entry < kBlockRows; ++entry) {
      for (int at = 0; at < bands_.nodes; at += L::kLanes) {
        float* const place = Block(bands_.count) + entry * row_ + at;
        Number sum = Load(place);
        for (int band = 0; band < bands_.count; ++band) {
          const float* const own = Block(band) + entry * row_ + at;
          sum += Load(own) + Load(own - bands_.offsets[band]);
        }
        sum *= Load(Scales() + at) * Load(Scales() + at);
        L::StoreLanes(place, sum);
        largest = L::Select(L::Abs(sum) > largest, L::Abs(sum), largest);
      }
      for (int band = 0; band < bands_.count; ++band) {
        float* const own = Block(band) + entry * row_;
        const float* const scales = Scales();
        const int offset = bands_.offsets[band];
        for (int at = 0, end = bands_.nodes; at < end; at += L::kLanes)
          L::StoreLanes(own + at, -Load(own + at) * Load(scales + at) * Load(scales + at + offset));
      }
    }
    return Crew::Largest(largest);
  }

  struct Products {
    float with_direction;
    float with_itself;
  };

  // Finds the direction's image.
  PULLBACK_KERNEL Products Multiply() const {
    const Bands bands = bands_;
    const int64_t row = row_;
    const float* const first = first_;
    const float* const direction = Vector(kDirectionRows);
    float* const image = Vector(kImageRows);
    // Each entry is loaded once, and each row is one step from the last, which spares the address registers.
    const auto add = [&](Number* sums, const float* block, const float* vector) {
      Number given[D];
      PULLBACK_UNROLL
      for (int c = 0; c < D; ++c) given[c] = Load(vector + c * row);
      PULLBACK_UNROLL
      for (int i = 0; i < D * D; ++i) {
        if (i / D < i % D) continue;
        const Number entry = Load(block);
        block += row;
        sums[i / D] = L::Fma(entry, given[i % D], sums[i / D]);
        if (i / D > i % D) sums[i % D] = L::Fma(entry, given[i / D], sums[i % D]);
      }
    };
    Number product = L::Constant(0);
    Number square = product;
    for (int at = 0; at < bands.nodes; at += L::kLanes) {
      Number ahead[D];
      Number behind[D];
      PULLBACK_UNROLL
      for (int c = 0; c < D; ++c) ahead[c] = behind[c] = L::Constant(0);
      const float* block = first + at;
      for (int band = 0; band < bands.count; ++band, block += kBlockRows * row) {
        const int offset = bands.offsets[band];
        add(ahead, block, direction + at + offset);
        add(behind, block - offset, direction + at - offset);
      }
      add(ahead, block, direction + at);
      PULLBACK_UNROLL
      for (int c = 0; c < D; ++c) {
        const Number sum = ahead[c] + behind[c];
        product = L::Fma(sum, Load(direction + c * row + at), product);
        square = L::Fma(sum, sum, square);
        L::StoreLanes(image + c * row + at, sum);
      }
    }
    return {L::SumLanes(product), L::SumLanes(square)};
  }

  // The residual starts with length 1.
  PULLBACK_KERNEL bool Iterate(float target, int& budget) const {
    float* const solution = Vector(kSolutionRows);
    float* const residual = Vector(kResidualRows);
    float* const direction = Vector(kDirectionRows);
    const float* const image = Vector(kImageRows);
    const int64_t row = row_;
    const int nodes = bands_.nodes;
    __builtin_memset(solution, 0, D * row * sizeof(float));
    __builtin_memcpy(direction, residual, D * row * sizeof(float));
    for (float left = 1; budget > 0;) {
      if (--budget % 64 == 0 && group_.Interrupted()) return false;
      const Products products = Multiply();
      const float step = left / products.with_direction;
      const Number length(step);
      // The next residual is at right angles to this one, so its length is known, and one pass does for all
      // three.
      const Number kept(step * step * products.with_itself / left - 1);
      Number squares[D];
      PULLBACK_UNROLL
      for (int c = 0; c < D; ++c) squares[c] = L::Constant(0);
      for (int at = 0; at < nodes; at += L::kLanes) {
        PULLBACK_UNROLL
        for (int c = 0; c < D; ++c) {
          const int64_t i = c * row + at;
          const Number old = Load(direction + i);
          const Number next = Load(residual + i) - length * Load(image + i);
          squares[c] = L::Fma(next, next, squares[c]);
          L::StoreLanes(solution + i, L::Fma(length, old, Load(solution + i)));
          L::StoreLanes(residual + i, next);
          L::StoreLanes(direction + i, L::Fma(kept, old, next));
        }
      }
      PULLBACK_UNROLL
      for (int c = 1; c < D; ++c) squares[0] += squares[c];
      const float now = L::SumLanes(squares[0]);
      if (!(now < HUGE_VALF)) return false;
      if (now <= target) return true;
      left = now;
    }
    return false;
  }

  const bulk::Group<Crew>& group_;
  const Bands& bands_;
  const int64_t row_;
  float* const first_;
  double unit_ = 1;
};

}  // namespace pullback::springs

#endif  // PULLBACK_CORE_SIMULATORS_SPRINGS_BAND_SOLVER_H_
