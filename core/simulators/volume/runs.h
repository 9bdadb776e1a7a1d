#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_RUNS_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_RUNS_H_

#include "core/exec/vector.h"
#include "core/simulators/volume/rays.h"

namespace pullback::volume {

// The CPU's way from the density to the depths and back, which are linear. SIMD lanes find the cells and
// weights of a batch of rays. Each ray then goes alone, with a run of eight corners in a register, so nothing
// that is read from the grid has to be shuffled.
template <class L>
class Runs {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;

  static PULLBACK_KERNEL void Depths(const Rays<L>& rays, const T* density, Number* depths) {
    T sums[2][L::kLanes] = {};
    const T* const next = density + rays.x_stride();
    ForRays(rays, density, [&](int lane, const Located* sample, const Located* end) PULLBACK_LAMBDA {
      Run sum{};
      for (; sample < end; ++sample) {
        const size_t at = sample->place.Of(lane);
        Run low = *reinterpret_cast<const Run*>(density + at);
        Run weights;
        sample->Weights(lane, weights);
        sum += weights * (low + sample->along_x[lane] * (*reinterpret_cast<const Run*>(next + at) - low));
      }
      for (int side = 0; side < 2; ++side)
        sums[side][lane] += (sum[side] + sum[side + 4]) + (sum[side + 2] + sum[side + 6]);
    });
    for (int side = 0; side < 2; ++side) depths[side] = L::Load(sums[side]) * rays.step();
  }

  static PULLBACK_KERNEL void AddToDensity(const Rays<L>& rays, const Number* adjoints, T* of_density) {
    T seeds[2][L::kLanes];
    for (int side = 0; side < 2; ++side) L::Store(seeds[side], adjoints[side] * rays.step());
    T* const next = of_density + rays.x_stride();
    ForRays(rays, of_density, [&](int lane, const Located* sample, const Located* end) PULLBACK_LAMBDA {
      Run seed =
          __builtin_shufflevector(seeds[0][lane] - Run{}, seeds[1][lane] - Run{}, 0, 9, 2, 11, 4, 13, 6, 15);
      for (; sample < end; ++sample) {
        const size_t at = sample->place.Of(lane);
        Run both;
        sample->Weights(lane, both);
        both *= seed;
        const T along = sample->along_x[lane];
        *reinterpret_cast<Run*>(of_density + at) += both - along * both;
        *reinterpret_cast<Run*>(next + at) += along * both;
      }
    });
  }

 private:
  using Run = typename Vector<T, 8>::Type;
  using Transfer = typename L::Quads;

  struct Located {
    PULLBACK_KERNEL void Weights(int lane, Run& weights) const {
      Run quads;
      Transfer::template RepeatQuad<8>(face + Transfer::QuadOffset(lane), quads);
      weights = __builtin_shufflevector(quads, quads, 0, 0, 1, 1, 6, 6, 7, 7);
    }

    alignas(Number) T along_x[L::kLanes];
    typename L::Places place;
    alignas(Number) T face[4 * L::kLanes];  // The weights along y and z.
  };

  // Calls `visit(lane, first, end)` for each ray's samples, a stretch at a time.
  template <class Visit>
  static PULLBACK_KERNEL void ForRays(const Rays<L>& rays, const T* grid, const Visit& visit) {
    constexpr int kStretch = 64;
    Located samples[kStretch];
    for (int first = 0; first < rays.most_samples(); first += kStretch) {
      const auto count = [&](int all) {
        return all - first < kStretch ? (all < first ? 0 : all - first) : kStretch;
      };
      for (int n = 0, end = count(rays.most_samples()); n < end; ++n) {
        Number zero = L::Constant(0);
        Number one = L::Constant(1);
        Number within[3];
        rays.Locate(first + n, within, samples[n].place);
        Number corners[] = {zero, zero, zero, zero, within[1], within[2]};
        Number weights[6];
        SampleFace<0>::Vjp<L>(corners, &one, weights);
        L::Store(samples[n].along_x, within[0]);
        Transfer::StoreQuads(samples[n].face, weights);
        const T* const later = grid + rays.ahead() + samples[n].place.Of(L::kLanes / 2);
        L::Prefetch(later);
        L::Prefetch(later + rays.x_stride());
      }
      for (int lane = 0; lane < L::kLanes; ++lane) visit(lane, samples, samples + count(rays.samples(lane)));
    }
  }
};

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_RUNS_H_
