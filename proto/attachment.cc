#include "proto/attachment.h"

#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace pullback {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are copied to the wire as they are");

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Calls `action` with a zero of the C++ type that `dtype` names. Returns false if it names none.
template <class Action>
bool WithElementType(v1::DType dtype, const Action& action) {
  switch (dtype) {
    case v1::D_TYPE_UNSPECIFIED:
    case v1::D_TYPE_FLOAT64:
      action(double{});
      return true;
    case v1::D_TYPE_FLOAT32:
      action(float{});
      return true;
    case v1::D_TYPE_INT32:
      action(int32_t{});
      return true;
    case v1::D_TYPE_INT64:
      action(int64_t{});
      return true;
    case v1::D_TYPE_UINT8:
      action(uint8_t{});
      return true;
    default:
      return false;
  }
}

// Empty if a size is negative or the product is absurd.
template <class Shape>
std::optional<uint64_t> ElementCount(const Shape& shape) {
  constexpr uint64_t kMost = uint64_t{1} << 48;
  uint64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kMost) return std::nullopt;
  }
  return count;
}

}  // namespace

void ForEachTensor(Message& message, const std::function<void(v1::Tensor&)>& visit) {
  if (auto* tensor = dynamic_cast<v1::Tensor*>(&message)) {
    visit(*tensor);
    // Only a draw holds further tensors.
    if (!tensor->has_normal() && !tensor->has_uniform() && !tensor->has_path()) return;
  }
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->type() != FieldDescriptor::TYPE_MESSAGE) continue;
    if (field->message_type()->file()->package() != "pullback.v1") continue;
    if (!field->is_repeated()) {
      ForEachTensor(*reflection.MutableMessage(&message, field), visit);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      ForEachTensor(*reflection.MutableRepeatedMessage(&message, field, i), visit);
    }
  }
}

size_t ElementBytes(v1::DType dtype) {
  size_t bytes = 0;
  WithElementType(dtype, [&](auto zero) { bytes = sizeof(zero); });
  return bytes;
}

absl::StatusOr<std::vector<int64_t>> ReadShape(const v1::Tensor& tensor) {
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  if (shape.empty() && tensor.values_size() > 1) shape = {tensor.values_size()};
  const std::string shape_text = absl::StrCat("shape [", absl::StrJoin(shape, ", "), "]");
  const std::optional<uint64_t> count = ElementCount(shape);
  if (!count) return absl::InvalidArgumentError(shape_text + " has a negative or absurd size");
  const size_t element_bytes = ElementBytes(tensor.dtype());
  if (element_bytes == 0) return absl::InvalidArgumentError("its dtype is not known");
  if (!tensor.values().empty()) {
    if (!tensor.data().empty()) return absl::InvalidArgumentError("it has both `data` and `values`");
    if (std::cmp_not_equal(tensor.values_size(), *count)) {
      return absl::InvalidArgumentError(
          absl::StrCat(shape_text, " needs ", *count, " values, not ", tensor.values_size()));
    }
  } else if (tensor.data().size() != *count * element_bytes) {
    return absl::InvalidArgumentError(absl::StrCat(shape_text, " needs ", *count * element_bytes,
                                                   " bytes of data, not ", tensor.data().size()));
  }
  return shape;
}

absl::StatusOr<std::vector<double>> ReadElements(const v1::Tensor& tensor, std::vector<int64_t>& shape) {
  absl::StatusOr<std::vector<int64_t>> checked = ReadShape(tensor);
  if (!checked.ok()) return checked.status();
  shape = *std::move(checked);
  if (!tensor.values().empty()) return std::vector<double>(tensor.values().begin(), tensor.values().end());
  std::vector<double> elements;
  WithElementType(tensor.dtype(), [&]<class T>(T /*zero*/) {
    // A string's bytes are aligned for any of these.
    const std::span held(reinterpret_cast<const T*>(tensor.data().data()), tensor.data().size() / sizeof(T));
    elements.assign(held.begin(), held.end());
  });
  return elements;
}

template <class Number>
v1::Tensor MakeTensor(v1::DType dtype, const std::vector<int64_t>& shape, std::span<const Number> elements,
                      std::string room) {
  v1::Tensor tensor;
  tensor.set_dtype(dtype);
  tensor.mutable_shape()->Add(shape.begin(), shape.end());
  std::string& data = *tensor.mutable_data() = std::move(room);
  WithElementType(dtype, [&]<class T>(T /*zero*/) {
    if constexpr (std::is_same_v<T, Number>) {
      data.assign(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
    } else {
      data.resize(elements.size() * sizeof(T));
      std::ranges::transform(elements, reinterpret_cast<T*>(data.data()),
                             [](Number x) { return static_cast<T>(x); });
    }
  });
  return tensor;
}

template v1::Tensor MakeTensor(v1::DType, const std::vector<int64_t>&, std::span<const double>, std::string);
template v1::Tensor MakeTensor(v1::DType, const std::vector<int64_t>&, std::span<const float>, std::string);
template v1::Tensor MakeTensor(v1::DType, const std::vector<int64_t>&, std::span<const int32_t>, std::string);

std::vector<std::string> DetachTensors(Message& message) {
  std::vector<std::string> parts;
  if (message.ByteSizeLong() <= kMaxChunkBytes) return parts;
  uint64_t offset = 0;
  ForEachTensor(message, [&](v1::Tensor& tensor) {
    // One of the wrong size stays, since an attachment would not show that.
    const uint64_t bytes = ElementCount(tensor.shape()).value_or(0) * ElementBytes(tensor.dtype());
    if (tensor.data().empty() || tensor.data().size() != bytes) return;
    tensor.set_attachment_offset(offset);
    offset += tensor.data().size();
    parts.push_back(std::exchange(*tensor.mutable_data(), {}));
  });
  return parts;
}

absl::Status AttachTensors(Message& message, std::string attachment) {
  if (attachment.empty()) return absl::OkStatus();
  absl::Status status;
  // Tensors may not share bytes, or a small request could stand for a huge one.
  const uint64_t size = attachment.size();
  uint64_t unclaimed = size;
  ForEachTensor(message, [&](v1::Tensor& tensor) {
    if (!tensor.has_attachment_offset()) return;
    const uint64_t offset = tensor.attachment_offset();
    const uint64_t bytes = ElementCount(tensor.shape()).value_or(0) * ElementBytes(tensor.dtype());
    if (offset > size || bytes > size - offset || bytes > unclaimed) {
      status.Update(absl::InvalidArgumentError(
          absl::StrCat("attachment_offset is ", offset, " for a tensor of ", bytes,
                       " bytes, but the attachment's ", size, " bytes have no room for it")));
      return;
    }
    unclaimed -= bytes;
    if (bytes == size) {
      tensor.mutable_data()->swap(attachment);
    } else if (bytes > 0) {
      tensor.set_data(attachment.data() + offset, bytes);
    }
    tensor.clear_attachment_offset();
  });
  return status;
}

}  // namespace pullback
