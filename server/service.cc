#include "server/service.h"

#include <chrono>
#include <exception>
#include <new>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "proto/attachment.h"
#include "pullback/v1/service.grpc.pb.h"
#include "server/handlers.h"
#include "server/metrics.h"
#include "server/wire.h"

namespace pullback {
namespace {

using Context = grpc::ServerContext;

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  v1::StatusDetails details;
  details.set_code(static_cast<int32_t>(status.code()));
  details.set_message(std::string(status.message()));
  details.add_details()->PackFrom(wire::Write(status));
  return {static_cast<grpc::StatusCode>(status.code()), details.message(), details.SerializeAsString()};
}

absl::Status Interruption(const Context& context) {
  if (std::chrono::system_clock::now() >= context.deadline())
    return absl::DeadlineExceededError("the deadline has passed");
  return absl::CancelledError("the call was cancelled");
}

// gRPC passes a request as a pointer or a stream, and a response likewise.
template <class Request>
absl::Status Receive(const Request* given, Request& request) {
  request = *given;
  return absl::OkStatus();
}

template <class Stream, class Request>
absl::StatusOr<bool> ReceiveNext(Stream* stream, Request& request) {
  const absl::StatusOr<bool> received = ReadMessage(*stream, request, kMaxValues * sizeof(double));
  if (received.ok()) return *received;
  const bool too_large = absl::IsResourceExhausted(received.status());
  return Prefixed(received.status(), "", too_large ? reason::kTooLarge : reason::kMalformedRequest);
}

template <class Stream, class Request>
absl::Status Receive(Stream* stream, Request& request) {
  ASSIGN_OR_RETURN(const bool received, ReceiveNext(stream, request));
  return received ? absl::OkStatus()
                  : MissingField("a request", ", but the stream held none that could be read");
}

template <class Response>
bool Send(Response* out, Response response) {
  *out = std::move(response);
  return true;
}

template <class Stream, class Response>
bool Send(Stream* stream, Response response) {
  return WriteMessage(*stream, std::move(response));
}

class Service : public v1::PullbackService::Service {
 public:
  Service(Handlers& handlers, Metrics& metrics) : handlers_(handlers), metrics_(metrics) {}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define PULLBACK_CALL(Name, In, Out)                                               \
  grpc::Status Name(Context* context, In* in, Out* out) override {                 \
    return Serve<v1::Name##Request, v1::Name##Response>(#Name, *context, in, out); \
  }
#define PULLBACK_UNARY(Name) PULLBACK_CALL(Name, const v1::Name##Request, v1::Name##Response)
#define PULLBACK_STREAM_IN(Name) \
  PULLBACK_CALL(Name, grpc::ServerReader<v1::Name##Request>, v1::Name##Response)
#define PULLBACK_STREAM_OUT(Name) \
  PULLBACK_CALL(Name, const v1::Name##Request, grpc::ServerWriter<v1::Name##Response>)
#define PULLBACK_STREAM_BOTH(Name)                                                                      \
  grpc::Status Name(Context* context,                                                                   \
                    grpc::ServerReaderWriter<v1::Name##Response, v1::Name##Request>* stream) override { \
    return Serve<v1::Name##Request, v1::Name##Response>(#Name, *context, stream, stream);               \
  }
  // NOLINTEND(bugprone-macro-parentheses)

  PULLBACK_UNARY(ListSimulators)
  PULLBACK_UNARY(DescribeSimulator)
  PULLBACK_UNARY(GetServerInfo)
  PULLBACK_STREAM_IN(Estimate)
  PULLBACK_STREAM_IN(CreateSession)
  PULLBACK_STREAM_OUT(GetSession)
  PULLBACK_UNARY(ListSessions)
  PULLBACK_STREAM_IN(UpdateSession)
  PULLBACK_UNARY(DeleteSession)
  PULLBACK_UNARY(DeleteTape)
  PULLBACK_STREAM_BOTH(Rollout)
  PULLBACK_STREAM_BOTH(Vjp)
  PULLBACK_STREAM_BOTH(Jvp)
  PULLBACK_STREAM_BOTH(Jacobian)
  PULLBACK_STREAM_BOTH(Step)
  PULLBACK_STREAM_BOTH(Evaluate)
  PULLBACK_STREAM_BOTH(Optimize)
  PULLBACK_STREAM_IN(CheckGradient)

 private:
  template <class Request, class Response, class In, class Out>
  grpc::Status Serve(const char* method, Context& context, In* in, Out* out) {
    return Guard(method, [&] {
      Request request;
      RETURN_IF_ERROR(Receive(in, request));
      Dialogue<Request, Response> call;
      if constexpr (requires { in->Read(&request); }) {
        call.receive = [&](Request& next) { return ReceiveNext(in, next); };
      }
      call.pacer = [&] { return context.IsCancelled() ? Interruption(context) : absl::OkStatus(); };
      call.send = [&](Response response) {
        if constexpr (requires { request.plain_numbers(); }) {
          if (request.plain_numbers()) wire::UsePlainNumbers(response);
        }
        return Send(out, std::move(response)) ? absl::OkStatus() : Interruption(context);
      };
      return handlers_.Handle(request, call);
    });
  }

  // Records the call, and keeps an exception from ending the server.
  grpc::Status Guard(const char* method, absl::FunctionRef<absl::Status()> serve) {
    const auto start = std::chrono::steady_clock::now();
    absl::Status status;
    try {
      status = serve();
    } catch (const std::bad_alloc&) {
      status = Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                     "the server is out of host memory");
    } catch (const std::exception& error) {
      status = absl::InternalError(std::string("unexpected error: ") + error.what());
    }
    metrics_.RecordCall(method, status.code(),
                        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return ToGrpc(status);
  }

  Handlers& handlers_;
  Metrics& metrics_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewService(Handlers& handlers, Metrics& metrics) {
  return std::make_unique<Service>(handlers, metrics);
}

}  // namespace pullback
