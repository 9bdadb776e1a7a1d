#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_

#include "core/cells/kernel.h"
#include "core/simulators/volume/layout.h"
#include "volume/functions.h"

namespace pullback::volume {

// The rays of a batch of pixels, one under another, clipped to the grid. Whatever comes in twos is for a ray
// and then for its mirror image.
template <class L>
class Rays {
 public:
  using T = typename L::Real;
  using Number = typename L::Number;

  // Where a sample lies.
  struct Cell {
    Number within[3];  // Along x, y and z.
    typename L::Places place;
  };

  // `camera` is the heading, the distance and the field of view.
  PULLBACK_KERNEL Rays(const Band& band, const T* camera, int row, int column)
      : x_stride_(band.x_stride()),
        z_stride_(band.z_stride()),
        ahead_(static_cast<int32_t>(T{2.5} * camera[1]) * x_stride_ -
               static_cast<int32_t>(T{2.5} * camera[0]) * z_stride_) {
    Number pixel(2 / static_cast<T>(band.resolution));
    Number rows = L::LaneNumbers() + Number(static_cast<T>(row));
    Number middle(static_cast<T>(band.resolution - 1) / 2);
    for (int n = 0; n < 4; ++n) arguments_[n] = Number(camera[n]);
    arguments_[4] = (Number(static_cast<T>(column)) - middle) * pixel;
    arguments_[5] = (middle - rows) * pixel;
    arguments_[6] = Number(static_cast<T>(band.ray_step));
    for (int axis = 0; axis < 3; ++axis) {
      arguments_[7 + axis] = ray_[6 + axis] = Number(static_cast<T>(band.voxels[axis]));
      last_cell_[axis] = (axis == 1 ? band.held_y() : band.voxels[axis] + 2 * kGhosts) - 2;
    }
    Ray<0>::Value<L>(arguments_, ray_);
    Number ends[2];
    Clip<0>::Value<L>(ray_, ends);
    ray_[1] -= Number(static_cast<T>(band.first_y()));
    auto hits = ends[0] <= ends[1] && rows < Number(static_cast<T>(band.first_row + band.rows));
    first_ = L::Select(hits, ends[0], L::Constant(0));
    L::Store(samples_, L::Select(hits, ends[1] - ends[0] + L::Constant(1), L::Constant(0)));
    for (int lane = 0; lane < L::kLanes; ++lane) most_ = samples(lane) > most_ ? samples(lane) : most_;
  }

  PULLBACK_KERNEL int samples(int lane) const { return static_cast<int>(samples_[lane]); }
  PULLBACK_KERNEL int most_samples() const { return most_; }
  PULLBACK_KERNEL int32_t x_stride() const { return x_stride_; }
  // From a cell to one about two voxels to its right in the view, which later columns will reach.
  PULLBACK_KERNEL int32_t ahead() const { return ahead_; }
  PULLBACK_KERNEL Number step() const { return arguments_[6]; }

  // Past a ray's last sample it is some cell of the grid.
  PULLBACK_KERNEL void Locate(int sample, Number* within, typename L::Places& place) const {
    Number index = first_ + Number(static_cast<T>(sample));
    typename L::Ints whole[3];
    PULLBACK_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      Number position = L::Fma(index, ray_[3 + axis], ray_[axis]);
      Number floor = L::Floor(position);
      within[axis] = position - floor;
      whole[axis] = L::Index(floor, last_cell_[axis]);
    }
    place.Set(whole[0] * x_stride_ + whole[2] * z_stride_ + whole[1] * 4);
  }

  PULLBACK_KERNEL void Depths(const T* density, Number* depths) const {
    depths[0] = depths[1] = L::Constant(0);
    March([&](const Cell& cell, Number /*index*/, Number length) PULLBACK_LAMBDA {
      Number corners[2][kSampled];
      Gather(density, cell.place, cell.within, corners);
      for (int side = 0; side < 2; ++side) {
        Number sample;
        Sample<0>::Value<L>(corners[side], &sample);
        depths[side] += length * sample;
      }
    });
  }

  PULLBACK_KERNEL void Tangents(const T* density, const T* of_density, const T* of_camera,
                                Number* tangents) const {
    Number of_arguments[kArguments];
    for (int n = 0; n < kArguments; ++n) of_arguments[n] = Number(n < 4 ? of_camera[n] : T{0});
    Number of_ray[6];
    Ray<0>::Jvp<L>(arguments_, of_arguments, of_ray);
    tangents[0] = tangents[1] = L::Constant(0);
    March([&](const Cell& cell, Number index, Number length) PULLBACK_LAMBDA {
      Number corners[2][kSampled];
      Number of_corners[2][kSampled];
      Number of_within[3];
      for (int axis = 0; axis < 3; ++axis) of_within[axis] = of_ray[axis] + index * of_ray[3 + axis];
      Gather(density, cell.place, cell.within, corners);
      Gather(of_density, cell.place, of_within, of_corners);
      for (int side = 0; side < 2; ++side) {
        Number tangent;
        Sample<0>::Jvp<L>(corners[side], of_corners[side], &tangent);
        tangents[side] += length * tangent;
      }
    });
  }

  // For one lane. The density's adjoint does not depend on the density.
  PULLBACK_KERNEL void AddToDensity(const T* adjoints, T* of_density) const {
    March([&](const Cell& cell, T /*index*/, T length) PULLBACK_LAMBDA {
      T corners[kSampled] = {0, 0, 0, 0, 0, 0, 0, 0, cell.within[0], cell.within[1], cell.within[2]};
      T weights[kSampled];
      Sample<0>::Vjp<L>(corners, &length, weights);
      T terms[16];
      for (int n = 0; n < 16; ++n) terms[n] = weights[n / 2] * adjoints[n % 2];
      for (int n = 0; n < 16; n += 4)
        L::Machine::AddFour(of_density + cell.place.Of(0) + n / 8 * x_stride_ + n % 8, terms + n);
    });
  }

  // Summed over the lanes.
  PULLBACK_KERNEL void CameraAdjoint(const Number* adjoints, const T* density, T* of_camera) const {
    Number of_ray[6];
    for (Number& sum : of_ray) sum = L::Constant(0);
    March([&](const Cell& cell, Number index, Number length) PULLBACK_LAMBDA {
      Number corners[2][kSampled];
      Gather(density, cell.place, cell.within, corners);
      // A sample is linear in its corners, so one VJP serves both.
      PULLBACK_UNROLL
      for (int n = 0; n < 8; ++n) corners[0][n] = adjoints[0] * corners[0][n] + adjoints[1] * corners[1][n];
      Number of_corners[kSampled];
      Sample<0>::Vjp<L>(corners[0], &length, of_corners);
      PULLBACK_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        of_ray[axis] += of_corners[8 + axis];
        of_ray[3 + axis] += index * of_corners[8 + axis];
      }
    });
    Number of_arguments[kArguments];
    Ray<0>::Vjp<L>(arguments_, of_ray, of_arguments);
    for (int n = 0; n < 4; ++n) of_camera[n] = L::SumLanes(of_arguments[n]);
  }

 private:
  static constexpr int kArguments = Ray<0>::kInputs;
  static constexpr int kSampled = Sample<0>::kInputs;  // The corners, and then the position within them.

  PULLBACK_KERNEL void Gather(const T* density, const typename L::Places& place, const Number* within,
                              Number (&corners)[2][kSampled]) const {
    auto low = place.template Gather<8>(density);
    auto high = place.template Gather<8>(density + x_stride_);
    PULLBACK_UNROLL
    for (int n = 0; n < 8; ++n) {
      corners[n % 2][n / 2] = low.at[n];
      corners[n % 2][4 + n / 2] = high.at[n];
    }
    PULLBACK_UNROLL
    for (int axis = 0; axis < 3; ++axis) corners[0][8 + axis] = corners[1][8 + axis] = within[axis];
  }

  // Calls `visit(cell, index, length)` for each sample. The length is 0 in a lane whose ray has ended.
  template <class Visit>
  PULLBACK_KERNEL void March(const Visit& visit) const {
    for (int sample = 0; sample < most_; ++sample) {
      Cell cell;
      Locate(sample, cell.within, cell.place);
      Number taken(static_cast<T>(sample));
      visit(cell, first_ + taken, L::Select(taken < L::Load(samples_), step(), L::Constant(0)));
    }
  }

  const int32_t x_stride_;
  const int32_t z_stride_;
  const int32_t ahead_;
  int32_t last_cell_[3];
  Number arguments_[kArguments];
  Number ray_[9];  // And then the voxels, for Clip.
  Number first_;
  T samples_[L::kLanes];
  int most_ = 0;
};

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_RAYS_H_
