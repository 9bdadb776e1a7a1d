#include "clients/cpp/sweep.h"

#include <mutex>
#include <optional>
#include <utility>

#include "clients/cpp/calls.h"
#include "clients/cpp/connection.h"
#include "proto/attachment.h"

namespace pullback::client {

struct Sweep::Stream {
  Stream(std::shared_ptr<Connection> shared, const CallOptions& options)
      : connection(std::move(shared)),
        context(*connection, options),
        call(connection->stub.Sweep(&context)) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  ~Stream() {
    if (ending) return;
    context.TryCancel();
    Finish().IgnoreError();
  }

  bool Write(v1::SweepRequest request) {
    const std::lock_guard lock(writing);
    return !closed && WriteMessage(*call, std::move(request));
  }

  absl::Status Finish() {
    for (v1::SweepResponse unwanted; call->Read(&unwanted);) continue;
    const std::lock_guard lock(writing);
    closed = true;
    return ending.emplace(FromGrpc(call->Finish()));
  }

  const std::shared_ptr<Connection> connection;
  Context context;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::SweepRequest, v1::SweepResponse>> call;
  std::mutex writing;
  bool closed = false;
  std::optional<absl::Status> ending;
};

Sweep::Sweep(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}
Sweep::Sweep(Sweep&& other) noexcept = default;
Sweep& Sweep::operator=(Sweep&& other) noexcept = default;
Sweep::~Sweep() = default;

absl::StatusOr<Sweep> Sweep::Open(std::shared_ptr<Connection> connection, v1::SweepOpen open,
                                  const CallOptions& options) {
  Sweep sweep(std::make_unique<Stream>(std::move(connection), options));
  v1::SweepRequest request;
  *request.mutable_open() = std::move(open);
  sweep.stream_->Write(std::move(request));
  const absl::StatusOr<v1::SweepResponse> response = sweep.Receive();
  if (!response.ok()) return response.status();
  if (response->header().pack() < 1) return BadResponse("it has no header");
  sweep.header_ = response->header();
  return sweep;
}

bool Sweep::Send(const Array& designs) {
  v1::SweepRequest request;
  *request.mutable_designs() = ToTensor(designs);
  return stream_->Write(std::move(request));
}

void Sweep::Close() {
  const std::lock_guard lock(stream_->writing);
  if (!std::exchange(stream_->closed, true)) stream_->call->WritesDone();
}

absl::StatusOr<v1::SweepResponse> Sweep::Receive() {
  if (!stream_->ending) {
    v1::SweepResponse response;
    WatchedReader reader{*stream_->call};
    const absl::StatusOr<bool> received = ReadMessage(reader, response);
    if (received.value_or(false)) return response;
    if (reader.open) stream_->context.TryCancel();
    // An attachment that is cut short is only the symptom of a call that failed.
    if ((stream_->Finish().ok() || reader.open) && !received.ok())
      stream_->ending = BadResponse(received.status().message());
  }
  if (!stream_->ending->ok()) return *stream_->ending;
  return v1::SweepResponse();
}

}  // namespace pullback::client
