#include "proto/array.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/attachment.h"

namespace pullback::client {
namespace {

bool FitsItsType(const Array& array) {
  if (array.dtype != v1::D_TYPE_INT32 && array.dtype != v1::D_TYPE_INT64) return true;
  const double limit = array.dtype == v1::D_TYPE_INT32 ? 0x1p31 : 0x1p63;
  return std::ranges::all_of(array.values, [limit](double value) {
    return value >= -limit && value < limit && value == std::trunc(value);
  });
}

}  // namespace

v1::Tensor ToTensor(const Array& array) {
  // Values that an integer type would change go as they are, for the server to judge.
  return MakeTensor(FitsItsType(array) ? array.dtype : v1::D_TYPE_FLOAT64, array.shape, array.values);
}

Tensors ToTensors(const Arrays& arrays) {
  Tensors tensors;
  for (const auto& [name, array] : arrays) tensors[name] = ToTensor(array);
  return tensors;
}

absl::StatusOr<Array> FromTensor(const v1::Tensor& tensor) {
  Array array;
  absl::StatusOr<std::vector<double>> values = ReadElements(tensor, array.shape);
  if (!values.ok()) return values.status();
  array.values = *std::move(values);
  if (tensor.dtype() != v1::D_TYPE_UNSPECIFIED) array.dtype = tensor.dtype();
  return array;
}

absl::StatusOr<Arrays> FromTensors(const Tensors& tensors) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) {
    absl::StatusOr<Array> array = FromTensor(tensor);
    if (!array.ok()) {
      return absl::Status(array.status().code(),
                          absl::StrCat("tensor ", name, ": ", array.status().message()));
    }
    arrays.emplace(name, *std::move(array));
  }
  return arrays;
}

}  // namespace pullback::client
