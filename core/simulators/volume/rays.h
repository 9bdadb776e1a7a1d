#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_

#include "core/cells/kernel.h"
#include "core/simulators/volume/layout.h"
#include "volume/functions.h"

namespace pullback::volume {

// The rays of a batch of pixels, one under another, clipped to the grid.
template <class L>
class Rays {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;
  static constexpr int kArguments = Ray<0>::kInputs;

  // `camera` is the heading, the distance and the field of view.
  PULLBACK_KERNEL Rays(const Band& band, const T* camera, int row, int column, int spare)
      : x_stride_(band.x_stride()), z_stride_(band.z_stride()), spare_(spare) {
    const auto pixel = Number(2 / static_cast<T>(band.resolution));
    Number rows = L::LaneNumbers() + Number(static_cast<T>(row));
    Number middle(static_cast<T>(band.resolution - 1) / 2);
    for (int n = 0; n < 4; ++n) arguments_[n] = Number(camera[n]);
    arguments_[4] = (Number(static_cast<T>(column)) - middle) * pixel;
    arguments_[5] = (middle - rows) * pixel;
    arguments_[6] = Number(static_cast<T>(band.ray_step));
    for (int axis = 0; axis < 3; ++axis) {
      arguments_[7 + axis] = ray_[6 + axis] = Number(static_cast<T>(band.voxels[axis]));
      last_cell_[axis] = band.voxels[axis] + 2 * kGhosts - 2;
    }
    Ray<0>::Value<L>(arguments_, ray_);
    Number ends[2];
    Clip<0>::Value<L>(ray_, ends);
    const auto hits = ends[0] <= ends[1] && rows < Number(static_cast<T>(band.first_row + band.rows));
    first_ = L::Select(hits, ends[0], L::Constant(0));
    samples_ = L::Select(hits, ends[1] - ends[0] + L::Constant(1), L::Constant(0));
    T lanes[L::kLanes];
    L::Store(lanes, samples_);
    for (const T samples : lanes)
      most_ = static_cast<int>(samples) > most_ ? static_cast<int>(samples) : most_;
  }

  PULLBACK_KERNEL Number Depth(const T* density) const {
    Number sum = L::Constant(0);
    March<false>([&](Number /*index*/, const typename L::Places& places, Number* cell) PULLBACK_LAMBDA {
      Number sample;
      Gather(density, places, cell);
      Sample<0>::Value<L>(cell, &sample);
      sum += sample;
    });
    return sum * arguments_[6];
  }

  PULLBACK_KERNEL Number Tangent(const T* density, const T* of_density, const T* of_camera) const {
    Number of_arguments[kArguments];
    for (int n = 0; n < kArguments; ++n) of_arguments[n] = Number(n < 4 ? of_camera[n] : T{0});
    Number of_ray[6];
    Ray<0>::Jvp<L>(arguments_, of_arguments, of_ray);
    Number sum = L::Constant(0);
    March<false>([&](Number index, const typename L::Places& places, Number* cell) PULLBACK_LAMBDA {
      Number of_cell[11];
      Number tangent;
      Gather(density, places, cell);
      Gather(of_density, places, of_cell);
      for (int axis = 0; axis < 3; ++axis) of_cell[kWithin + axis] = of_ray[axis] + index * of_ray[3 + axis];
      Sample<0>::Jvp<L>(cell, of_cell, &tangent);
      sum += tangent;
    });
    return sum * arguments_[6];
  }

  // The density's adjoint does not depend on the density.
  PULLBACK_KERNEL void AddToDensity(Number adjoint, T* of_density) const {
    Number seed = adjoint * arguments_[6];
    March<true>([&](Number /*index*/, const typename L::Places& places, Number* cell) PULLBACK_LAMBDA {
      Number of_cell[11];
      PULLBACK_UNROLL
      for (int n = 0; n < 8; ++n) cell[n] = L::Constant(0);
      Sample<0>::Vjp<L>(cell, &seed, of_cell);
      places.template Scatter<4>(of_density, of_cell);
      places.template Scatter<4>(of_density + x_stride_, of_cell + 4);
    });
  }

  // Summed over the lanes.
  PULLBACK_KERNEL void CameraAdjoint(Number adjoint, const T* density, T* of_camera) const {
    Number seed = adjoint * arguments_[6];
    Number of_ray[6];
    for (Number& sum : of_ray) sum = L::Constant(0);
    March<false>([&](Number index, const typename L::Places& places, Number* cell) PULLBACK_LAMBDA {
      Number of_cell[11];
      Gather(density, places, cell);
      Sample<0>::Vjp<L>(cell, &seed, of_cell);
      PULLBACK_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        of_ray[axis] += of_cell[kWithin + axis];
        of_ray[3 + axis] += index * of_cell[kWithin + axis];
      }
    });
    Number of_arguments[kArguments];
    Ray<0>::Vjp<L>(arguments_, of_ray, of_arguments);
    for (int n = 0; n < 4; ++n) of_camera[n] = L::SumLanes(of_arguments[n]);
  }

 private:
  static constexpr int kWithin = 8;  // In Sample's arguments, after the corners.

  PULLBACK_KERNEL void Gather(const T* density, const typename L::Places& places, Number* cell) const {
    auto low = places.template Gather<4>(density);
    auto high = places.template Gather<4>(density + x_stride_);
    PULLBACK_UNROLL
    for (int n = 0; n < 4; ++n) {
      cell[n] = low.at[n];
      cell[4 + n] = high.at[n];
    }
  }

  // Calls `visit(index, places, cell)` for each sample, with the position filled into Sample's arguments.
  // Where lanes scatter they go round the ray from different starts, since neighbours would wait for each
  // other's sums.
  template <bool kStaggered, class Visit>
  PULLBACK_KERNEL void March(const Visit& visit) const {
    Number most(static_cast<T>(most_));
    Number taken =
        kStaggered ? L::Floor(L::LaneNumbers() * most * L::Constant(1.0 / L::kLanes)) : L::Constant(0);
    for (int n = 0; n < most_; ++n) {
      Number index = first_ + taken;
      Number cell[11];
      typename L::Ints whole[3];
      PULLBACK_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        Number position = L::Fma(index, ray_[3 + axis], ray_[axis]);
        Number floor = L::Floor(position);
        cell[kWithin + axis] = position - floor;
        whole[axis] = L::Index(floor, last_cell_[axis]);
      }
      const auto offset = whole[0] * x_stride_ + whole[2] * z_stride_ + (whole[1] + whole[1]);
      visit(index, typename L::Places(L::Choose(taken < samples_, offset, spare_)), cell);
      taken += L::Constant(1);
      if constexpr (kStaggered) taken = L::Select(taken < most, taken, L::Constant(0));
    }
  }

  const int32_t x_stride_;
  const int32_t z_stride_;
  const int32_t spare_;
  int32_t last_cell_[3];
  Number arguments_[kArguments];
  Number ray_[9];  // And then the voxels, for Clip.
  Number first_;
  Number samples_;
  int most_ = 0;
};

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_
