#ifndef PULLBACK_CLIENTS_CPP_CALLS_H_
#define PULLBACK_CLIENTS_CPP_CALLS_H_

// The calls that a client and its sessions both make. It is no part of the client's interface.

#include <optional>
#include <string>
#include <utility>

#include "clients/cpp/client.h"
#include "clients/cpp/connection.h"
#include "proto/attachment.h"

namespace pullback::client {

using Stub = v1::PullbackService::Stub;

template <class Request, class Response>
absl::StatusOr<Response> CallUnary(Connection& connection,
                                   grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                                Response*),
                                   const Request& request, const CallOptions& options) {
  Context context(connection, options);
  Response response;
  const grpc::Status status = (connection.stub.*method)(&context, request, &response);
  if (!status.ok()) return FromGrpc(status);
  return response;
}

// A write fails only when the call has ended, and then Finish says why.
template <class Stream, class Request>
void Send(Stream& stream, Request request) {
  if (WriteMessage(stream, std::move(request))) stream.WritesDone();
}

// Tells a stream that has ended from one that sent something wrong.
template <class Stream>
struct WatchedReader {
  explicit WatchedReader(Stream& watched) : stream(watched) {}

  template <class Response>
  bool Read(Response* response) {
    return open = open && stream.Read(response);
  }

  Stream& stream;
  bool open = true;
};

// Hands each response to `receive`, and cancels the call if that returns an error.
template <class Response, class Stream, class Receiver>
absl::Status ReceiveAll(grpc::ClientContext& context, Stream& stream, const Receiver& receive) {
  WatchedReader reader{stream};
  absl::Status status;
  while (status.ok() && reader.open) {
    Response response;
    const absl::StatusOr<bool> received = ReadMessage(reader, response);
    if (!received.ok()) {
      status = BadResponse(received.status().message());
    } else if (*received) {
      status = receive(response);
    }
  }
  const bool cancelled_here = reader.open;
  if (cancelled_here) context.TryCancel();
  for (Response unwanted; reader.Read(&unwanted);) continue;
  const grpc::Status call_status = stream.Finish();
  // An attachment that is cut short is only the symptom of a call that failed.
  return cancelled_here || call_status.ok() ? status : FromGrpc(call_status);
}

template <class Response, class Stream>
absl::StatusOr<Response> ReceiveOne(grpc::ClientContext& context, Stream& stream) {
  absl::StatusOr<Response> result = BadResponse("it is empty");
  absl::Status status = ReceiveAll<Response>(context, stream, [&](Response& response) {
    result = std::move(response);
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return result;
}

// A call whose request may have an attachment.
template <class Request, class Response>
absl::StatusOr<Response> CallChunked(
    Connection& connection,
    std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*, Response*),
    Request request, const CallOptions& options) {
  Context context(connection, options);
  Response response;
  const auto stream = (connection.stub.*method)(&context, &response);
  Send(*stream, std::move(request));
  if (const grpc::Status status = stream->Finish(); !status.ok()) return FromGrpc(status);
  return response;
}

// A call whose request and response may both have one.
template <class Request, class Response>
absl::StatusOr<Response> CallChunked(
    Connection& connection,
    std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> (Stub::*method)(grpc::ClientContext*),
    Request request, const CallOptions& options) {
  Context context(connection, options);
  const auto stream = (connection.stub.*method)(&context);
  Send(*stream, std::move(request));
  return ReceiveOne<Response>(context, *stream);
}

// Likewise with several responses, each of which goes to `receive`.
template <class Request, class Response, class Receiver>
absl::Status CallStreamed(
    Connection& connection,
    std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> (Stub::*method)(grpc::ClientContext*),
    Request request, const CallOptions& options, const Receiver& receive) {
  Context context(connection, options);
  const auto stream = (connection.stub.*method)(&context);
  Send(*stream, std::move(request));
  return ReceiveAll<Response>(context, *stream, receive);
}

template <class Response>
absl::Status UnpackNorms(const Response& response, std::optional<Array>& norms) {
  if (!response.has_adjoint_norms()) return absl::OkStatus();
  absl::StatusOr<Array> unpacked = FromTensor(response.adjoint_norms());
  if (!unpacked.ok()) return BadResponse(unpacked.status().message());
  norms = *std::move(unpacked);
  return absl::OkStatus();
}

absl::StatusOr<v1::GetSessionResponse> GetSession(Connection& connection, const std::string& id,
                                                  v1::GetSessionRequest request, const CallOptions& options);
absl::StatusOr<JacobianResult> CallJacobian(Connection& connection, v1::JacobianRequest request,
                                            const CallOptions& options);
absl::StatusOr<Progress> CallOptimize(Connection& connection, v1::OptimizeRequest request,
                                      const ProgressCallback& on_progress, const CallOptions& options);

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_CALLS_H_
