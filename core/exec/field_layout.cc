#include "core/exec/field_layout.h"

namespace pullback {
namespace {

template <class Action>
void WithNumberType(DType dtype, const Action& action) {
  if (dtype == DType::kFloat64) action(double{});
  if (dtype == DType::kFloat32) action(float{});
  if (dtype == DType::kInt32) action(int32_t{});
}

}  // namespace

void FieldLayout::Pack(std::span<const double> values, std::byte* field) const {
  WithNumberType(dtype, [&]<class T>(T /*zero*/) {
    T* const numbers = reinterpret_cast<T*>(field);
    size_t next = 0;
    for (int64_t element = 0; element < elements; ++element) {
      for (int c = 0; c < components; ++c) {
        numbers[FieldOffset(element, components, c)] = static_cast<T>(values[next]);
        if (++next == values.size()) next = 0;
      }
    }
    for (int64_t element = elements; element < padded_elements(); ++element) {
      for (int c = 0; c < components; ++c) {
        numbers[FieldOffset(element, components, c)] = numbers[FieldOffset(elements - 1, components, c)];
      }
    }
  });
}

void FieldLayout::Unpack(const std::byte* field, std::span<double> values) const {
  WithNumberType(dtype, [&]<class T>(T /*zero*/) {
    const T* const numbers = reinterpret_cast<const T*>(field);
    for (int64_t element = 0; element < elements; ++element) {
      for (int c = 0; c < components; ++c) {
        values[element * components + c] = numbers[FieldOffset(element, components, c)];
      }
    }
  });
}

}  // namespace pullback
