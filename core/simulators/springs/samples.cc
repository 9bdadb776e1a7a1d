#include "core/simulators/springs/samples.h"

#include <string>

#include "core/scene/control.h"

namespace pullback::springs {
namespace {

// A rough slope, as a mesh, that rises against a node in the plane.
void AddTool(double x, double y, Scene& scene) {
  Random random(8);
  std::vector<double> distances = random.Normal({5, 5}, 0, 0.02).values();
  for (int i = 0; i < 25; ++i) distances[i] += i % 5 - 2;
  scene.settings["path_duration"] = 0.17;
  scene.inputs.insert({{"tool_shape", Tensor(5)},
                       {"tool_size", Tensor({2}, {0.1, 0})},
                       {"tool_distance", Tensor({5, 5}, distances)},
                       {"tool_position", Tensor({2}, {x, y + 0.01})},
                       {"tool_friction", Tensor(0.4)},
                       {"tool_path", random.Uniform({2, 1, 2}, 0.01, 0.05)},
                       {"tool_turn", random.Normal({2, 1, 1}, 0, 0.1)},
                       {"tool_velocity", random.Normal({9, 1, 2}, 0.2, 0.1)},
                       {"tool_spin", random.Normal({9, 1, 1})}});
}

}  // namespace

// Five nodes, of which one is pinned and two meet the ground, under each integrator.
std::vector<Scene> MakeSampleScenes() {
  struct Variant {
    int64_t dimensions;
    std::string integrator;
    std::string potential;
    std::string ground;
  };
  std::vector<Scene> scenes;
  for (const Variant& variant : {Variant{2, "symplectic_euler", "hookean", "sticky"},
                                 {3, "symplectic_euler", "stvk", "coulomb"},
                                 {3, "symplectic_euler", "hookean", "soft"},
                                 {2, "backward_euler", "stvk", "none"},
                                 {3, "avf", "stvk", "soft"},
                                 {2, "discrete_gradient", "hookean", "soft"}}) {
    Random random(5);
    const int64_t dimensions = variant.dimensions;
    std::vector<double> x = random.Uniform({5, dimensions}, 0, 1).values();
    const std::vector<double> heights = {1, 0.13, 0.6, 0.17, 0.9};
    for (size_t node = 0; node < heights.size(); ++node) x[node * dimensions + 1] = heights[node];
    std::vector<double> v = random.Normal({5, dimensions}, 0, 0.5).values();
    v[dimensions + 1] = v[3 * dimensions + 1] = -1;
    Scene& scene = scenes.emplace_back();
    scene.simulator = "springs";
    scene.settings = {{"dt", 0.02},
                      {"steps", 9.0},
                      {"integrator", variant.integrator},
                      {"potential", variant.potential},
                      {"ground", variant.ground},
                      {"tolerance", 1e-13}};
    scene.inputs = {{"x", Tensor({5, dimensions}, x)},
                    {"v", Tensor({5, dimensions}, v)},
                    {"mass", random.Uniform({5}, 0.5, 2)},
                    {"pinned", Tensor({5}, {1, 0, 0, 0, 0})},
                    {"edges", Tensor({6, 2}, {0, 1, 2, 3, 4, 0, 2, 1, 3, 4, 1, 3})},
                    {"rest_length", random.Uniform({6}, 0.5, 0.9)},
                    {"stiffness", random.Uniform({6}, 5, 15)},
                    {"actuation_gain", Tensor(0.2)},
                    {"gravity", dimensions == 2 ? Tensor({2}, {0.5, -4}) : Tensor({3}, {0.5, -4, 0.3})},
                    {"damping", Tensor(0.5)}};
    if (variant.ground != "none") scene.inputs["ground_height"] = Tensor(0.1);
    if (variant.ground == "soft" || variant.ground == "coulomb") scene.inputs["friction"] = Tensor(0.1);
    if (variant.ground == "coulomb") scene.inputs["restitution"] = Tensor(0.5);
    if (variant.ground == "soft") scene.inputs["ground_stiffness"] = Tensor(200);
    Random own(6);
    if (dimensions == 3 && variant.ground == "soft") scene.inputs["force"] = own.Normal({9, 5, 3}, 0, 1);
    // Implicit steps with hinges take no batch of edges, which every sample must.
    if (variant.ground == "soft" && variant.integrator == "symplectic_euler") {
      scene.inputs["hinges"] = Tensor({2, 4}, {0, 1, 2, 3, 4, 1, 2, 3});
      scene.inputs["hinge_weights"] = own.Uniform({2, 3}, -1, 1);
      scene.inputs["rest_bend"] = own.Uniform({2}, 0.1, 0.3);
      scene.inputs["bending_stiffness"] = own.Uniform({2}, 1, 3);
    }
    if (variant.ground == "sticky") AddTool(x[4], x[5], scene);
    AddSampleControl(scene, 6, 11 * dimensions, random);
  }
  return scenes;
}

}  // namespace pullback::springs
