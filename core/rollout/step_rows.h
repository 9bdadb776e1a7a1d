#ifndef PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_
#define PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_

// Inputs whose first axis is `steps`, one row at a time.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/device.h"
#include "core/exec/field_layout.h"
#include "core/scene/problem.h"

namespace pullback {

bool HasStepRows(const BoundInput& input);
Shape RowShape(const BoundInput& input);
// The real input called `name`, or an error that names `field` unless it has such rows.
absl::StatusOr<const BoundInput*> FindStepInput(const Problem& problem, const std::string& field,
                                                const std::string& name);

// Such an input, or its gradient, as `copies` fields in device memory.
struct StepRows {
  std::byte* fields;
  FieldLayout layout;
  int64_t copies;
  int64_t steps;

  // The values are [copies, row].
  absl::Status Write(Stream& stream, int64_t step, const Tensor& values) const;
  absl::StatusOr<std::vector<double>> Read(Stream& stream, int64_t step) const;
};

// A field for each member in memory of its own, which others cannot see change.
absl::StatusOr<Buffer> UploadDrivenInput(Device& device, Stream& stream, const FieldLayout& layout,
                                         const BoundInput& input, int64_t members);

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_STEP_ROWS_H_
