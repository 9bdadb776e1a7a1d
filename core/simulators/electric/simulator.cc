#include <vector>

#include "absl/strings/str_cat.h"
#include "core/bulk/bulk_simulator.h"
#include "core/bulk/link_tables.h"
#include "core/simulators/electric/layout.h"
#include "core/step/control.h"

namespace pullback::electric {
namespace {

Schema MakeSchema() {
  Schema schema{.name = "electric",
                .help = "A charge that is steered by electrodes.",
                .devices = {"cpu", "cuda"},
                .repeats_steps = true,
                .settings = TimeSettings(),
                .axes = {{"D", {2, 3}}, {"A", {1, 1 << 24}}}};
  // clang-format off
  schema.inputs = {
      {.name = "x", .own = {"D"}, .default_kind = Default::kRequired, .state = true, .unit = "length",
       .help = "The charge's position."},
      {.name = "v", .own = {"D"}, .state = true, .unit = "length/time", .help = "Its velocity."},
      {.name = "electrode_position", .leading = {"A"}, .own = {"D"}, .default_kind = Default::kRequired,
       .unit = "length", .help = "Where each electrode is."},
      {.name = "strength", .leading = {"A"}, .default_kind = Default::kRequired, .unit = "length^3/time^2",
       .help = "The acceleration away from an electrode, at control 1 and distance 1."},
      {.name = "min_distance", .default_number = 0.1, .range = kPositive, .unit = "length",
       .help = "Nearer than this, an electrode's push falls linearly to nothing."},
      {.name = "damping", .range = kNotNegative, .unit = "1/time", .help = "The rate at which velocity decays."},
  };
  // clang-format on
  AddControlSchema(schema);
  return schema;
}

class Electric : public bulk::BulkSimulator {
 public:
  Electric() : BulkSimulator(MakeSchema()) {}

  absl::Status Check(Problem& problem) const override {
    return CheckControl(problem, 2 * problem.sizes.at("D"));
  }

  InertInputs FindInertInputs(const Problem& problem) const override { return InertControl(problem, ""); }

  // The charge starts within min_distance of one electrode.
  std::vector<Scene> SampleScenes() const override {
    std::vector<Scene> scenes;
    for (const int64_t dimensions : {2, 3}) {
      Random random(3);
      Scene& scene = scenes.emplace_back();
      scene.simulator = "electric";
      scene.settings = {{"dt", 0.03}, {"steps", 12.0}};
      const Tensor electrodes = random.Uniform({5, dimensions}, 0, 1);
      std::vector<double> x(electrodes.values().begin(), electrodes.values().begin() + dimensions);
      x[0] += 0.05;
      scene.inputs = {{"x", Tensor({dimensions}, x)},     {"v", random.Normal({dimensions}, 0, 0.1)},
                      {"electrode_position", electrodes}, {"strength", random.Uniform({5}, 0.02, 0.05)},
                      {"min_distance", Tensor(0.2)},      {"damping", Tensor(0.4)}};
      AddSampleControl(scene, 5, 2 * dimensions, random);
    }
    return scenes;
  }

 private:
  bulk::Plan MakePlan(const Problem& problem, const Device& /*device*/) const override {
    using Kind = bulk::Plan::Array::Kind;
    const int64_t dimensions = problem.sizes.at("D");
    const int64_t electrodes = problem.sizes.at("A");
    bulk::Plan plan{.kernel = absl::StrCat("electric.Step", dimensions, "d"),
                    .dtype = problem.dtype(),
                    .state = {"x", "v"},
                    .step_work = electrodes};
    plan.AddInput(kDamping, "damping", 1);
    plan.Add(kDecay, Kind::kDerived, 1);
    plan.Add(kAcceleration, Kind::kWork, 1, dimensions);
    plan.tables[kLinks] = {bulk::LinkTable(std::vector<int32_t>(electrodes), 1)};
    plan.AddInput(kPosition, "electrode_position", electrodes, dimensions);
    plan.AddInput(kStrength, "strength", electrodes);
    plan.AddInput(kMinDistance, "min_distance", electrodes);
    for (const int id : {kCharge, kPush}) plan.Add(id, Kind::kWork, electrodes, dimensions);
    return plan;
  }
};

}  // namespace

const Simulator& Get() {
  static const Electric kSimulator;
  return kSimulator;
}

}  // namespace pullback::electric
