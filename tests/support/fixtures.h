#ifndef PULLBACK_TESTS_SUPPORT_FIXTURES_H_
#define PULLBACK_TESTS_SUPPORT_FIXTURES_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/simulators/registry.h"
#include "core/study/evaluate.h"

namespace pullback {

// The value, or an exception, which fails the test with the status's message.
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// "cpu", "baseline" and "gpu_like", with "avx2" where "cpu" is wider, and "cuda" where there is a GPU.
const std::vector<std::string>& TestDevices();
std::unique_ptr<Device> OpenDevice(const std::string& name);
std::vector<std::unique_ptr<Device>> OpenDevices(const std::string& name, int count = 1);

// A test that runs on each of TestDevices().
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  const std::unique_ptr<Device> device_ = OpenDevice(GetParam());
};
#define RUN_ON_EACH_DEVICE(Suite)                                       \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(TestDevices()), \
                           [](const auto& test) { return test.param; })

inline constexpr int64_t kAmpleTape = int64_t{1} << 28;
inline Runtime On(Device& device, int64_t tape_memory = kAmpleTape) {
  return {std::make_shared<ResidentArrays>(device), tape_memory};
}

absl::StatusOr<Evaluation> RunScene(const Scene& scene, const Runtime& runtime,
                                    const VjpRequest& request = {}, const Selection& selection = {});

// Seeded random cotangents on everything that `selection` reports, and every real input in `wrt`.
VjpRequest AskForEverything(const Scene& scene, const Selection& selection = {});

// Of every simulator that runs on the device.
std::vector<Scene> Samples(const Device& device);
std::vector<Scene> SamplesWithTime(const Device& device);

// One member's part of each.
TensorMap OfMember(const TensorMap& tensors, int64_t member);

// One free particle of mpm in the middle of the box, with no stiffness.
Scene FreeParticle(int steps);

void ExpectClose(const TensorMap& got, const TensorMap& expected, double tolerance);
void ExpectSameBytes(const TensorMap& got, const TensorMap& expected);
// The status has this reason, and its message has these words.
void ExpectError(const absl::Status& status, const std::string& reason, const std::string& words);

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_FIXTURES_H_
