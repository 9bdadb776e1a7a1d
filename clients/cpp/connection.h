#ifndef PULLBACK_CLIENTS_CPP_CONNECTION_H_
#define PULLBACK_CLIENTS_CPP_CONNECTION_H_

// What the client's sources share. It is no part of the client's interface.

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "clients/cpp/call_options.h"
#include "clients/cpp/connect_options.h"
#include "grpcpp/channel.h"
#include "proto/array.h"
#include "pullback/v1/service.grpc.pb.h"

namespace pullback::client {

struct Connection {
  explicit Connection(const std::shared_ptr<grpc::Channel>& channel, std::string token = "",
                      std::string device = "auto")
      : channel(channel), stub(channel), token(std::move(token)), device(std::move(device)) {}
  const std::shared_ptr<grpc::Channel> channel;
  v1::PullbackService::Stub stub;
  const std::string token;
  const std::string device;
};

// Adds advice to gRPC's words for a connection that failed.
std::string WithAdvice(std::string cause, const ConnectOptions& options);
// Makes no call yet.
absl::StatusOr<std::shared_ptr<Connection>> OpenConnection(const std::string& address,
                                                           const ConnectOptions& options);

// The context of one call, which ends as its options say.
class Context : public grpc::ClientContext {
 public:
  Context(const Connection& connection, const CallOptions& options) : on_stop_(options.stop, Cancel{this}) {
    if (!connection.token.empty()) AddMetadata("authorization", "Bearer " + connection.token);
    if (connection.device != "auto") AddMetadata("x-device", connection.device);
    // A longer one would overflow the clock.
    constexpr std::chrono::hours kForever{24 * 365 * 100};
    if (options.timeout && *options.timeout < kForever) {
      set_deadline(std::chrono::system_clock::now() + *options.timeout);
    }
  }

 private:
  struct Cancel {
    void operator()() const { context->TryCancel(); }
    grpc::ClientContext* context;
  };

  std::stop_callback<Cancel> on_stop_;
};

inline constexpr char kDetailsPayload[] = "type.googleapis.com/pullback.v1.Status";

inline absl::Status FromGrpc(const grpc::Status& call_status) {
  absl::Status status(static_cast<absl::StatusCode>(call_status.error_code()), call_status.error_message());
  v1::StatusDetails details;
  if (status.ok() || !details.ParseFromString(call_status.error_details())) return status;
  for (const google::protobuf::Any& detail : details.details()) {
    if (detail.Is<v1::Status>()) status.SetPayload(kDetailsPayload, absl::Cord(detail.value()));
  }
  return status;
}

inline absl::Status BadResponse(absl::string_view fault) {
  return absl::InternalError(absl::StrCat("the server's response is malformed: ", fault));
}

inline absl::Status Unpack(const Tensors& tensors, Arrays& arrays) {
  absl::StatusOr<Arrays> unpacked = FromTensors(tensors);
  if (!unpacked.ok()) return BadResponse(unpacked.status().message());
  arrays = *std::move(unpacked);
  return absl::OkStatus();
}

template <class Message>
std::vector<Message> ToVector(const google::protobuf::RepeatedPtrField<Message>& messages) {
  return {messages.begin(), messages.end()};
}

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_CONNECTION_H_
