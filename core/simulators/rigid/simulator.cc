#include "core/program/simulator.h"

#include <algorithm>
#include <string>

#include "core/scene/control.h"
#include "core/simulators/rigid/step_limit.h"
#include "rigid/source.h"

namespace pullback::rigid {
namespace {

// Two jointed boxes and a loose one land on corners, with springs between them and to a pinned box.
std::vector<Scene> MakeSampleScenes() {
  Random random(2);
  Scene scene;
  scene.simulator = "rigid";
  scene.settings = {
      {"dt", 0.005}, {"steps", 12.0}, {"ground", std::string("coulomb")}, {"solver_iterations", 4.0}};
  scene.inputs = {{"x", Tensor({4, 2}, {0, 0.2, 0.3, 0.27, 0.8, 0.21, 0.5, 0.7})},
                  {"v", Tensor({4, 2}, {0.6, -1, 0.6, -1, -1.5, -1.2, 0, 0})},
                  {"angle", Tensor({4}, {0.3, 0.2, -1, 0.1})},
                  {"omega", Tensor({4}, {0.1, -0.2, 2, 0})},
                  {"half_size", Tensor({4, 2}, {0.15, 0.04, 0.14, 0.05, 0.06, 0.05, 0.1, 0.1})},
                  {"density", random.Uniform({4}, 20, 50)},
                  {"pinned", Tensor({4}, {0, 0, 0, 1})},
                  {"links", Tensor({3, 2}, {0, 1, 2, 3, 1, 2})},
                  {"anchor_a", Tensor({3, 2}, {0.15, 0, 0.02, 0.01, 0.1, -0.02})},
                  {"anchor_b", Tensor({3, 2}, {-0.1586, 0.0061, -0.03, 0.02, 0.01, 0.03})},
                  {"rest_length", Tensor({3}, {0.1, 0.5, 0.45})},
                  {"stiffness", Tensor(30)},
                  {"actuation_gain", Tensor(0.2)},
                  {"motor_torque", Tensor(0.05)},
                  {"is_joint", Tensor({3}, {1, 0, 0})},
                  {"gravity", Tensor({2}, {0.5, -9.8})},
                  {"damping", Tensor(0.5)},
                  {"ground_height", Tensor(0.1)},
                  {"friction", Tensor(0.3)},
                  {"restitution", Tensor(0.4)}};
  AddSampleControl(scene, 3, 26, random);
  return {scene};
}

// The kinds of link on which an input is other than 0. If it is 0 on all, both kinds that the scene has.
struct LinkKinds {
  bool springs = false;
  bool joints = false;
};

LinkKinds KindsOf(const Problem& problem, const std::string& name) {
  const int64_t links = problem.sizes.at("A");
  const BoundInput& input = problem.inputs.at(name);
  LinkKinds all;
  LinkKinds set;
  for (int64_t member = 0;
       member < (input.batched || problem.inputs.at("is_joint").batched ? problem.members : 1); ++member) {
    const FullValues is_joint = problem.ValuesOf("is_joint", member);
    const FullValues values(input, member);
    for (int64_t i = 0; links > 0 && i < std::max(links, std::ssize(input.OfMember(member))); ++i) {
      const auto kind = is_joint[i % links] > 0 ? &LinkKinds::joints : &LinkKinds::springs;
      all.*kind = true;
      set.*kind = set.*kind || values[i] != 0;
    }
  }
  return set.springs || set.joints ? set : all;
}

InertInputs InertLinkInputs(const Problem& problem) {
  const auto acts = [&](const char* name, bool LinkKinds::* kind) {
    return problem.inputs.at(name).given && KindsOf(problem, name).*kind;
  };
  const bool drives_springs =
      acts("actuation_gain", &LinkKinds::springs) && problem.inputs.at("stiffness").given;
  const bool drives_joints = acts("motor_torque", &LinkKinds::joints);
  const std::string cure =
      "give springs an inputs.actuation_gain and a stiffness, and joints an inputs.motor_torque";
  InertInputs inert =
      InertControl(problem, drives_springs || drives_joints ? "" : "no link has an actuator; " + cure);
  const LinkKinds driven = KindsOf(problem, "actuation");
  if (!(driven.springs && drives_springs) && !(driven.joints && drives_joints))
    inert["actuation"] = {"no link that it drives has an actuator; " + cure};
  if (!KindsOf(problem, "actuation_gain").springs)
    inert["actuation_gain"] = {"it is on no spring; give joints an inputs.motor_torque"};
  if (!KindsOf(problem, "motor_torque").joints)
    inert["motor_torque"] = {"it is on no joint; set inputs.is_joint"};
  if (problem.sizes.at("A") > 0 && problem.inputs.at("is_joint").values.IsWithin(1, 1)) {
    for (const char* const name : {"stiffness", "rest_length"})
      inert[name] = {"every link is a joint, which is rigid; set inputs.is_joint to 0 for a spring"};
  }
  return inert;
}

class Rigid : public program::BuiltIn {
 public:
  Rigid() : BuiltIn("rigid", kSource, "a smaller dt may keep the links stable") {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  InertInputs FindInertInputs(const Problem& problem) const override {
    InertInputs inert = InertLinkInputs(problem);
    if (problem.Choice("ground") == "coulomb") return inert;
    const std::string why = "settings.ground is none; set that to coulomb";
    inert.insert(
        {{"ground_height", {why, InertInput::kAlways}}, {"friction", {why}}, {"restitution", {why}}});
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& problem) const override {
    return problem.sizes.at("A") > 0 ? &SpringStepLimit() : nullptr;
  }
};

}  // namespace

const Simulator& Get() {
  static const Rigid kSimulator;
  return kSimulator;
}

}  // namespace pullback::rigid
