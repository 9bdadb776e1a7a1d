#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_KERNELS_H_

#include "core/simulators/volume/rays.h"
#ifndef __CUDACC__
#include "core/simulators/volume/runs.h"
#endif

namespace pullback::volume {

template <class L>
class Runs;

// A batch of pixels, one under another, and their mirror images. A middle row is its own, and counts once.
template <class L>
struct Pixels {
  using T = typename L::Real;

  PULLBACK_KERNEL void Load(const T* images, typename L::Number* to) const {
    T lanes[2][L::kLanes] = {};
    for (int lane = 0; lane < count; ++lane) {
      lanes[0][lane] = images[At(row + lane)];
      if (2 * (row + lane) + 1 < side) lanes[1][lane] = images[At(side - 1 - row - lane)];
    }
    to[0] = L::Load(lanes[0]);
    to[1] = L::Load(lanes[1]);
  }

  PULLBACK_KERNEL void Store(T* images, const typename L::Number* from) const {
    T lanes[2][L::kLanes];
    L::Store(lanes[0], from[0]);
    L::Store(lanes[1], from[1]);
    for (int lane = 0; lane < count; ++lane) {
      images[At(side - 1 - row - lane)] = lanes[1][lane];
      images[At(row + lane)] = lanes[0][lane];
    }
  }

  PULLBACK_KERNEL int64_t At(int pixel_row) const {
    return (int64_t{view} * side + pixel_row) * side + column;
  }

  int side;
  int view;
  int row;
  int column;
  int count;
};

// Renders a band, or gives its tangent, or adds its part of the adjoints.
struct Render {
  static constexpr char kName[] = "volume.Render";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    using T = typename L::Real;
    const auto band = cells::ParametersOf<Band>(args);
    const auto run = [&](int column, cells::Stretch rows) PULLBACK_LAMBDA {
      Column<L, kMode>(args, member, band, column, {band.first_row + rows.begin, band.first_row + rows.end});
    };
    if constexpr (L::Machine::kOnHost && kMode == Mode::kVjp) {
      // Strips that are not neighbours share no voxel, so they add to one adjoint, and in a fixed order.
      const int strips = static_cast<int>(*args.values[kStrips].Of<T>(member));
      const int strip = 2 * task + band.parity;
      const int end = strip < strips ? band.resolution * (strip + 1) / strips : 0;
      for (int column = band.resolution * strip / strips; column < end; ++column) run(column, {0, band.rows});
    } else {
      cells::ForStrips<L>(args, task, band.resolution, band.rows, run);
    }
  }

 private:
  template <class L>
  static PULLBACK_KERNEL void Depths(const Rays<L>& rays, const typename L::Real* density,
                                     typename L::Number* depths) {
    if constexpr (L::Machine::kOnHost) {
      Runs<L>::Depths(rays, density, depths);
    } else {
      rays.Depths(density, depths);
    }
  }

  template <class L>
  static PULLBACK_KERNEL void AddToDensity(const Rays<L>& rays, const typename L::Number* adjoints,
                                           typename L::Real* sums) {
    if constexpr (L::Machine::kOnHost) {
      Runs<L>::AddToDensity(rays, adjoints, sums);
    } else {
      rays.AddToDensity(adjoints, sums);
    }
  }

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Column(const KernelArgs& args, int member, const Band& band, int column,
                                     cells::Stretch rows) {
    using T = typename L::Real;
    using Number = typename L::Number;
    using One = typename L::Scalar;
    const auto value = [&](int port) PULLBACK_LAMBDA { return args.values[port].Of<T>(member); };
    const auto derivative = [&](int port) PULLBACK_LAMBDA { return args.derivatives[port].Of<T>(member); };
    const T angle = value(kAngle)[band.view];
    T camera[] = {0, 0, *value(kDistance), *value(kFieldOfView)};
    Heading<0>::Value<One>(&angle, camera);

    for (int row = rows.begin; row < rows.end; row += L::kLanes) {
      const Pixels<L> pixels{band.resolution, band.view, row, column,
                             rows.end - row < L::kLanes ? rows.end - row : L::kLanes};
      Rays<L> rays(band, camera, row, column);
      Number values[2];
      Number depths[2];
      if constexpr (kMode == Mode::kValue) {
        Depths(rays, value(kDensity), values);
        if (band.absorbs != 0) pixels.Store(value(kDepth), values);
        for (int side = 0; side < 2 * band.absorbs; ++side) Absorb<0>::Value<L>(values + side, values + side);
        pixels.Store(value(kImage), values);
      } else if constexpr (kMode == Mode::kJvp) {
        T of_camera[] = {0, 0, *derivative(kDistance), *derivative(kFieldOfView)};
        Heading<0>::Jvp<One>(&angle, derivative(kAngle) + band.view, of_camera);
        rays.Tangents(value(kDensity), derivative(kDensity), of_camera, values);
        if (band.absorbs != 0) Depths(rays, value(kDensity), depths);
        for (int side = 0; side < 2 * band.absorbs; ++side)
          Absorb<0>::Jvp<L>(depths + side, values + side, values + side);
        pixels.Store(value(kImage), values);
      } else {
        if (rays.most_samples() == 0) continue;
        pixels.Load(value(kImage), values);
        if (band.absorbs != 0) pixels.Load(value(kDepth), depths);
        for (int side = 0; side < 2 * band.absorbs; ++side)
          Absorb<0>::Vjp<L>(depths + side, values + side, values + side);
        if (derivative(kDensity) != nullptr) AddToDensity(rays, values, derivative(kDensity));
        if (derivative(kAngle) == nullptr && derivative(kDistance) == nullptr &&
            derivative(kFieldOfView) == nullptr)
          continue;
        T of_camera[4];
        rays.CameraAdjoint(values, value(kDensity), of_camera);
        Heading<0>::Vjp<One>(&angle, of_camera, of_camera + 1);
        for (int n = 0; n < 3; ++n) {
          if (derivative(kAngle + n) == nullptr) continue;
          L::Machine::Add(derivative(kAngle + n) + band.view * band.resolution + column, of_camera[1 + n]);
        }
      }
    }
  }
};

using Kernels = KernelList<Render>;

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_KERNELS_H_
