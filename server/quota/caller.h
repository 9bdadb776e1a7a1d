#ifndef PULLBACK_SERVER_QUOTA_CALLER_H_
#define PULLBACK_SERVER_QUOTA_CALLER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "core/base/tensor.h"
#include "core/rollout/simulator.h"
#include "server/devices/placement.h"
#include "server/quota/budget.h"
#include "server/quota/scheduler.h"
#include "server/quota/users.h"

namespace pullback {

// What one call holds of the server: its memory, and its turn to compute. For the call's own thread.
class Caller {
 public:
  // `interrupted` fails once the call is cancelled or late.
  Caller(Users::Visit visit, Scheduler& scheduler, YieldCallback interrupted, uint64_t seen_version = 0,
         DeviceChoice device = DeviceChoice::kAuto);

  // The latest state version that the client has seen of the session that it names.
  uint64_t seen_version() const { return seen_version_; }
  DeviceChoice device() const { return device_; }
  const User& user() const { return *visit_; }
  Scheduler::Turn& turn() { return turn_; }
  // Waits for a turn to compute, and fails once the call is interrupted. Any thread may call it.
  const YieldCallback& yield() const { return yield_; }

  // Adds to the call's memory, before `what` takes it. A small call that only reads or deletes passes even a
  // full budget, so that its user can make room.
  absl::Status Reserve(std::string_view what, double host_bytes);
  // For the numbers that a request asks to be made.
  AdmitNumbers NumbersOf(std::string what);
  // For a simulation, which always counts.
  absl::Status ReserveRun(Bytes bytes);
  Bytes held() const { return wanted_; }
  // Gives back the memory above this.
  void KeepOnly(Bytes bytes);
  // The call's memory counts as that session's from now on.
  absl::Status ChargeTo(std::shared_ptr<Budget> session);
  Bytes Room() const { return memory_.budget().Room(); }

  // Drawing takes seconds, and a refusal should not. So `work` first runs with stand-ins for large draws, as
  // far as ReserveRun, and again in earnest if it took any and was not refused. It must have no effect until
  // then.
  absl::Status Rehearse(const std::function<absl::Status()>& work);
  // Whether the caller of this may take a stand-in.
  bool MayStandIn();

 private:
  absl::Status Resize(std::string_view what, Bytes bytes);

  const Users::Visit visit_;
  const YieldCallback interrupted_;
  const uint64_t seen_version_;
  const DeviceChoice device_;
  const std::thread::id thread_ = std::this_thread::get_id();
  Scheduler::Turn turn_;
  const YieldCallback yield_;
  Reservation memory_;
  Bytes wanted_;
  bool counts_ = false;
  bool rehearses_ = false;
  bool has_stand_ins_ = false;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_QUOTA_CALLER_H_
