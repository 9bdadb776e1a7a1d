#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_KERNELS_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_KERNELS_H_

#include "core/simulators/volume/rays.h"

namespace pullback::volume {

// Renders a band, or gives its tangent, or adds its part of the adjoints.
struct Render {
  static constexpr char kName[] = "volume.Render";
  static constexpr Domain kDomain = Domain::kCells;

  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Run(const KernelArgs& args, int member, int task) {
    using T = typename L::Real;
    const auto band = cells::ParametersOf<Band>(args);
    const auto run = [&](int column, cells::Stretch rows) PULLBACK_LAMBDA {
      Column<L, kMode>(args, member, band, column, {band.first_row + rows.begin, band.first_row + rows.end},
                       band.spare() + (L::Machine::kOnHost ? task * kFieldBlock : 0));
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
  template <class L, Mode kMode>
  static PULLBACK_KERNEL void Column(const KernelArgs& args, int member, const Band& band, int column,
                                     cells::Stretch rows, int spare) {
    using T = typename L::Real;
    using Number = typename L::Number;
    using One = typename L::Scalar;
    const auto value = [&](int port) PULLBACK_LAMBDA { return args.values[port].Of<T>(member); };
    const auto derivative = [&](int port) PULLBACK_LAMBDA { return args.derivatives[port].Of<T>(member); };
    const T angle = value(kAngle)[band.view];
    T camera[] = {0, 0, *value(kDistance), *value(kFieldOfView)};
    Heading<0>::Value<One>(&angle, camera);

    for (int row = rows.begin; row < rows.end; row += L::kLanes) {
      const int64_t first = (int64_t{band.view} * band.resolution + row) * band.resolution + column;
      const int live = rows.end - row < L::kLanes ? rows.end - row : L::kLanes;
      const auto load = [&](int port) PULLBACK_LAMBDA {
        T lanes[L::kLanes] = {};
        for (int64_t lane = 0; lane < live; ++lane) lanes[lane] = value(port)[first + lane * band.resolution];
        return L::Load(lanes);
      };
      const auto store = [&](int port, Number pixels) PULLBACK_LAMBDA {
        T lanes[L::kLanes];
        L::Store(lanes, pixels);
        for (int64_t lane = 0; lane < live; ++lane) value(port)[first + lane * band.resolution] = lanes[lane];
      };
      Rays<L> rays(band, camera, row, column, spare);
      Number pixels;
      if constexpr (kMode == Mode::kValue) {
        pixels = rays.Depth(value(kDensity));
        if (band.absorbs != 0) {
          store(kDepth, pixels);
          Absorb<0>::Value<L>(&pixels, &pixels);
        }
        store(kImage, pixels);
      } else if constexpr (kMode == Mode::kJvp) {
        T of_camera[] = {0, 0, *derivative(kDistance), *derivative(kFieldOfView)};
        Heading<0>::Jvp<One>(&angle, derivative(kAngle) + band.view, of_camera);
        pixels = rays.Tangent(value(kDensity), derivative(kDensity), of_camera);
        if (band.absorbs != 0) {
          Number depth = rays.Depth(value(kDensity));
          Absorb<0>::Jvp<L>(&depth, &pixels, &pixels);
        }
        store(kImage, pixels);
      } else {
        pixels = load(kImage);
        if (band.absorbs != 0) {
          Number depth = load(kDepth);
          Absorb<0>::Vjp<L>(&depth, &pixels, &pixels);
        }
        if (derivative(kDensity) != nullptr) rays.AddToDensity(pixels, derivative(kDensity));
        if (derivative(kAngle) == nullptr && derivative(kDistance) == nullptr &&
            derivative(kFieldOfView) == nullptr)
          continue;
        T of_camera[4];
        rays.CameraAdjoint(pixels, value(kDensity), of_camera);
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
