#include "server/transport/service.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <deque>
#include <exception>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "proto/attachment.h"
#include "server/handlers/wire.h"
#include "server/transport/request_stream.h"

namespace pullback {
namespace {

using Context = grpc::ServerContext;
// On the wire every kind of call is a two-way stream of bytes. Taken as that, none is read or parsed before
// its caller is known and its memory reserved.
using Stream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

constexpr char kRequestIdKey[] = "x-request-id";
constexpr char kSeenVersionKey[] = "x-seen-state-version";
constexpr char kDeviceKey[] = "x-device";
constexpr int kAttachmentField = 15;
constexpr size_t kMostBytesWithStatus = 16 << 10;

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  v1::StatusDetails details;
  details.set_code(static_cast<int32_t>(status.code()));
  details.set_message(std::string(status.message()));
  details.add_details()->PackFrom(wire::Write(status));
  return {static_cast<grpc::StatusCode>(status.code()), details.message(), details.SerializeAsString()};
}

std::optional<std::string> Header(const Context& context, const char* key) {
  const auto given = context.client_metadata().find(key);
  if (given == context.client_metadata().end()) return std::nullopt;
  return std::string(given->second.data(), given->second.size());
}

// The caller's own, if it is fit for a log.
std::string RequestId(const Context& context) {
  const std::string given = Header(context, kRequestIdKey).value_or("");
  const bool fits = !given.empty() && given.size() <= 64 && std::ranges::all_of(given, absl::ascii_isgraph);
  return fits ? given : NewId().substr(0, 16);
}

absl::StatusOr<uint64_t> SeenVersion(const Context& context) {
  const std::string text = Header(context, kSeenVersionKey).value_or("0");
  if (uint64_t version = 0; absl::SimpleAtoi(text, &version)) return version;
  return Violates(reason::kInvalidValue, kSeenVersionKey, text, "must be a whole number");
}

LogLevel LevelOf(const absl::Status& status) {
  if (absl::IsInternal(status) || absl::IsUnknown(status)) return LogLevel::kError;
  return absl::IsResourceExhausted(status) || absl::IsUnauthenticated(status) ? LogLevel::kWarning
                                                                              : LogLevel::kInfo;
}

double Seconds(std::chrono::steady_clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

// For WriteMessage.
class ResponseStream {
 public:
  ResponseStream(Stream& stream, bool has_one) : stream_(stream), has_one_(has_one) {}

  bool Write(const google::protobuf::Message& message) {
    grpc::ByteBuffer bytes;
    bool own = false;
    if (!grpc::SerializationTraits<google::protobuf::Message>::Serialize(message, &bytes, &own).ok())
      return false;
    grpc::WriteOptions options;
    // It then goes out with the status, after the call has stopped counting. So it must be small enough that
    // it never waits for the reader.
    if (has_one_ && bytes.Length() <= kMostBytesWithStatus) options.set_last_message();
    return stream_.Write(bytes, options);
  }

  // As messages that hold only `attachment.chunk`, whose bytes gRPC takes from where they lie.
  bool WriteChunks(std::string part) {
    using google::protobuf::io::CodedOutputStream;
    constexpr char kAttachmentTag = kAttachmentField << 3 | 2;
    constexpr char kChunkTag = v1::Attachment::kChunkFieldNumber << 3 | 2;
    const auto head = [](char tag, size_t length) {
      std::array<uint8_t, 10> digits{};
      return tag + std::string(digits.data(), CodedOutputStream::WriteVarint64ToArray(length, digits.data()));
    };
    auto* const owned = new std::string(std::move(part));
    const grpc::Slice whole(
        owned->data(), owned->size(), [](void* held) { delete static_cast<std::string*>(held); }, owned);
    for (size_t sent = 0; sent < whole.size(); sent += kMaxChunkBytes) {
      const size_t size = std::min(kMaxChunkBytes, whole.size() - sent);
      const std::string inner = head(kChunkTag, size);
      const std::array slices = {grpc::Slice(head(kAttachmentTag, inner.size() + size) + inner),
                                 whole.sub(sent, sent + size)};
      if (!stream_.Write(grpc::ByteBuffer(slices.data(), slices.size()))) return false;
    }
    return true;
  }

 private:
  Stream& stream_;
  const bool has_one_;
};

// What the log says of a call.
struct CallRecord {
  std::string user;
  std::string session;
  std::optional<double> waited;
};

template <class Type, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<Type, Types> || ...);

// The calls that change and send nothing before their simulation is admitted.
template <class Request>
constexpr bool kAdmitsFirst =
    kIsOneOf<Request, v1::CreateSessionRequest, v1::RolloutRequest, v1::JacobianRequest, v1::StepRequest,
             v1::EvaluateRequest, v1::OptimizeRequest, v1::CheckGradientRequest>;

class Service : public grpc::Service {
 public:
  explicit Service(const ServiceParts& parts) : parts_(parts) {
    Add<v1::ListSimulatorsRequest, v1::ListSimulatorsResponse>();
    Add<v1::DescribeSimulatorRequest, v1::DescribeSimulatorResponse>();
    Add<v1::GetServerInfoRequest, v1::GetServerInfoResponse>();
    Add<v1::ReadSceneRequest, v1::ReadSceneResponse>();
    Add<v1::EstimateRequest, v1::EstimateResponse>();
    Add<v1::CreateSessionRequest, v1::CreateSessionResponse>();
    Add<v1::GetSessionRequest, v1::GetSessionResponse>();
    Add<v1::ListSessionsRequest, v1::ListSessionsResponse>();
    Add<v1::UpdateSessionRequest, v1::UpdateSessionResponse>();
    Add<v1::DeleteSessionRequest, v1::DeleteSessionResponse>();
    Add<v1::ExportSessionRequest, v1::ExportSessionResponse>();
    Add<v1::ImportSessionRequest, v1::ImportSessionResponse>();
    Add<v1::DeleteTapeRequest, v1::DeleteTapeResponse>();
    Add<v1::RolloutRequest, v1::RolloutResponse>();
    Add<v1::VjpRequest, v1::VjpResponse>();
    Add<v1::JvpRequest, v1::JvpResponse>();
    Add<v1::JacobianRequest, v1::JacobianResponse>();
    Add<v1::StepRequest, v1::StepResponse>();
    Add<v1::EvaluateRequest, v1::EvaluateResponse>();
    Add<v1::GradientRequest, v1::GradientResponse>();
    Add<v1::OptimizeRequest, v1::OptimizeResponse>();
    Add<v1::SweepRequest, v1::SweepResponse>();
    Add<v1::CheckGradientRequest, v1::CheckGradientResponse>();
  }

 private:
  template <class Request, class Response>
  void Add() {
    const std::string& type = Request::descriptor()->name();
    const google::protobuf::MethodDescriptor* const method =
        Request::descriptor()->file()->service(0)->FindMethodByName(type.substr(0, type.rfind("Request")));
    AddStream(*method, [this, method](Context& context, Stream& stream, Caller& caller, CallRecord& record) {
      return Serve<Request, Response>(*method, context, stream, caller, record);
    });
  }

  using Body = std::function<absl::Status(Context&, Stream&, Caller&, CallRecord&)>;

  void AddStream(const google::protobuf::MethodDescriptor& method, const Body& body) {
    const std::string& path = paths_.emplace_back("/" + method.service()->full_name() + "/" + method.name());
    const auto serve = [&method, body](Service* self, Context* context, Stream* stream) {
      return self->Guard(method.name(), *context, *stream, body);
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING,
        new grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, grpc::ByteBuffer>(serve, this)));
  }

  absl::Status Interruption(const Context& context) const {
    if (parts_.cancelling) return ShuttingDown();
    if (std::chrono::system_clock::now() >= context.deadline())
      return absl::DeadlineExceededError("the deadline has passed");
    return absl::CancelledError("the call was cancelled");
  }

  absl::Status CheckInterrupted(const Context& context) const {
    return parts_.cancelling || context.IsCancelled() ? Interruption(context) : absl::OkStatus();
  }

  template <class Request, class Response>
  absl::Status Serve(const google::protobuf::MethodDescriptor& method, Context& context, Stream& stream,
                     Caller& caller, CallRecord& record) {
    RequestStream requests([&](grpc::ByteBuffer* bytes) { return stream.Read(bytes); }, caller);
    ResponseStream responses(stream, !method.server_streaming());
    Request request;
    Dialogue<Request, Response> call{{caller}};
    call.receive = [&](Request& next) -> absl::StatusOr<bool> {
      absl::StatusOr<bool> received = requests.Next(next);
      // To a reader, a stream that broke looks like one that ended.
      if (!received.value_or(false)) RETURN_IF_ERROR(CheckInterrupted(context));
      return received;
    };
    call.send = [&](Response&& response) {
      if constexpr (requires { request.plain_numbers(); }) {
        if (request.plain_numbers()) RETURN_IF_ERROR(wire::UsePlainNumbers(response));
      }
      if constexpr (requires { response.session().id(); }) record.session = response.session().id();
      caller.turn().Leave();
      if constexpr (requires { response.attachment(); }) {
        static_assert(Response::kAttachmentFieldNumber == kAttachmentField);
        return WriteMessage(responses, std::move(response)) ? absl::OkStatus() : Interruption(context);
      } else {
        return responses.Write(response) ? absl::OkStatus() : Interruption(context);
      }
    };
    ASSIGN_OR_RETURN(const bool received, call.receive(request));
    if (!received) return MissingField("a request", ", but the stream held none that could be read");
    if constexpr (requires { request.session_id(); }) record.session = request.session_id();
    if constexpr (requires { request.open().session_id(); }) record.session = request.open().session_id();
    const auto handle = [&] { return parts_.server_state.handlers().Handle(request, call); };
    return kAdmitsFirst<Request> ? caller.Rehearse(handle) : handle();
  }

  absl::Status Enter(Context& context, Stream& stream, const Body& body, CallRecord& record) {
    ASSIGN_OR_RETURN(record.user, parts_.authenticator.Identify(context));
    ASSIGN_OR_RETURN(Users::Visit visit, parts_.server_state.users().Enter(record.user));
    ASSIGN_OR_RETURN(const uint64_t seen_version, SeenVersion(context));
    ASSIGN_OR_RETURN(const DeviceChoice device,
                     parts_.server_state.devices().ReadChoice(Header(context, kDeviceKey).value_or("auto")));
    Caller caller(
        std::move(visit), parts_.server_state.scheduler(), [&] { return CheckInterrupted(context); },
        seen_version, device);
    absl::Status status = body(context, stream, caller, record);
    if (const auto waited = caller.turn().waited()) record.waited = Seconds(*waited);
    return status;
  }

  grpc::Status Guard(const std::string& method, Context& context, Stream& stream, const Body& body) {
    const auto start = std::chrono::steady_clock::now();
    const std::string id = RequestId(context);
    context.AddTrailingMetadata(kRequestIdKey, id);
    CallRecord record;
    absl::Status status;
    try {
      status = Enter(context, stream, body, record);
    } catch (const std::bad_alloc&) {
      status = Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
                     "the server is out of host memory");
    } catch (const std::exception& error) {
      status = absl::InternalError(std::string("unexpected error: ") + error.what());
    }
    const double seconds = Seconds(std::chrono::steady_clock::now() - start);
    parts_.metrics.RecordCall(method, status.code(), seconds, record.waited);
    if (parts_.log.Takes(LevelOf(status))) {
      const auto microseconds = [](double time) { return std::round(time * 1e6) / 1e6; };
      parts_.log.Write(LevelOf(status), "call",
                       {{"request_id", id},
                        {"method", method},
                        {"code", absl::StatusCodeToString(status.code())},
                        {"seconds", microseconds(seconds)},
                        {"waited", microseconds(record.waited.value_or(0))},
                        {"user", record.user.substr(0, 64)},
                        {"peer", context.peer()},
                        {"session", record.session.substr(0, 32)},
                        {"reason", ReasonOf(status)},
                        {"message", std::string(status.message())}});
    }
    return ToGrpc(status);
  }

  const ServiceParts parts_;
  std::deque<std::string> paths_;  // gRPC keeps only pointers to them.
};

}  // namespace

std::unique_ptr<grpc::Service> NewService(const ServiceParts& parts) {
  return std::make_unique<Service>(parts);
}

}  // namespace pullback
