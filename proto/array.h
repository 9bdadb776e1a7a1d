#ifndef PULLBACK_PROTO_ARRAY_H_
#define PULLBACK_PROTO_ARRAY_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "pullback/v1/tensor.pb.h"

namespace pullback::client {

// A row-major array, such as `Array{{2}, {0, -9.8}}`. A scalar has no axes and one value.
struct Array {
  std::vector<int64_t> shape;
  std::vector<double> values;
  v1::DType dtype = v1::D_TYPE_FLOAT64;  // The type that the values have on the wire.

  friend bool operator==(const Array&, const Array&) = default;
};

using Arrays = std::map<std::string, Array>;
using Tensors = google::protobuf::Map<std::string, v1::Tensor>;

// The server refuses a tensor whose values do not fill its shape.
v1::Tensor ToTensor(const Array& array);
Tensors ToTensors(const Arrays& arrays);

absl::StatusOr<Array> FromTensor(const v1::Tensor& tensor);
absl::StatusOr<Arrays> FromTensors(const Tensors& tensors);

}  // namespace pullback::client

#endif  // PULLBACK_PROTO_ARRAY_H_
