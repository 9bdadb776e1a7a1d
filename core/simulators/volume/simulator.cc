#include <vector>

#include "core/base/random.h"
#include "core/simulators/volume/stepper.h"

namespace pullback::volume {
namespace {

// The limits on the step, the distance and the voxels keep a sample within a small part of a voxel of its
// place in float32.
Schema MakeSchema() {
  Schema schema{
      .name = "volume",
      .help = "Views of a density in the unit cube, by ray marching. It has no time, and only frame 0.",
      .devices = {"cpu", "cuda"},
      .axes = {{"X", {1, 1024}}, {"Y", {1, 1024}}, {"Z", {1, 1024}}, {"V", {1, 65536}}}};
  // clang-format off
  schema.settings = {
      {.name = "resolution", .type = SettingType::kInteger, .range = {1, 8192}, .help = "Pixels along a side of a view."},
      {.name = "ray_step", .type = SettingType::kReal, .range = {1e-4, 1e3}, .unit = "length",
       .help = "The distance between a ray's samples."},
      {.name = "shading", .type = SettingType::kChoice, .default_value = std::string("sum"),
       .choices = {"sum", "absorption"}, .help = "A pixel is its ray's depth, or 1 - exp(-depth)."},
      PrecisionSetting(),
  };
  schema.inputs = {
      {.name = "density", .leading = {"X", "Y", "Z"}, .default_kind = Default::kRequired, .unit = "1/length",
       .help = "The voxels, which fill the unit cube around the origin. Axis 1 is up."},
      {.name = "camera_angle", .leading = {"V"}, .default_kind = Default::kRequired, .unit = "radian",
       .help = "Each view's angle around axis 1, from axis 2 towards axis 0."},
      {.name = "camera_distance", .default_kind = Default::kRequired, .range = {0, 1e3, true}, .unit = "length",
       .help = "The cameras' distance from the origin, which they look at."},
      {.name = "field_of_view", .default_kind = Default::kRequired, .range = {0, 1e6, true},
       .help = "The tangent of half the angle that a view spans."},
  };
  schema.further_outputs = {
      {.name = "image", .axes = {"V", "resolution", "resolution"}, .help = "The views. Row 0 is the top."},
  };
  // clang-format on
  return schema;
}

class Volume : public cells::CellSimulator<VolumeStepper> {
 public:
  Volume() : CellSimulator(MakeSchema()) {}

  absl::Status Check(Problem& /*problem*/) const override { return absl::OkStatus(); }

  // Some rays of the first miss the grid, and the cameras of the second are inside it.
  std::vector<Scene> SampleScenes() const override {
    Random random(2);
    Scene outside;
    outside.simulator = "volume";
    outside.settings = {{"resolution", 11.0}, {"ray_step", 0.09}};
    outside.inputs = {{"density", random.Uniform({5, 4, 6}, 0, 2)},
                      {"camera_angle", Tensor({2}, {0.4, 2.5})},
                      {"camera_distance", Tensor(1.7)},
                      {"field_of_view", Tensor(0.7)}};
    Scene inside = outside;
    inside.settings["shading"] = std::string("absorption");
    inside.inputs["camera_distance"] = Tensor(0.3);
    return {outside, inside};
  }
};

}  // namespace

const Simulator& Get() {
  static const Volume kSimulator;
  return kSimulator;
}

}  // namespace pullback::volume
