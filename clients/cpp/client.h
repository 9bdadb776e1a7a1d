#ifndef PULLBACK_CLIENTS_CPP_CLIENT_H_
#define PULLBACK_CLIENTS_CPP_CLIENT_H_

// A thin, blocking client. Requests are the protocol's own messages and results hold Arrays. Tensors of any
// size travel within gRPC's default limits, provided that they hold `data`, as those from ToTensor do.
// requests.h has short ways to write the messages.
//
//   absl::StatusOr<Client> client = Client::Connect("localhost:50051");
//   absl::StatusOr<Session> session = client->CreateSession(scene);
//   v1::RolloutRequest request;
//   request.set_keep_tape(true);
//   absl::StatusOr<RolloutResult> run = session->Rollout(request);
//   absl::StatusOr<VjpResult> vjp = session->Vjp(run->tape_id, {{"x", cotangent}}, {"v"});

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "clients/cpp/call_options.h"
#include "clients/cpp/connect_options.h"
#include "clients/cpp/drive.h"
#include "clients/cpp/requests.h"
#include "clients/cpp/sweep.h"
#include "proto/array.h"
#include "pullback/v1/service.pb.h"

namespace grpc {
class Channel;
}

namespace pullback::client {

// Hides the gRPC stub, whose headers are slow to compile.
struct Connection;

// One for each member of a batch; empty if there is no batch. A failed member's results are zero.
using MemberStatuses = std::vector<v1::Status>;

struct RolloutResult {
  Arrays outputs;              // [frame, ...], or [member, frame, ...] for a batch. Some lack the frame.
  std::vector<int64_t> steps;  // [frame]. Empty if no output has that axis.
  std::string tape_id;         // Empty unless the request kept a tape.
  uint64_t state_version = 0;
  MemberStatuses member_statuses;
  v1::Report report;
};

// The outputs at one step, without their frame axis.
struct Frame {
  int64_t index = 0;
  int64_t step = 0;
  Arrays outputs;
};

// Sees each frame, and returns false to cancel.
using FrameCallback = std::function<bool(const Frame&)>;

struct VjpResult {
  Arrays gradients;
  MemberStatuses member_statuses;
  std::optional<Array> adjoint_norms;  // Set if the request asks for them.
};

struct JvpResult {
  Arrays tangents;
  MemberStatuses member_statuses;
};

struct JacobianResult {
  Arrays outputs;
  std::map<std::string, Arrays> jacobians;  // By output and then input, with the axes of both in that order.
  MemberStatuses member_statuses;
  v1::Report report;
};

struct EvaluateResult {
  Arrays outputs;
  Arrays gradients;
  std::optional<double> loss;  // Set if the request has an objective.
  MemberStatuses member_statuses;
  v1::Report report;
  std::optional<Array> adjoint_norms;  // Set if the request asks for them.
};

// Where an optimisation stands. Iteration 0 is the starting point.
struct Progress {
  int64_t iteration = 0;
  double loss = 0;
  double gradient_norm = 0;
  int64_t best_iteration = 0;
  double best_loss = 0;
  Arrays best_inputs;       // The shared variables at `best_iteration`.
  Arrays best_batch;        // The variables that differ between members, at `best_iteration`.
  std::string stop_reason;  // Empty until the last iteration.
  v1::Report report;
  v1::Report best_report;  // That of `best_iteration`.
};

// Sees each iteration, and returns false to cancel.
using ProgressCallback = std::function<bool(const Progress&)>;

// A scene that is resident on a server. Its destructor frees it there, with its tapes.
class Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  // Empty once the session is closed.
  const std::string& id() const { return id_; }

  absl::StatusOr<v1::Session> Describe(const CallOptions& options = {}) const;
  // The values of inputs, with boxes and random draws worked out.
  absl::StatusOr<Arrays> ReadInputs(const std::vector<std::string>& names,
                                    const CallOptions& options = {}) const;
  // The changes with which a rollout of this scene, on any server, starts where `resume` would.
  absl::StatusOr<v1::SceneChanges> CurrentState(const CallOptions& options = {}) const;

  // These fill in the request's `session_id`.
  absl::StatusOr<v1::Session> Update(v1::UpdateSessionRequest request, const CallOptions& options = {});
  absl::StatusOr<v1::EstimateResponse> Estimate(v1::EstimateRequest request = {},
                                                const CallOptions& options = {}) const;
  absl::StatusOr<RolloutResult> Rollout(v1::RolloutRequest request = {}, const CallOptions& options = {});
  // A rollout whose frames go to `on_frame` as they come. The result has only the outputs with no frame axis.
  absl::StatusOr<RolloutResult> Frames(v1::RolloutRequest request, const FrameCallback& on_frame,
                                       const CallOptions& options = {});
  absl::StatusOr<VjpResult> Vjp(v1::VjpRequest request, const CallOptions& options = {}) const;
  absl::StatusOr<JvpResult> Jvp(v1::JvpRequest request, const CallOptions& options = {}) const;
  absl::StatusOr<JacobianResult> Jacobian(v1::JacobianRequest request, const CallOptions& options = {}) const;
  absl::StatusOr<Progress> Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress = {},
                                    const CallOptions& options = {}) const;
  absl::StatusOr<v1::CheckGradientResponse> CheckGradient(v1::CheckGradientRequest request,
                                                          const CallOptions& options = {}) const;
  // `options` hold for the whole drive.
  absl::StatusOr<client::Drive> Drive(v1::StepOpen open = {}, const CallOptions& options = {});

  absl::StatusOr<VjpResult> Vjp(const std::string& tape_id, const Arrays& cotangents,
                                const std::vector<std::string>& wrt, bool by_member = false) const;
  absl::StatusOr<JvpResult> Jvp(const std::string& tape_id, const Arrays& tangents) const;
  absl::Status DeleteTape(const std::string& tape_id, const CallOptions& options = {});

  // A snapshot for Client::ImportSession, with all but the tapes.
  absl::StatusOr<std::string> Export(const CallOptions& options = {}) const;

  // Leaves the session on the server, for Client::AttachSession, and returns its id.
  std::string Release();
  // Frees the session now, for callers who want to know whether that worked.
  absl::Status Close();

 private:
  friend class Client;
  Session(std::shared_ptr<Connection> connection, std::string id);

  std::shared_ptr<Connection> connection_;
  std::string id_;
};

// Cheap to copy and safe to share between threads. Its sessions may outlive it.
class Client {
 public:
  // Fails with UNAVAILABLE unless a Pullback server answers in time, and with UNAUTHENTICATED if it refuses.
  static absl::StatusOr<Client> Connect(const std::string& address, const ConnectOptions& options = {});
  static absl::StatusOr<Client> Connect(const std::string& address, std::chrono::milliseconds timeout);
  // For channels with credentials or arguments of their own, and for a server in this process.
  explicit Client(const std::shared_ptr<grpc::Channel>& channel);

  // After UNAVAILABLE, wait with this: during a mere sleep, gRPC hardly works on a new connection.
  bool WaitForServer(std::chrono::milliseconds timeout) const;

  absl::StatusOr<std::vector<v1::Simulator>> ListSimulators(const CallOptions& options = {}) const;
  absl::StatusOr<v1::Simulator> DescribeSimulator(const std::string& name,
                                                  const CallOptions& options = {}) const;
  // With a `model`, the reply has that model's own settings, inputs and outputs.
  absl::StatusOr<v1::Simulator> DescribeSimulator(const v1::DescribeSimulatorRequest& request,
                                                  const CallOptions& options = {}) const;
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const CallOptions& options = {}) const;
  absl::StatusOr<v1::EstimateResponse> Estimate(v1::Scene scene, v1::Selection selection = {}) const;
  absl::StatusOr<v1::EstimateResponse> Estimate(v1::EstimateRequest request,
                                                const CallOptions& options = {}) const;

  absl::StatusOr<Session> CreateSession(v1::Scene scene, const CallOptions& options = {}) const;
  absl::StatusOr<Session> ImportSession(std::string_view snapshot, const CallOptions& options = {}) const;
  // Takes up a session that is on the server. As any other, it is freed unless it is released.
  absl::StatusOr<Session> AttachSession(const std::string& id, const CallOptions& options = {}) const;
  absl::StatusOr<std::vector<v1::Session>> ListSessions(const CallOptions& options = {}) const;

  absl::StatusOr<EvaluateResult> Evaluate(v1::EvaluateRequest request, const CallOptions& options = {}) const;
  absl::StatusOr<JacobianResult> Jacobian(v1::JacobianRequest request, const CallOptions& options = {}) const;
  // Returns the last iteration's progress. Fails with CANCELLED if `on_progress` cancels, or if another
  // thread requests `stop`, which does not wait for the iteration to end.
  absl::StatusOr<Progress> Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress = {},
                                    const std::stop_token& stop = {}) const;
  absl::StatusOr<Progress> Optimize(v1::OptimizeRequest request, const ProgressCallback& on_progress,
                                    const CallOptions& options) const;
  absl::StatusOr<v1::CheckGradientResponse> CheckGradient(v1::CheckGradientRequest request,
                                                          const CallOptions& options = {}) const;
  // `options` hold for the whole call.
  absl::StatusOr<client::Sweep> Sweep(v1::SweepOpen open, const CallOptions& options = {}) const;

 private:
  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;
};

// The machine-readable reason and violation of a failed call, if the server gave them.
std::optional<v1::Status> ErrorDetails(const absl::Status& status);

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_CLIENT_H_
