// The grid averages velocities, so no motion is faster than that of a lone particle, which swells and shrinks
// at the rate 2 √((D λ + 2 μ) / density) / dx. Stretching stiffens it, and viscosity damps it at the rate
// 8 η / (density dx²).

#include "core/simulators/mpm/step_limit.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/scene/domain.h"

namespace pullback::mpm {
namespace {

constexpr double kMostHardening = 10;
// The cells that anything may cross in a step that the scene picks.
constexpr double kUsualTravel = 0.2;

struct Stiffest {
  double rate = 0;  // One over the safe dt.
  double density = 1;
  double wave_speed = 0;
};

double CellOf(const Problem& problem) {
  return problem.settings.contains("domain") ? DomainOf(problem, "domain").cell : 1 / problem.Number("grid");
}

// Its largest row sum of F Fᵀ, which is at least its largest stretch squared.
double StretchSquared(const FullValues& F, int64_t first, int64_t dimensions) {
  double most = 1;
  for (int64_t row = 0; row < dimensions; ++row) {
    double sum = 0;
    for (int64_t other = 0; other < dimensions; ++other) {
      double inner = 0;
      for (int64_t i = 0; i < dimensions; ++i)
        inner += F[first + row * dimensions + i] * F[first + other * dimensions + i];
      sum += std::abs(inner);
    }
    most = std::max(most, sum);
  }
  return most;
}

Stiffest FindStiffest(const Problem& problem, int64_t member) {
  const int64_t dimensions = problem.sizes.at("D");
  const double cell = CellOf(problem);
  const auto values = [&](const char* name) { return problem.ValuesOf(name, member); };
  const auto optional = [&](const char* name) {
    return problem.inputs.contains(name) ? std::optional(values(name)) : std::nullopt;
  };
  const FullValues mass = values("mass");
  const FullValues volume = values("volume");
  const FullValues lame_mu = values("lame_mu");
  const FullValues lame_lambda = values("lame_lambda");
  const FullValues material = values("material");
  const FullValues F = values("F");
  const std::optional<FullValues> densities = optional("density");
  const std::optional<FullValues> young = optional("youngs_modulus");
  const std::optional<FullValues> poisson = optional("poissons_ratio");
  const std::optional<FullValues> viscosity = optional("viscosity");
  const bool one_stretch = std::ssize(problem.inputs.at("F").OfMember(member)) == dimensions * dimensions;
  double stretch = StretchSquared(F, 0, dimensions);
  Stiffest most;
  for (int64_t i = 0, particles = problem.sizes.at("N"); i < particles; ++i) {
    if (!one_stretch) stretch = StretchSquared(F, i * dimensions * dimensions, dimensions);
    const bool by_young = young && poisson;
    const double mu = by_young ? (*young)[i] / (2 * (1 + (*poisson)[i])) : lame_mu[i];
    const double lambda = by_young ? 2 * mu * (*poisson)[i] / (1 - 2 * (*poisson)[i]) : lame_lambda[i];
    const double shear = material[i] == kLiquid ? 0 : 2 * mu;
    const double modulus = (static_cast<double>(dimensions) * std::max(lambda, 0.0) + shear) * stretch *
                           stretch * (material[i] == kSnow ? kMostHardening : 1);
    const double density = densities ? (*densities)[i] : mass[i] / volume[i];
    const double damping = viscosity ? 2 * (*viscosity)[i] / (density * cell * cell) : 0;
    // The rate is the root of r² = 2 damping r + modulus / (density dx²).
    if (!(modulus > most.rate * (most.rate - 2 * damping) * density * cell * cell * (1 + 1e-12) ||
          2 * damping > most.rate))
      continue;
    most = {damping + std::sqrt(damping * damping + modulus / (density * cell * cell)), density,
            std::sqrt(std::max(lambda + shear, 0.0) / density)};
  }
  return most;
}

// From its centre, of the largest tool.
double Reach(const Problem& problem, int64_t member, double side) {
  constexpr double kPlane = 4;
  const int64_t dimensions = problem.sizes.at("D");
  const auto half_a_mesh =
      static_cast<double>(std::max({problem.sizes.at("X"), problem.sizes.at("Y"), problem.sizes.at("Z")})) /
      2;
  const FullValues shapes = problem.ValuesOf("tool_shape", member);
  const FullValues sizes = problem.ValuesOf("tool_size", member);
  double most = 0;
  for (int64_t tool = 0; tool < problem.sizes.at("T"); ++tool) {
    double reach = 0;
    for (int64_t axis = 0; axis < dimensions; ++axis) reach += sizes[tool * dimensions + axis];
    most = std::max(most, shapes[tool] == kPlane ? side : reach * (shapes[tool] > kPlane ? half_a_mesh : 1));
  }
  return std::min(most, side);
}

// A rough bound on how fast a particle or a tool moves.
double TopSpeed(const Problem& problem, int64_t member) {
  const auto largest = [&](const char* name) {
    double most = 0;
    if (!problem.inputs.contains(name)) return most;
    for (const double value : problem.inputs.at(name).OfMember(member))
      most = std::max(most, std::abs(value));
    return most;
  };
  const double duration = problem.Number("duration");
  const double cell = CellOf(problem);
  const double side = problem.settings.contains("domain")
                          ? cell * static_cast<double>(std::ranges::max(DomainOf(problem, "domain").cells))
                          : 1;
  const double gravity = largest("gravity");
  const double speed = largest("v") + std::min(gravity * duration, std::sqrt(2 * gravity * side));
  if (!problem.inputs.contains("tool_shape")) return speed;

  const double time = problem.settings.contains("path_duration") ? problem.Number("path_duration") : duration;
  const double legs = static_cast<double>(problem.sizes.at("K")) / time;
  const auto rate = [&](const char* steady, const char* actuator, const char* gain, const char* path) {
    const double most = largest(steady) + (problem.inputs.at(actuator).given ? largest(gain) : 0);
    if (!problem.inputs.contains(path)) return most;
    const FullValues points = problem.ValuesOf(path, member);
    const Shape& shape = problem.inputs.at(path).full_shape;
    const int64_t each = shape[1] * shape[2];
    double leg = 0;
    for (int64_t i = 0; i < shape[0] * each; ++i)
      leg = std::max(leg, std::abs(points[i] - (i < each ? 0 : points[i - each])));
    return most + leg * legs;
  };
  const double spin = rate("tool_spin", "tool_spin_actuator", "tool_spin_gain", "tool_turn");
  // Each point of a path needs a step, even where it stands still.
  return speed + rate("tool_velocity", "tool_actuator", "tool_gain", "tool_path") +
         spin * Reach(problem, member, side) + kUsualTravel * cell * legs;
}

class Limit : public StepLimit {
 public:
  double SafeDt(const Problem& problem, int64_t member) const override {
    return 1 / FindStiffest(problem, member).rate;
  }
  double UsualDt(const Problem& problem, int64_t member) const override {
    return std::min(StepLimit::UsualDt(problem, member),
                    kUsualTravel * CellOf(problem) / TopSpeed(problem, member));
  }
  std::vector<std::string> Inputs() const override {
    return {"F",           "mass",           "volume",         "density",   "lame_mu",
            "lame_lambda", "youngs_modulus", "poissons_ratio", "viscosity", "material"};
  }
  std::vector<std::string> Velocities() const override { return {"v", "C"}; }
  std::string Advice(const Problem& problem, int64_t member) const override {
    const Stiffest stiffest = FindStiffest(problem, member);
    const std::string viscous =
        problem.inputs.contains("viscosity") ? "; `viscosity` shortens the step too" : "";
    if (problem.inputs.contains("density"))
      return absl::StrCat(". The inputs imply a wave speed of ", stiffest.wave_speed, viscous);
    return absl::StrCat(". The inputs imply a density of ", stiffest.density,
                        " (mass / volume) and a wave speed of ", stiffest.wave_speed,
                        problem.inputs.at("volume").given ? "" : "; `volume` is not given, so is 1", viscous);
  }
};

}  // namespace

const StepLimit& WaveStepLimit() {
  static const Limit kLimit;
  return kLimit;
}

}  // namespace pullback::mpm
