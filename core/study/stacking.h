#ifndef PULLBACK_CORE_STUDY_STACKING_H_
#define PULLBACK_CORE_STUDY_STACKING_H_

// Joins tensors along a new first axis, and takes them apart again.

#include <cstdint>
#include <span>

#include "core/base/tensor.h"

namespace pullback {

// Tensors of one shape, along a new first axis. A null stands for zeros, and at least one is not null.
Tensor Stack(std::span<const Tensor* const> parts);
// Likewise for maps of the same keys. Empty if all are null.
TensorMap Stack(std::span<const TensorMap* const> parts);

// What lies at `index` along the first axis.
Tensor PartOf(const Tensor& whole, int64_t index);
TensorMap PartOf(const TensorMap& whole, int64_t index);
// `count` of those from `first` on, which keep that axis.
Tensor RowsOf(const Tensor& whole, int64_t first, int64_t count);

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_STACKING_H_
