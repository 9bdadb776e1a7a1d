#include "core/study/stacking.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace pullback {

Tensor Stack(std::span<const Tensor* const> parts) {
  const Tensor& model = **std::ranges::find_if(parts, [](const Tensor* part) { return part != nullptr; });
  std::vector<double> values(parts.size() * model.size());
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    if (parts[i] != nullptr) std::ranges::copy(parts[i]->values(), values.begin() + i * model.size());
  }
  return {Concat({std::ssize(parts)}, model.shape()), std::move(values), model.dtype()};
}

TensorMap Stack(std::span<const TensorMap* const> parts) {
  const auto model = std::ranges::find_if(parts, [](const TensorMap* part) { return part != nullptr; });
  TensorMap stacked;
  if (model == parts.end()) return stacked;
  std::vector<const Tensor*> tensors(parts.size());
  for (const auto& entry : **model) {
    for (size_t i = 0; i < parts.size(); ++i)
      tensors[i] = parts[i] != nullptr ? &parts[i]->at(entry.first) : nullptr;
    stacked.emplace(entry.first, Stack(tensors));
  }
  return stacked;
}

Tensor PartOf(const Tensor& whole, int64_t index) {
  const int64_t each = whole.size() / whole.shape()[0];
  const auto first = whole.values().begin() + index * each;
  return {{whole.shape().begin() + 1, whole.shape().end()}, {first, first + each}, whole.dtype()};
}

Tensor RowsOf(const Tensor& whole, int64_t first, int64_t count) {
  Shape shape = whole.shape();
  const int64_t each = whole.size() / std::exchange(shape[0], count);
  const auto begin = whole.values().begin() + first * each;
  return {std::move(shape), {begin, begin + count * each}, whole.dtype()};
}

TensorMap PartOf(const TensorMap& whole, int64_t index) {
  TensorMap part;
  for (const auto& [name, tensor] : whole) part.emplace_hint(part.end(), name, PartOf(tensor, index));
  return part;
}

}  // namespace pullback
