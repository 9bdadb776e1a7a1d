#include "core/geometry/work.h"

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::geometry {

absl::Status Work::Reserve(int64_t items, int64_t bytes_each) const {
  return reserve_ ? reserve_(static_cast<double>(items) * static_cast<double>(bytes_each)) : absl::OkStatus();
}

absl::Status Work::Spend(const std::string& field, int64_t steps) {
  if (steps > most_steps_ - steps_) {
    return Violates(reason::kTooLarge, field, "too intricate for its spacing",
                    absl::StrCat("shapes may take at most ", most_steps_,
                                 " tests of a ray or a triangle; give a larger spacing or a simpler mesh"));
  }
  steps_ += steps;
  return Pause(steps);
}

absl::Status Work::Pause(int64_t steps) {
  constexpr int64_t kStepsBetweenYields = 1 << 19;
  steps_since_yield_ += steps;
  if (!yield_ || steps_since_yield_ < kStepsBetweenYields) return absl::OkStatus();
  steps_since_yield_ = 0;
  return yield_();
}

}  // namespace pullback::geometry
