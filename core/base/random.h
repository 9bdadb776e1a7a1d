#ifndef PULLBACK_CORE_BASE_RANDOM_H_
#define PULLBACK_CORE_BASE_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

#include "core/base/tensor.h"

namespace pullback {

// Seeded draws that stay the same in every release, because scene files rely on them. The C++ standard fixes
// the engine's output but not its distributions', so those are spelt out.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // In [0, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }

  // By Box and Muller.
  double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

  Tensor Uniform(const Shape& shape, double low, double high) {
    std::vector<double> values(ElementCount(shape));
    for (double& value : values) value = low + (high - low) * Uniform();
    return {shape, std::move(values)};
  }

  Tensor Normal(const Shape& shape, double mean = 0, double deviation = 1) {
    std::vector<double> values(ElementCount(shape));
    for (double& value : values) value = mean + deviation * Normal();
    return {shape, std::move(values)};
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_BASE_RANDOM_H_
