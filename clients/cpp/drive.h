#ifndef PULLBACK_CLIENTS_CPP_DRIVE_H_
#define PULLBACK_CLIENTS_CPP_DRIVE_H_

// A controller in this process that drives a session step by step, and then walks back through it.
//
//   absl::StatusOr<Drive> drive = session.Drive(open);
//   absl::StatusOr<Arrays> frame = drive->Step({{"actuation", Policy(drive->frame())}});
//   absl::StatusOr<Arrays> by_actuation = drive->Back({{"x", cotangent}});
//   absl::StatusOr<Arrays> by_wrt = drive->Back({});  // At frame 0.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cpp/call_options.h"
#include "proto/array.h"
#include "pullback/v1/service.pb.h"

namespace pullback::client {

struct Connection;

// An open Step call, for one thread at a time. An error ends the call, and the destructor cancels it.
class Drive {
 public:
  Drive(Drive&& other) noexcept;
  Drive& operator=(Drive&& other) noexcept;
  ~Drive();

  // The latest frame of the forward pass. Once that has ended, it has the outputs with no frame axis too.
  const Arrays& frame() const { return frame_; }
  // The current frame's step, and the most steps that there may be.
  int64_t step() const { return step_; }
  int64_t steps() const { return steps_; }
  // Empty unless a member of a batch has failed.
  const std::vector<v1::Status>& member_statuses() const { return member_statuses_; }
  // The state version and the report, once the forward pass has ended.
  const std::optional<v1::RolloutSummary>& summary() const { return summary_; }

  // Takes a step with these values of driven inputs, and returns the next frame.
  absl::StatusOr<Arrays> Step(const Arrays& inputs);
  // Ends the forward pass, if it has not ended, and so moves the session's current state.
  absl::Status Stop();
  // Adds cotangents to the current frame, goes back a step, and returns the gradients of that step's inputs.
  // At frame 0 it returns those of `wrt`, and ends the call.
  absl::StatusOr<Arrays> Back(const Arrays& cotangents);

 private:
  friend class Session;
  class Stream;

  Drive(std::shared_ptr<Connection> connection, const CallOptions& options);
  // Returns the response's gradients.
  absl::StatusOr<Arrays> Exchange(v1::StepRequest request);

  std::unique_ptr<Stream> stream_;
  Arrays frame_;
  int64_t step_ = 0;
  int64_t steps_ = 0;
  std::vector<v1::Status> member_statuses_;
  std::optional<v1::RolloutSummary> summary_;
};

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_DRIVE_H_
