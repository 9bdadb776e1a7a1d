#include "core/exec/resident_arrays.h"

#include <vector>

#include "core/base/errors.h"

namespace pullback {

absl::StatusOr<Buffer> ResidentArrays::Get(Stream& stream, const std::string& name,
                                           const std::vector<int64_t>& layout, const Tensor& values,
                                           int64_t bytes, absl::FunctionRef<absl::Status(std::byte*)> write) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[name];
  if (entry.layout == layout && entry.values == values) return entry.buffer;
  // Freed first, so that the new values land at the same address if nothing else holds it.
  bytes_ -= entry.bytes;
  numbers_ -= entry.numbers;
  entry = {};
  ASSIGN_OR_RETURN(Buffer buffer, device_.memory().Allocate(bytes, name.c_str()));
  RETURN_IF_ERROR(write(buffer.get()));
  RETURN_IF_ERROR(stream.Finish());
  entry = {layout, values, buffer, bytes, values.size()};
  bytes_ += bytes;
  numbers_ += entry.numbers;
  return buffer;
}

}  // namespace pullback
