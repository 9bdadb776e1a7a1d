#ifndef PULLBACK_CORE_EXEC_FIELD_LAYOUT_H_
#define PULLBACK_CORE_EXEC_FIELD_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/tensor.h"
#include "core/exec/kernel.h"

namespace pullback {

// How one member's row-major [elements, components] numbers lie in device memory; see FieldOffset. With one
// component that is a plain array.
struct FieldLayout {
  int64_t elements = 0;
  int components = 1;
  DType dtype = DType::kFloat64;

  bool operator==(const FieldLayout&) const = default;

  int64_t count() const { return elements * components; }
  int64_t padded_elements() const { return (elements + kFieldBlock - 1) / kFieldBlock * kFieldBlock; }
  int64_t padded_count() const { return padded_elements() * components; }
  int64_t number_bytes() const { return BytesOf(dtype); }
  int64_t bytes() const { return padded_count() * number_bytes(); }
  // Where the row-major number `index` lies.
  int64_t Offset(int64_t index) const {
    return FieldOffset(index / components, components, static_cast<int>(index % components));
  }

  // Repeats `values` until the field is full. The padding copies the last element, so that the spare lanes
  // of a SIMD batch compute on sound numbers.
  void Pack(std::span<const double> values, std::byte* field) const;
  void Unpack(const std::byte* field, std::span<double> values) const;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_FIELD_LAYOUT_H_
