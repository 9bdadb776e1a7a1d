#include "core/program/simulator.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/exec/sizes.h"
#include "core/scene/control.h"
#include "core/scene/domain.h"
#include "core/simulators/mpm/samples.h"
#include "core/simulators/mpm/step_limit.h"
#include "mpm/source.h"

namespace pullback::mpm {
namespace {

constexpr int64_t kLargestGridInSpace = 512;
constexpr int64_t kMostCellsInADomain = int64_t{512} * 512 * 512;

struct Plastic {
  double material;
  const char* name;
  std::vector<std::string> inputs;  // It cannot do without the first.
};

const std::vector<Plastic>& Plastics() {
  static const auto* const kPlastics =
      new std::vector<Plastic>{{kPlasticine, "plasticine", {"yield_stress"}},
                               {kSand, "sand", {"friction_angle"}},
                               {kSnow, "snow", {"critical_compression", "critical_stretch", "hardening"}}};
  return *kPlastics;
}

bool Has(const Problem& problem, const Plastic& plastic) {
  return problem.inputs.at("material").values.Visit([&](const auto all) {
    return std::ranges::find(all, plastic.material) != all.end();
  });
}

bool IsGiven(const Problem& problem, const std::string& input) {
  return problem.inputs.contains(input) && problem.inputs.at(input).given;
}

absl::Status CheckGrid(const Problem& problem) {
  const bool has_domain = problem.settings.contains("domain");
  if (has_domain == problem.settings.contains("grid")) {
    return has_domain ? Violates(reason::kInvalidValue, "settings.grid", "given",
                                 "`domain` takes its place; leave one out")
                      : MissingField("settings.grid", ", or `domain` in its place");
  }
  if (!has_domain) {
    if (problem.sizes.at("D") == 2 || problem.Count("grid") <= kLargestGridInSpace) return absl::OkStatus();
    return InvalidValue("settings.grid", problem.Number("grid"),
                        absl::StrCat("must be at most ", kLargestGridInSpace, " in three dimensions"));
  }
  RETURN_IF_ERROR(CheckDomains(problem));
  const GridDomain domain = DomainOf(problem, "domain");
  // With the nodes beyond the walls, and rows that are padded to whole vectors.
  Shape nodes = domain.cells;
  for (int64_t& count : nodes) count += 5;
  nodes.back() = RoundUp(nodes.back(), 16);
  if (ElementCount(nodes) <= kMostCellsInADomain + kMostCellsInADomain / 8) return absl::OkStatus();
  return InvalidValue("settings.domain.cell", domain.cell,
                      absl::StrCat("that makes ", ShapeText(domain.cells), " cells, and the limit is about ",
                                   kMostCellsInADomain, " in all"));
}

// No particle sinks half a cell into a wall, and one that starts there would stay.
void CheckPositions(Problem& problem) {
  const GridDomain domain = DomainOf(problem, "domain");
  const BoundInput& x = problem.inputs.at("x");
  const size_t dimensions = domain.low.size();
  for (int64_t member = 0; member < (x.batched ? problem.members : 1); ++member) {
    const std::span<const double> values = x.OfMember(member);
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t axis = i % dimensions;
      const double cells = (values[i] - domain.low[axis]) / domain.cell;
      if (cells > -0.6 && cells < static_cast<double>(domain.cells[axis]) + 0.6) continue;
      const absl::Status error = InvalidValue(
          x.field + IndexText(x.values.shape(), member * std::ssize(values) + static_cast<int64_t>(i)),
          values[i],
          absl::StrCat("must be in settings.domain, from ", domain.low[axis], " to ", domain.high[axis],
                       "; check a body's `scale` and `position`"));
      for (absl::Status& status :
           std::span(problem.member_statuses).subspan(member, x.batched ? 1 : problem.members))
        status.Update(error);
      break;
    }
  }
}

class Mpm : public program::BuiltIn {
 public:
  Mpm() : BuiltIn("mpm", kSource, "try a smaller dt") {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& problem) const override {
    RETURN_IF_ERROR(CheckInputs(problem));
    if (problem.settings.contains("domain") && problem.start_step() == 0) CheckPositions(problem);
    return BuiltIn::Check(problem);
  }

  absl::Status CheckInputs(const Problem& problem) const override {
    for (const Plastic& plastic : Plastics()) {
      if (!problem.inputs.contains(plastic.inputs[0]) && Has(problem, plastic))
        return MissingField("inputs." + plastic.inputs[0], absl::StrCat(" for ", plastic.name));
    }
    RETURN_IF_ERROR(CheckGrid(problem));
    if (IsGiven(problem, "youngs_modulus") && !IsGiven(problem, "density") && !IsGiven(problem, "mass"))
      return MissingField("inputs.density", " with `youngs_modulus`, or else `mass`");
    const bool is_stiff =
        IsGiven(problem, "youngs_modulus") || IsGiven(problem, "lame_mu") || IsGiven(problem, "lame_lambda");
    if (is_stiff || !problem.settings.contains("domain")) return absl::OkStatus();
    return MissingField("inputs.youngs_modulus", " with a `domain`, or else `lame_mu` or `lame_lambda`");
  }

  InertInputs FindInertInputs(const Problem& problem) const override {
    const std::string why = IsGiven(problem, "actuator") ? "" : "there is no inputs.actuator; give one";
    const bool steers = IsGiven(problem, "tool_actuator");
    const bool turns = IsGiven(problem, "tool_spin_actuator");
    InertInputs inert = InertControl(problem, steers || turns ? "" : why);
    if (!why.empty()) inert.insert({{"muscle_direction", {why}}, {"muscle_strength", {why}}});
    if (!steers) inert["tool_gain"] = {"there is no inputs.tool_actuator; give one"};
    if (!turns) inert["tool_spin_gain"] = {"there is no inputs.tool_spin_actuator; give one"};
    if (problem.Choice("walls") == "sticky")
      inert["friction"] = {"settings.walls is sticky; set that to separating"};
    const BoundInput& material = problem.inputs.at("material");
    if (!material.batched && material.values.IsWithin(kLiquid, kLiquid))
      inert["lame_mu"] = {"inputs.material makes every particle a liquid", InertInput::kNever};
    for (const Plastic& plastic : Plastics()) {
      if (material.batched || !problem.inputs.contains(plastic.inputs[0]) || Has(problem, plastic)) continue;
      for (const std::string& input : plastic.inputs)
        inert[input] = {
            absl::StrCat("no particle is ", plastic.name, "; set inputs.material to ", plastic.material),
            InertInput::kAlways};
    }
    for (const auto& [input, other] :
         {std::pair{"mass", "density"}, {"lame_mu", "youngs_modulus"}, {"lame_lambda", "youngs_modulus"}}) {
      if (problem.inputs.contains(other))
        inert[input] = {absl::StrCat("inputs.", other, " takes its place; leave that out"),
                        InertInput::kAlways};
    }
    std::erase_if(inert, [&](const auto& entry) { return !problem.inputs.contains(entry.first); });
    return inert;
  }

  const StepLimit* StepLimitOf(const Problem& /*problem*/) const override { return &WaveStepLimit(); }
};

}  // namespace

const Simulator& Get() {
  static const Mpm kSimulator;
  return kSimulator;
}

}  // namespace pullback::mpm
