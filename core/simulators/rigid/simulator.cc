#include <algorithm>
#include <cfloat>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/bulk/bulk_simulator.h"
#include "core/bulk/link_tables.h"
#include "core/scene/control.h"
#include "core/simulators/rigid/islands.h"
#include "core/simulators/rigid/schema.h"
#include "core/simulators/rigid/step_limit.h"

namespace pullback::rigid {
namespace {

using Kind = bulk::Plan::Array::Kind;

// Ordering the joints cannot be cancelled, so it must take seconds at most.
constexpr int64_t kMostOperations = int64_t{1} << 21;

Settings SettingsOf(const Problem& problem) {
  const bool single = problem.dtype() == DType::kFloat32;
  return {problem.Choice("ground") == "coulomb", static_cast<int>(problem.Count("solver_iterations")),
          16 * (single ? FLT_EPSILON : DBL_EPSILON), single ? 1e-5 : 1e-9};
}

// False if they would be too large.
bool AddSolverArrays(const Problem& problem, bulk::Plan& plan) {
  const BoundInput& is_joint = problem.inputs.at("is_joint");
  const BoundInput& pinned = problem.inputs.at("pinned");
  const int64_t boxes = problem.sizes.at("B");
  const int64_t linkages =
      problem.inputs.at("links").batched || is_joint.batched || pinned.batched ? problem.members : 1;
  if (linkages * (boxes + problem.sizes.at("A")) > kMostOperations) return false;
  Islands most;
  for (int64_t member = 0; member < linkages; ++member) {
    const Linkage linkage{static_cast<int32_t>(boxes), bulk::EndsOf(problem, "links", member, boxes),
                          is_joint.OfMember(member), pinned.OfMember(member)};
    std::optional<Islands> islands = FindIslands(linkage, SettingsOf(problem), kMostOperations / linkages);
    if (!islands) return false;
    most = {{},
            std::max(most.blocks, islands->blocks),
            std::max(most.responses, islands->responses),
            std::max(most.log, islands->log)};
    plan.tables[kIslands].push_back(std::move(islands->table));
    std::vector<int32_t> sides[2];
    for (size_t i = 0; i < linkage.ends.size(); ++i) sides[i % 2].push_back(linkage.ends[i]);
    plan.tables[kEndsA].push_back(bulk::LinkTable(sides[0], boxes));
    plan.tables[kEndsB].push_back(bulk::LinkTable(sides[1], boxes));
  }
  plan.Add(kBlocks, Kind::kWork, most.blocks, 4);
  plan.Add(kResponse, Kind::kWork, boxes, 9 * most.responses);
  plan.Add(kLog, Kind::kScratch, 1, most.log);
  plan.arrays[kLog].only_for_vjp = true;
  plan.step_work = most.log / 16 + 4 * problem.sizes.at("A");
  return true;
}

std::string DescribeFault(const bulk::Fault& fault) {
  return absl::StrCat(
      "the joint of link ", fault.element,
      " comes apart; a smaller dt may hold it, or more solver_iterations where over 32 boxes are joined");
}

void AddArrays(int64_t boxes, int64_t links, bulk::Plan& plan) {
  for (const auto& [id, name, rows] : {std::tuple{kHalfSize, "half_size", 2},
                                       {kDensity, "density", 1},
                                       {kPinned, "pinned", 1},
                                       {kGravity, "gravity", 2},
                                       {kDamping, "damping", 1},
                                       {kGroundHeight, "ground_height", 1},
                                       {kFriction, "friction", 1},
                                       {kRestitution, "restitution", 1}})
    plan.AddInput(id, name, boxes, rows);
  plan.Add(kMobility, Kind::kDerived, boxes, 3);
  for (const auto& [id, rows] : {std::pair{kFrame, 4},
                                 {kLoadA, 3},
                                 {kLoadB, 3},
                                 {kKick, 3},
                                 {kMotion, kMotionRows},
                                 {kContact, kContactRows}})
    plan.Add(id, Kind::kWork, boxes, rows);
  for (const auto& [id, name, rows] : {std::tuple{kAnchorA, "anchor_a", 2},
                                       {kAnchorB, "anchor_b", 2},
                                       {kRestLength, "rest_length", 1},
                                       {kStiffness, "stiffness", 1},
                                       {kGain, "actuation_gain", 1},
                                       {kMotorTorque, "motor_torque", 1},
                                       {kIsJoint, "is_joint", 1}})
    plan.AddInput(id, name, links, rows);
  for (const auto& [id, rows] : {std::pair{kFrameA, 4}, {kFrameB, 4}, {kLoads, 6}, {kJoint, kJointRows}})
    plan.Add(id, Kind::kWork, links, rows);
  plan.Add(kVerdict, Kind::kScratch, boxes, 3);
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

class Rigid : public Simulator {
 public:
  Rigid() : Simulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  absl::Status Check(Problem& problem) const override {
    RETURN_IF_ERROR(bulk::CheckEnds(problem, "links", problem.sizes.at("B"), "box"));
    if (bulk::Plan plan; !AddSolverArrays(problem, plan)) {
      return Violates(reason::kTooLarge, problem.inputs.at("links").field, "too large a linkage",
                      "it needs fewer joints on one box, fewer members with linkages of their own, or fewer "
                      "solver_iterations");
    }
    return CheckControl(problem, bulk::SensorCount(problem.sizes.at("B"), 6, 2));
  }

  InertInputs FindInertInputs(const Problem& problem) const override {
    InertInputs inert = InertLinkInputs(problem);
    if (SettingsOf(problem).has_ground) return inert;
    const std::string why = "settings.ground is none; set that to coulomb";
    inert.insert(
        {{"ground_height", {why, InertInput::kAlways}}, {"friction", {why}}, {"restitution", {why}}});
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& problem) const override {
    return problem.sizes.at("A") > 0 ? &SpringStepLimit() : nullptr;
  }

  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const override {
    return bulk::Measure(problem, MakePlan(problem), device);
  }

  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const override {
    return bulk::NewStepper(problem, MakePlan(problem), derivatives, resident);
  }

 private:
  static bulk::Plan MakePlan(const Problem& problem) {
    const int64_t links = problem.sizes.at("A");
    bulk::Plan plan{.kernel = "rigid.Step2d",
                    .dtype = problem.dtype(),
                    .lanes = bulk::Plan::Lanes::kFull,
                    .state = {"x", "v", "angle", "omega"},
                    .elements = problem.sizes.at("B"),
                    .element_name = "box",
                    .advice = links > 0 ? "; a smaller dt may keep the links stable" : "",
                    .describe = DescribeFault,
                    .centred_rows = 2};
    AddArrays(plan.elements, links, plan);
    AddSolverArrays(problem, plan);
    plan.SetSettings(SettingsOf(problem));
    return plan;
  }
};

}  // namespace

const Simulator& Get() {
  static const Rigid kSimulator;
  return kSimulator;
}

}  // namespace pullback::rigid
