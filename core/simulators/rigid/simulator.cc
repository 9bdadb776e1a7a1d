#include <cfloat>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/base/errors.h"
#include "core/bulk/bulk_simulator.h"
#include "core/simulators/control.h"
#include "core/simulators/rigid/layout.h"
#include "core/simulators/rigid/schema.h"

namespace pullback::rigid {
namespace {

using Kind = bulk::Plan::Array::Kind;

std::vector<int32_t> IslandTable(int32_t boxes, const std::vector<int32_t>& ends,
                                 std::span<const double> is_joint) {
  std::vector<int32_t> parent(boxes);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](int32_t box) {
    while (parent[box] != box) box = parent[box] = parent[parent[box]];
    return box;
  };
  std::vector<size_t> joints;
  for (size_t link = 0; link < ends.size() / 2; ++link) {
    if (is_joint[link % is_joint.size()] == 0) continue;
    joints.push_back(link);
    const int32_t first = root(ends[2 * link]);
    parent[root(ends[2 * link + 1])] = first;
  }
  struct Parts {
    std::vector<int32_t> boxes;
    std::vector<int32_t> joints;
  };
  std::map<int32_t, Parts> islands;
  for (int32_t box = 0; box < boxes; ++box) islands[root(box)].boxes.push_back(box);
  for (const size_t link : joints) islands[root(ends[2 * link])].joints.push_back(static_cast<int32_t>(link));

  const auto count = [](const auto& items) { return static_cast<int32_t>(items.size()); };
  std::vector<int32_t> table{count(islands)};
  Island next{.list = 1 + count(islands) * static_cast<int32_t>(sizeof(Island) / sizeof(int32_t))};
  for (const auto& [first, parts] : islands) {
    table.insert(table.end(),
                 {count(parts.boxes), count(parts.joints), next.boxes_before, next.joints_before, next.list});
    next.boxes_before += count(parts.boxes);
    next.joints_before += count(parts.joints);
    next.list += count(parts.boxes) + count(parts.joints);
  }
  for (const auto& [first, parts] : islands) {
    table.insert(table.end(), parts.boxes.begin(), parts.boxes.end());
    table.insert(table.end(), parts.joints.begin(), parts.joints.end());
  }
  return table;
}

void AddTables(const Problem& problem, bulk::Plan& plan) {
  const BoundInput& is_joint = problem.inputs.at("is_joint");
  const bool differ = problem.inputs.at("links").batched || is_joint.batched;
  for (int64_t member = 0; member < (differ ? problem.members : 1); ++member) {
    const std::vector<int32_t> ends = bulk::EndsOf(problem, "links", member, plan.elements);
    std::vector<int32_t> sides[2];
    for (size_t i = 0; i < ends.size(); ++i) sides[i % 2].push_back(ends[i]);
    plan.tables[kEndsA].push_back(bulk::LinkTable(sides[0], plan.elements));
    plan.tables[kEndsB].push_back(bulk::LinkTable(sides[1], plan.elements));
    plan.tables[kIslands].push_back(
        IslandTable(static_cast<int32_t>(plan.elements), ends, is_joint.OfMember(member)));
  }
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
  for (const auto& [id, rows] :
       {std::pair{kFrame, 4}, {kLoadA, 3}, {kLoadB, 3}, {kKick, 3}, {kMotion, kMotionRows}, {kContact, 11}})
    plan.Add(id, Kind::kWork, boxes, rows);
  for (const auto& [id, name, rows] : {std::tuple{kAnchorA, "anchor_a", 2},
                                       {kAnchorB, "anchor_b", 2},
                                       {kRestLength, "rest_length", 1},
                                       {kStiffness, "stiffness", 1},
                                       {kGain, "actuation_gain", 1},
                                       {kIsJoint, "is_joint", 1}})
    plan.AddInput(id, name, links, rows);
  for (const auto& [id, rows] : {std::pair{kFrameA, 4}, {kFrameB, 4}, {kLoads, 6}, {kJoint, 9}})
    plan.Add(id, Kind::kWork, links, rows);
}

class Rigid : public bulk::BulkSimulator {
 public:
  const Schema& schema() const override { return schema_; }
  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  absl::Status Check(Problem& problem) const override {
    RETURN_IF_ERROR(bulk::CheckEnds(problem, "links", problem.sizes.at("B"), "box"));
    return CheckControl(problem, bulk::SensorCount(problem.sizes.at("B"), 6, 2));
  }

 private:
  bulk::Plan MakePlan(const Problem& problem, const Device& /*device*/) const override {
    const int64_t boxes = problem.sizes.at("B");
    const int64_t links = problem.sizes.at("A");
    const bool has_joints =
        links > 0 && std::ranges::count(problem.inputs.at("is_joint").values.values(), 1) > 0;
    const Settings settings{problem.Choice("ground") == "coulomb",
                            has_joints ? static_cast<int>(problem.Count("solver_iterations")) : 1,
                            16 * (problem.dtype() == DType::kFloat32 ? FLT_EPSILON : DBL_EPSILON)};
    bulk::Plan plan{.kernel = "rigid.Step2d",
                    .dtype = problem.dtype(),
                    .lanes = bulk::Plan::Lanes::kFull,
                    .state = {"x", "v", "angle", "omega"},
                    .elements = boxes,
                    .element_name = "box",
                    .advice = "; a smaller dt may keep the springs stable",
                    .centred_rows = 2,
                    .step_work = (boxes + links) * (8 + 2 * settings.sweeps)};
    AddArrays(boxes, links, plan);
    AddTables(problem, plan);
    plan.Add(kLog, Kind::kScratch, 1, settings.LogSize(boxes, has_joints ? links : 0));
    plan.arrays[kLog].only_for_vjp = true;
    plan.SetSettings(settings);
    return plan;
  }

  const Schema schema_ = MakeSchema();
};

}  // namespace

const Simulator& Get() {
  static const Rigid kSimulator;
  return kSimulator;
}

}  // namespace pullback::rigid
