#include "core/simulators/springs/implicit.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/bulk/link_tables.h"
#include "core/simulators/springs/bands.h"
#include "core/simulators/springs/direct_solver.h"
#include "core/simulators/springs/layout.h"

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
                                 {kFriction, "friction"}})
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

// The sums of a step depend on the crew's size, so that must not depend on the batch.
int32_t CrewThreads(const Problem& problem) {
  const int64_t wanted = std::max({problem.sizes.at("N"), problem.sizes.at("A"), int64_t{64}});
  return static_cast<int32_t>(std::min<uint64_t>(std::bit_ceil<uint64_t>(wanted), kLargestCrew));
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

}  // namespace

bulk::Plan PlanImplicitSteps(const Problem& problem, const Device& device) {
  const int dimensions = static_cast<int>(problem.sizes.at("D"));
  const int nodes = static_cast<int>(problem.sizes.at("N"));
  Settings settings{problem.Chosen<Potential>("potential"),
                    problem.Chosen<Integrator>("integrator"),
                    problem.Chosen<Ground>("ground"),
                    static_cast<int>(problem.Count("max_iterations")),
                    problem.Number("tolerance"),
                    problem.dtype() == DType::kFloat32};
  bulk::Plan plan{.kernel = absl::StrCat("springs.Implicit", dimensions, "d"),
                  .dtype = DType::kFloat64,
                  .lanes = bulk::Plan::Lanes::kOne,
                  .state = {"x", "v"},
                  .elements = nodes,
                  .element_name = "node",
                  .describe = DescribeImplicitFault,
                  .centred_rows = dimensions,
                  .step_work = (nodes + problem.sizes.at("A")) * 100,
                  .crew_threads = CrewThreads(problem)};
  AddArrays(problem, plan);
  AddImplicitArrays(problem, plan);
  Meshes meshes{nodes, dimensions, {}, settings.integrator != kDiscreteGradient};
  for (int64_t member = 0; member < (problem.inputs.at("edges").batched ? problem.members : 1); ++member) {
    const std::vector<int32_t>& ends =
        meshes.ends.emplace_back(bulk::EndsOf(problem, "edges", member, nodes));
    plan.tables[kEdges].push_back(bulk::LinkTable(ends, nodes));
    plan.tables[kEdgeRuns].push_back(bulk::RunsOf(ends));
  }
  const bool on_cpu = device.traits().kind == "cpu";
  if (on_cpu) AddBands(meshes, plan);
  const std::string& solver = problem.Choice("linear_solver");
  if (on_cpu && solver != "iterative") {
    const std::shared_ptr<DirectSolver> direct =
        NewDirectSolver(std::move(meshes), solver == "direct", device.traits().threads);
    settings.direct = direct.get();
    plan.host_data = direct;
  }
  plan.SetSettings(settings);
  return plan;
}

}  // namespace pullback::springs
