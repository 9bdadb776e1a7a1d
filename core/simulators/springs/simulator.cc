#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/bulk/bulk_simulator.h"
#include "core/bulk/link_tables.h"
#include "core/simulators/springs/bands.h"
#include "core/simulators/springs/direct_solver.h"
#include "core/simulators/springs/layout.h"
#include "core/simulators/springs/schema.h"
#include "core/simulators/springs/step_limit.h"
#include "core/step/control.h"

namespace pullback::springs {
namespace {

using Kind = bulk::Plan::Array::Kind;

void AddArrays(const Problem& problem, bulk::Plan& plan) {
  const int64_t dimensions = problem.sizes.at("D");
  const int64_t nodes = problem.sizes.at("N");
  const int64_t springs = problem.sizes.at("A");
  for (const auto& [id, name] : {std::pair{kMass, "mass"},
                                 {kPinned, "pinned"},
                                 {kDamping, "damping"},
                                 {kGroundHeight, "ground_height"},
                                 {kGroundStiffness, "ground_stiffness"},
                                 {kFriction, "friction"},
                                 {kRestitution, "restitution"}})
    plan.AddInput(id, name, nodes);
  // So that the padding of a row has no part in a solve.
  plan.arrays[kPinned].padding = 1;
  plan.AddInput(kGravity, "gravity", nodes, dimensions);
  plan.Add(kMobility, Kind::kDerived, nodes, 2);
  plan.Add(kLoad, Kind::kWork, nodes, dimensions);
  plan.Add(kNodeEnergy, Kind::kWork, nodes);
  for (const auto& [id, name] :
       {std::pair{kRestLength, "rest_length"}, {kStiffness, "stiffness"}, {kGain, "actuation_gain"}})
    plan.AddInput(id, name, springs);
  for (const int id : {kSpan, kPull}) plan.Add(id, Kind::kWork, springs, dimensions);
  plan.Add(kSpringEnergy, Kind::kWork, springs);
  plan.sums["energy"] = {kNodeEnergy, kSpringEnergy};
}

void AddImplicitArrays(const Problem& problem, bulk::Plan& plan) {
  const int64_t dimensions = problem.sizes.at("D");
  const int64_t springs = problem.sizes.at("A");
  plan.Add(kChange, Kind::kWork, springs, dimensions);
  plan.Add(kBlock, Kind::kScratch, springs, dimensions * dimensions);
  plan.Add(kBlockWork, Kind::kScratch, springs, dimensions);
  for (int id = kDamped; id < kKrylov + kKrylovVectors; ++id)
    plan.Add(id, id < kDiagonal ? Kind::kWork : Kind::kScratch, plan.elements, dimensions);
}

// A large batch gains more from many crews at once. An implicit step's sums depend on the crew's size, so
// that must not depend on the batch.
int32_t CrewThreads(const Problem& problem, bool implicit) {
  const int64_t least = implicit || problem.members >= 1024 ? 64 : kUsualCrewThreads;
  const int64_t wanted = std::max({problem.sizes.at("N"), problem.sizes.at("A"), least});
  return static_cast<int32_t>(std::min<uint64_t>(std::bit_ceil<uint64_t>(wanted), kLargestCrew));
}

std::string DescribeExplicitFault(const bulk::Fault& fault) {
  return absl::StrCat("node ", fault.element,
                      " meets a ground_stiffness that is too great for its mass and dt");
}

bool GroundMayBeTooStiff(const Problem& problem) {
  if (problem.Choice("ground") != "soft" || problem.Flag("allow_unstable")) return false;
  const double dt = problem.Number("dt");
  return std::ranges::max(problem.inputs.at("ground_stiffness").values.values()) * dt * dt >
         2 * std::ranges::min(problem.inputs.at("mass").values.values());
}

std::string DescribeImplicitFault(const bulk::Fault& fault) {
  if (fault.kind == bulk::FaultKind::kStepDerivative) {
    return absl::StrCat(
        "the step's Jacobian is singular or nearly so: the solve for its derivative leaves a relative "
        "residual of ",
        fault.residual);
  }
  return absl::StrCat("Newton's method did not converge: the residual is ", fault.residual,
                      " in units of v; a smaller dt, a looser tolerance or more max_iterations may help");
}

class Springs : public bulk::BulkSimulator {
 public:
  Springs() : BulkSimulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  absl::Status Check(Problem& problem) const override {
    const auto ground = problem.Chosen<Ground>("ground");
    if (ground >= kSticky && problem.Chosen<Integrator>("integrator") != kSymplecticEuler) {
      return Violates(reason::kInvalidValue, "settings.ground", problem.Choice("ground"),
                      "must be none or soft with the integrator " + problem.Choice("integrator"));
    }
    if (ground == kSoft && !problem.inputs.at("ground_stiffness").given)
      return MissingField("inputs.ground_stiffness", " with a soft ground");
    const int64_t nodes = problem.sizes.at("N");
    RETURN_IF_ERROR(bulk::CheckEnds(problem, "edges", nodes, "node"));
    return CheckControl(problem, bulk::SensorCount(nodes, 2 * problem.sizes.at("D"), problem.sizes.at("D")));
  }

  InertInputs FindInertInputs(const Problem& problem) const override {
    InertInputs inert = InertControl(problem, problem.inputs.at("actuation_gain").given
                                                  ? ""
                                                  : "there is no inputs.actuation_gain; give one");
    const auto ground = problem.Chosen<Ground>("ground");
    const std::string why = "settings.ground is " + problem.Choice("ground") + "; set that to ";
    if (ground == kNoGround) inert["ground_height"] = {why + "coulomb, sticky or soft", InertInput::kAlways};
    if (ground != kCoulomb && ground != kSoft) inert["friction"] = {why + "coulomb or soft"};
    if (ground != kCoulomb) inert["restitution"] = {why + "coulomb"};
    if (ground != kSoft) inert["ground_stiffness"] = {why + "soft"};
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& problem) const override {
    return problem.Chosen<Integrator>("integrator") == kSymplecticEuler ? &ExplicitStepLimit() : nullptr;
  }

 private:
  bulk::Plan MakePlan(const Problem& problem, const Device& device) const override {
    const int dimensions = static_cast<int>(problem.sizes.at("D"));
    const int nodes = static_cast<int>(problem.sizes.at("N"));
    Settings settings{problem.Chosen<Potential>("potential"),
                      problem.Chosen<Integrator>("integrator"),
                      problem.Chosen<Ground>("ground"),
                      static_cast<int>(problem.Count("max_iterations")),
                      problem.Number("tolerance"),
                      problem.dtype() == DType::kFloat32,
                      GroundMayBeTooStiff(problem)};
    const bool implicit = settings.integrator != kSymplecticEuler;
    bulk::Plan plan{
        .kernel = absl::StrCat("springs.", implicit ? "Implicit" : "Explicit", dimensions, "d"),
        .dtype = implicit ? DType::kFloat64 : problem.dtype(),
        .lanes = implicit ? bulk::Plan::Lanes::kOne : bulk::Plan::Lanes::kAny,
        .state = {"x", "v"},
        .elements = nodes,
        .element_name = "node",
        .advice = implicit ? "" : "; a smaller dt or an implicit integrator may keep the springs stable",
        .describe = implicit ? DescribeImplicitFault : DescribeExplicitFault,
        .centred_rows = dimensions,
        .step_work = (nodes + problem.sizes.at("A")) * (implicit ? 100 : 1),
        .crew_threads = CrewThreads(problem, implicit)};
    AddArrays(problem, plan);
    if (implicit) AddImplicitArrays(problem, plan);
    Meshes meshes{nodes, dimensions, {}, settings.integrator != kDiscreteGradient};
    for (int64_t member = 0; member < (problem.inputs.at("edges").batched ? problem.members : 1); ++member) {
      const std::vector<int32_t>& ends =
          meshes.ends.emplace_back(bulk::EndsOf(problem, "edges", member, nodes));
      plan.tables[kEdges].push_back(bulk::LinkTable(ends, nodes));
      plan.tables[kEdgeRuns].push_back(bulk::RunsOf(ends));
    }
    const bool on_cpu = device.traits().kind == "cpu";
    if (implicit && on_cpu) AddBands(meshes, plan);
    const std::string& solver = problem.Choice("linear_solver");
    if (implicit && on_cpu && solver != "iterative") {
      const std::shared_ptr<DirectSolver> direct =
          NewDirectSolver(std::move(meshes), solver == "direct", device.traits().threads);
      settings.direct = direct.get();
      plan.host_data = direct;
    }
    plan.SetSettings(settings);
    return plan;
  }
};

}  // namespace

const Simulator& Get() {
  static const Springs kSimulator;
  return kSimulator;
}

}  // namespace pullback::springs
