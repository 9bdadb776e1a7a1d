#ifndef PULLBACK_PROTO_ATTACHMENT_H_
#define PULLBACK_PROTO_ATTACHMENT_H_

// Sends and receives messages whose tensors may be of any size. Inside a process every tensor holds its
// bytes in `data`; attachments exist only on the wire, between WriteMessage and ReadMessage.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pullback/v1/tensor.pb.h"

namespace pullback {

inline constexpr size_t kMaxChunkBytes = size_t{1} << 20;

// Calls `visit` on each tensor anywhere inside `message`.
void ForEachTensor(google::protobuf::Message& message, const std::function<void(v1::Tensor&)>& visit);

// The size in bytes of one element, or 0 if `dtype` is not known.
size_t ElementBytes(v1::DType dtype);

// The shape of a tensor that holds `data` or `values`. Fails unless their number fits it.
absl::StatusOr<std::vector<int64_t>> ReadShape(const v1::Tensor& tensor);

// Its elements, whatever its dtype. It leaves the shape in `shape`.
absl::StatusOr<std::vector<double>> ReadElements(const v1::Tensor& tensor, std::vector<int64_t>& shape);

// A tensor that holds `elements` in `data`, converted to `dtype`. They take the memory of `room`.
template <class Number>
v1::Tensor MakeTensor(v1::DType dtype, const std::vector<int64_t>& shape, std::span<const Number> elements,
                      std::string room = {});
inline v1::Tensor MakeTensor(v1::DType dtype, const std::vector<int64_t>& shape,
                             const std::vector<double>& elements) {
  return MakeTensor(dtype, shape, std::span(elements));
}

// If `message` is larger than a chunk, takes its tensors' bytes out, and returns them in attachment order.
std::vector<std::string> DetachTensors(google::protobuf::Message& message);

// Gives each tensor that points into `attachment` its bytes.
absl::Status AttachTensors(google::protobuf::Message& message, std::string attachment);

// Writes `message` and then its attachment. Returns false if the stream has closed.
template <class Stream, class Message>
bool WriteMessage(Stream& stream, Message message) {
  std::vector<std::string> parts = DetachTensors(message);
  for (const std::string& part : parts) {
    message.mutable_attachment()->set_size(message.attachment().size() + part.size());
  }
  if (!stream.Write(message)) return false;
  message.Clear();
  for (std::string& part : parts) {
    if constexpr (requires { stream.WriteChunks(std::move(part)); }) {
      if (!stream.WriteChunks(std::move(part))) return false;
    } else {
      for (size_t sent = 0; sent < part.size(); sent += kMaxChunkBytes) {
        message.mutable_attachment()->mutable_chunk()->assign(part, sent, kMaxChunkBytes);
        if (!stream.Write(message)) return false;
      }
    }
  }
  return true;
}

// Reads a message and its attachment, whose size `admit` may refuse. Returns false at the end of the stream.
template <class Stream, class Message>
absl::StatusOr<bool> ReadMessage(Stream& stream, Message& message,
                                 const std::function<absl::Status(uint64_t)>& admit = nullptr) {
  if (!stream.Read(&message)) return false;
  const uint64_t size = message.attachment().size();
  if (absl::Status status = admit ? admit(size) : absl::OkStatus(); !status.ok()) return status;
  std::string bytes = std::move(*message.mutable_attachment()->mutable_chunk());
  // The size is only a claim so far.
  bytes.reserve(std::min<uint64_t>(size, 16 * kMaxChunkBytes));
  Message next;
  while (bytes.size() < size && stream.Read(&next) && !next.attachment().chunk().empty()) {
    bytes += next.attachment().chunk();
  }
  if (bytes.size() != size) {
    return absl::InvalidArgumentError("attachment.size is " + std::to_string(size) + ", but " +
                                      std::to_string(bytes.size()) + " bytes came");
  }
  message.clear_attachment();
  if (absl::Status status = AttachTensors(message, std::move(bytes)); !status.ok()) return status;
  return true;
}

}  // namespace pullback

#endif  // PULLBACK_PROTO_ATTACHMENT_H_
