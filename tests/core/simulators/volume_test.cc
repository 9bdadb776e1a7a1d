// volume against closed forms and a plain march.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/base/random.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/rollout/drive.h"
#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using Volume = OnEachDevice;
RUN_ON_EACH_DEVICE(Volume);

struct Camera {
  double resolution;
  double ray_step;
  double angle;
  double distance;
  double field_of_view;
};

Scene View(const Tensor& density, const Camera& camera) {
  return With(SceneOf("simulator: volume"),
              {.settings = {{"resolution", camera.resolution}, {"ray_step", camera.ray_step}},
               .inputs = {{"density", density},
                          {"camera_angle", Tensor(camera.angle)},
                          {"camera_distance", Tensor(camera.distance)},
                          {"field_of_view", Tensor(camera.field_of_view)}}});
}

double Trilinear(const Tensor& density, const std::array<double, 3>& point) {
  double sum = 0;
  for (int corner = 0; corner < 8; ++corner) {
    double weight = 1;
    int64_t offset = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t size = density.shape()[axis];
      const double position = (point[axis] + 0.5) * static_cast<double>(size) - 0.5;
      const auto voxel = static_cast<int64_t>(std::floor(position)) + (corner >> axis & 1);
      weight *= voxel >= 0 && voxel < size ? 1 - std::abs(position - static_cast<double>(voxel)) : 0;
      offset = offset * size + voxel;
    }
    if (weight != 0) sum += weight * density[offset];
  }
  return sum;
}

// With no clipping and no mirror images.
Tensor March(const Tensor& density, const Camera& camera) {
  const auto side = static_cast<int64_t>(camera.resolution);
  const auto from_middle = [&](int64_t pixel) {
    return (2 * static_cast<double>(pixel) + 1) / camera.resolution - 1;
  };
  const double sin = std::sin(camera.angle);
  const double cos = std::cos(camera.angle);
  std::vector<double> image(side * side);
  for (int64_t pixel = 0; pixel < side * side; ++pixel) {
    const double a = camera.field_of_view * from_middle(pixel % side);
    const double b = -camera.field_of_view * from_middle(pixel / side);
    for (int sample = 1; sample * camera.ray_step < camera.distance + 2; ++sample) {
      const double t = sample * camera.ray_step / std::hypot(1, a, b);
      image[pixel] +=
          camera.ray_step * Trilinear(density, {camera.distance * sin + t * (a * cos - sin), t * b,
                                                camera.distance * cos - t * (a * sin + cos)});
    }
  }
  return {{1, 1, side, side}, image};
}

// The voxel's centre is (0.25, 0.35, −0.15). From the front it is 2.15 away, and from the right 1.75.
TEST_P(Volume, OneLitVoxelLandsOnItsPixel) {
  std::vector<double> voxels(1000);
  voxels[(7 * 10 + 8) * 10 + 3] = 1;
  const auto brightest = [&](double angle) {
    const Scene scene = View(Tensor({10, 10, 10}, voxels), {40, 0.005, angle, 2, 0.3});
    const std::vector<double> image = Must(RunScene(scene, On(*device_))).outputs.at("image").values();
    const int64_t pixel = std::ranges::max_element(image) - image.begin();
    return std::pair(pixel / 40, pixel % 40);
  };
  const auto pixel = [](double right, double up, double depth) {
    return std::pair(static_cast<int64_t>(20 * (1 - up / depth / 0.3)),
                     static_cast<int64_t>(20 * (1 + right / depth / 0.3)));
  };
  EXPECT_EQ(brightest(0), pixel(0.25, 0.35, 2.15));
  EXPECT_EQ(brightest(std::numbers::pi / 2), pixel(0.15, 0.35, 1.75));
}

// Along an axis the density is a sum of hats, and samples that divide a voxel integrate each exactly.
TEST_P(Volume, AUniformCubeAbsorbsByBeersLaw) {
  Scene scene = View(Tensor({4, 4, 4}, std::vector<double>(64, 1.5)), {1, 0.125, 0, 3.01, 1});
  scene.settings["shading"] = std::string("absorption");
  const Evaluation run = GradientOf(scene, *device_, "image", 0);
  EXPECT_NEAR(run.outputs.at("image")[0], 1 - std::exp(-1.5), 1e-12);
  EXPECT_NEAR(Dot(run.gradients.at("density"), scene.inputs.at("density")), 1.5 * std::exp(-1.5), 1e-12);
  EXPECT_NEAR(run.gradients.at("camera_distance")[0], 0, 1e-12);
}

TEST_P(Volume, AThinVolumeAbsorbsItsDepthInFloat32) {
  Scene scene = View(Tensor({4, 4, 4}, std::vector<double>(64, 1e-8)), {1, 0.125, 0, 3.01, 1});
  scene.Apply({.settings = {{"shading", std::string("absorption")}, {"precision", std::string("float32")}}});
  EXPECT_NEAR(Must(RunScene(scene, On(*device_))).outputs.at("image")[0], 1e-8, 1e-13);
}

TEST_P(Volume, ClippedRaysMatchAPlainMarch) {
  for (const Shape& shape : {Shape{1, 1, 1}, {3, 2, 5}, {4, 7, 2}}) {
    const Tensor density = Random(1).Normal(shape);
    for (const Camera& camera :
         {Camera{9, 0.011, 0, 2, 0.8}, {18, 0.13, 4, 0.2, 3}, {4, 0.3, -1, 40, 0.02}}) {
      const Scene scene = View(density, camera);
      ExpectClose(Must(RunScene(scene, On(*device_))).outputs, {{"image", March(density, camera)}}, 1e-10);
      ExpectGradientsPass(scene, *device_, 1e-8, {"density"});
    }
  }
}

TEST_P(Volume, ItHasNoTime) {
  const Scene scene = View(Tensor(1), {2, 0.1, 0, 2, 1});
  ExpectError(Bind(With(scene, {.settings = {{"steps", 3.0}}})).status(), reason::kUnknownName, "steps");
  ExpectError(RunScene(scene, On(*device_), {}, {.frames = {{1}}}).status(), reason::kInvalidValue,
              "frames[0]");
}

// Near cameras have few strips and far ones many, and the fine step cuts a view into bands.
TEST(VolumeOnTheCpu, GivesTheSameBytesForAnyThreadsAndTheTransposeOfItsImage) {
  const Tensor density = Random(2).Normal({24, 9, 30});
  for (const Camera& camera :
       {Camera{130, 0.03, 0.7, 1.1, 0.9}, {131, 0.03, 2, 9, 0.08}, {67, 1e-4, 1, 2, 0.4}}) {
    const Scene scene = View(density, camera);
    const VjpRequest request = AskForEverything(scene);
    const Evaluation one = Must(RunScene(scene, On(*NewCpuDevice({.threads = 1})), request));
    const Evaluation five = Must(RunScene(scene, On(*NewCpuDevice({.threads = 5})), request));
    ExpectSameBytes(five.outputs, one.outputs);
    ExpectSameBytes(five.gradients, one.gradients);
    EXPECT_NEAR(Dot(one.gradients.at("density"), density),
                Dot(request.cotangents.at("image"), one.outputs.at("image")), 1e-9);
  }
}

TEST(VolumeOnTheCpu, ALongRenderingCanBeCancelled) {
  const Simulation simulation = Must(Bind(View(Tensor(1), {4096, 1e-4, 0, 30, 1})));
  int calls = 0;
  const YieldCallback yield = [&] { return ++calls < 3 ? absl::OkStatus() : absl::CancelledError("stop"); };
  const std::unique_ptr<Device> device = OpenDevice("cpu");
  EXPECT_TRUE(absl::IsCancelled(
      Evaluate(simulation, Must(MakeProbes(simulation, {})), {}, nullptr, On(*device), yield).status()));
  calls = 0;
  EXPECT_TRUE(absl::IsCancelled(Must(Drive::Start(simulation, {}, On(*device))).Frame(yield).status()));
}

}  // namespace
}  // namespace pullback
