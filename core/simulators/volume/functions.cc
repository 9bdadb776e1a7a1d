// Rays from a camera on a circle around the unit cube, and their samples of it.

#include "core/autodiff/functions.h"

#include "core/simulators/interpolation.h"
#include "core/simulators/volume/layout.h"

namespace pullback::autodiff {
namespace {

Vec<2> Heading(Sym angle) { return {Sin(angle), Cos(angle)}; }

// The camera and the step between samples, in voxels from the first ghost. `pixel` is right and up, from −1
// to 1.
Vec<6> Ray(Vec<2> heading, Sym distance, Sym field_of_view, Vec<2> pixel, Sym ray_step, Vec<3> voxels) {
  const Sym sin = heading[0];
  const Sym cos = heading[1];
  const Vec<2> p = field_of_view * pixel;
  const Vec<3> camera = distance * Vec<3>{sin, 0, cos};
  const Vec<3> step = (ray_step / Sqrt(1 + Dot(p, p))) * Vec<3>{p[0] * cos - sin, p[1], -p[0] * sin - cos};
  return Join(
      Vec<3>::Of([&](int axis) { return (camera[axis] + 0.5) * voxels[axis] + (volume::kGhosts - 0.5); }),
      Vec<3>::Of([&](int axis) { return step[axis] * voxels[axis]; }));
}

// The first and the last sample of a ray that lie between the innermost ghosts.
Vec<2> Clip(Vec<3> camera, Vec<3> step, Vec<3> voxels) {
  Sym enters = 0;
  Sym leaves = 0x1p24;
  for (int axis = 0; axis < 3; ++axis) {
    const Sym reciprocal = 1 / Select(Abs(step[axis]) > 1e-20, step[axis], 1e-20);
    const Sym low = (volume::kGhosts - 1 - camera[axis]) * reciprocal;
    const Sym high = (volume::kGhosts + voxels[axis] - camera[axis]) * reciprocal;
    const Sym near = Select(low < high, low, high);
    const Sym far = Select(low < high, high, low);
    enters = Select(near > enters, near, enters);
    leaves = Select(far < leaves, far, leaves);
  }
  return {Floor(enters) + 1, Floor(leaves)};
}

// 1 − exp(−depth), which would cancel where the depth is small. There it is Taylor's series.
Vec<1> Absorb(Sym depth) {
  Sym series = 1;
  for (int power = 9; power > 1; --power) series = 1 - (1.0 / power) * depth * series;
  return {Select(Abs(depth) < 0.05, depth * series, 1 - Exp(-depth))};
}

}  // namespace

std::vector<TracedFunction> TracedFunctions() {
  return {Function("Heading", 0, Heading),
          Function("Ray", 0, Ray).Inlined(),
          Function("Clip", 0, Clip).ValueOnly().Inlined(),
          Function("Sample", 0, Interpolate<3, 1>).Inlined(),
          Function("SampleFace", 0, Interpolate<2, 1>),
          Function("Absorb", 0, Absorb)};
}

}  // namespace pullback::autodiff
