#ifndef PULLBACK_SERVER_TRANSPORT_REQUEST_STREAM_H_
#define PULLBACK_SERVER_TRANSPORT_REQUEST_STREAM_H_

// Turns a call's bytes into requests, and reserves their memory before it takes any.

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstdint>
#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/errors.h"
#include "proto/attachment.h"
#include "server/quota/caller.h"

namespace pullback {

class RequestStream {
 public:
  // `read` waits for a message, and is false once there is none.
  RequestStream(std::function<bool(grpc::ByteBuffer*)> read, Caller& caller)
      : read_(std::move(read)), caller_(caller) {}

  // The next request with its attachment, or false at the end.
  template <class Request>
  absl::StatusOr<bool> Next(Request& request) {
    in_attachment_ = false;
    absl::StatusOr<bool> received;
    if constexpr (requires { request.attachment(); }) {
      received = ReadMessage(*this, request, [this](uint64_t size) { return AdmitAttachment(size); });
    } else {
      received = Read(&request);
    }
    RETURN_IF_ERROR(status_);
    return received.ok() ? received : Prefixed(received.status(), "", reason::kMalformedRequest);
  }

  // For ReadMessage.
  bool Read(google::protobuf::Message* message);

 private:
  absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message);
  absl::Status AdmitAttachment(uint64_t size);

  const std::function<bool(grpc::ByteBuffer*)> read_;
  Caller& caller_;
  absl::Status status_;
  bool in_attachment_ = false;
  Bytes before_chunks_;  // What the caller held then.
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_TRANSPORT_REQUEST_STREAM_H_
