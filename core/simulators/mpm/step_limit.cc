// The grid averages velocities, so no motion is faster than that of a lone particle, which swells and shrinks
// at the rate 2 √((D λ + 2 μ) / density) / dx. Stretching stiffens it.

#include "core/simulators/mpm/step_limit.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace pullback::mpm {
namespace {

struct Stiffest {
  double speed_squared = 0;  // That which sets the limit.
  double density = 1;
  double wave_speed = 0;
};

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
  const auto values = [&](const char* name) { return problem.ValuesOf(name, member); };
  const FullValues mass = values("mass");
  const FullValues volume = values("volume");
  const FullValues mu = values("lame_mu");
  const FullValues lambda = values("lame_lambda");
  const FullValues material = values("material");
  const FullValues F = values("F");
  const bool one_stretch = std::ssize(problem.inputs.at("F").OfMember(member)) == dimensions * dimensions;
  double stretch = StretchSquared(F, 0, dimensions);
  Stiffest most;
  for (int64_t i = 0, particles = problem.sizes.at("N"); i < particles; ++i) {
    if (!one_stretch) stretch = StretchSquared(F, i * dimensions * dimensions, dimensions);
    const double shear = material[i] == kLiquid ? 0 : 2 * mu[i];
    const double modulus =
        (static_cast<double>(dimensions) * std::max(lambda[i], 0.0) + shear) * stretch * stretch;
    if (!(modulus * volume[i] > most.speed_squared * mass[i])) continue;
    const double density = mass[i] / volume[i];
    most = {modulus / density, density, std::sqrt(std::max(lambda[i] + shear, 0.0) / density)};
  }
  return most;
}

class Limit : public StepLimit {
 public:
  double SafeDt(const Problem& problem, int64_t member) const override {
    return 1 / (problem.Number("grid") * std::sqrt(FindStiffest(problem, member).speed_squared));
  }
  std::vector<std::string> Inputs() const override {
    return {"F", "mass", "volume", "lame_mu", "lame_lambda", "material"};
  }
  std::vector<std::string> Velocities() const override { return {"v", "C"}; }
  std::string Advice(const Problem& problem, int64_t member) const override {
    const Stiffest stiffest = FindStiffest(problem, member);
    return absl::StrCat(". The inputs imply a density of ", stiffest.density,
                        " (mass / volume) and a wave speed of ", stiffest.wave_speed,
                        problem.inputs.at("volume").given ? "" : "; `volume` is not given, so is 1");
  }
};

}  // namespace

const StepLimit& WaveStepLimit() {
  static const Limit kLimit;
  return kLimit;
}

}  // namespace pullback::mpm
