#ifndef PULLBACK_CORE_BULK_PACKING_H_
#define PULLBACK_CORE_BULK_PACKING_H_

// Moves tensors between the host and the rows of groups.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/tensor.h"
#include "core/exec/device.h"

namespace pullback::bulk {

// How members are dealt into groups. Lanes past a group's last member repeat it.
struct Grouping {
  int64_t members;
  int64_t lanes;
  int64_t each;   // Members in a group.
  int64_t batch;  // Numbers in a SIMD batch.
  DType dtype;

  int64_t groups() const { return (members + each - 1) / each; }
  int64_t number_bytes() const { return BytesOf(dtype); }
  // The numbers in a row. Rows that are a multiple of 2 KiB apart would evict each other from the CPU's
  // cache.
  int64_t Row(int64_t elements) const {
    const int64_t numbers = (elements * lanes + batch - 1) / batch * batch;
    const bool collides = batch > lanes && numbers > 0 && numbers * number_bytes() % 2048 == 0;
    return numbers + (collides ? 64 / number_bytes() : 0);
  }
  int64_t Bytes(int64_t rows, int64_t elements) const { return rows * Row(elements) * number_bytes(); }
};

// Some rows in device memory, for each group.
struct Region {
  std::byte* data;
  int64_t stride;  // Bytes from group to group, or 0 if they share.
  int64_t rows;
  int64_t elements;
  bool swapped = false;  // The host's order is [rows, elements], and not [elements, rows].
  std::optional<double> padding;
};

// Repeats each member's part of `values` until the region is full. One part may serve all members.
absl::Status Pack(Stream& stream, const Grouping& grouping, const Region& region, const Tensor& values,
                  int64_t parts);

// Adds a part of `values` to each member's numbers.
absl::Status Add(Stream& stream, const Grouping& grouping, const Region& region, const Tensor& values);

// The transpose of Pack: a part of `size` numbers for each member, each the sum of its repeats.
Later<std::vector<double>> Unpack(Stream& stream, const Grouping& grouping, const Region& region,
                                  int64_t size);

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_PACKING_H_
