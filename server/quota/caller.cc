#include "server/quota/caller.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"

namespace pullback {
namespace {

constexpr double kFreeBytes = 64 << 10;
// Filling this much takes longer than a call may stay in the quick lane.
constexpr double kLongBytes = 256 << 20;
constexpr int64_t kNumbersWorthATurn = 1 << 16;

}  // namespace

Caller::Caller(Users::Visit visit, Scheduler& scheduler, YieldCallback interrupted, uint64_t seen_version,
               DeviceChoice device)
    : visit_(std::move(visit)),
      interrupted_(std::move(interrupted)),
      seen_version_(seen_version),
      device_(device),
      turn_(scheduler, visit_->name),
      // A thread that helps with a step must not wait, since the call's own would spin for it.
      yield_([this] {
        return std::this_thread::get_id() == thread_ ? turn_.Take(interrupted_) : interrupted_();
      }),
      memory_(visit_->budget) {}

absl::Status Caller::Resize(std::string_view what, Bytes bytes) {
  counts_ = counts_ || bytes.host > kFreeBytes;
  if (counts_) RETURN_IF_ERROR(memory_.Resize(what, bytes));
  wanted_ = bytes;
  if (bytes.host > kLongBytes) turn_.MarkLong();
  return absl::OkStatus();
}

absl::Status Caller::Reserve(std::string_view what, double host_bytes) {
  return Resize(what, {wanted_.host + host_bytes, wanted_.device});
}

AdmitNumbers Caller::NumbersOf(std::string what) {
  return [this, what = std::move(what)](int64_t count) {
    RETURN_IF_ERROR(Reserve(what, static_cast<double>(count) * sizeof(double)));
    return count >= kNumbersWorthATurn ? yield_() : absl::OkStatus();
  };
}

absl::Status Caller::ReserveRun(Bytes bytes) {
  counts_ = true;
  rehearses_ = false;
  RETURN_IF_ERROR(Resize("the simulation", {wanted_.host + bytes.host, wanted_.device + bytes.device}));
  return has_stand_ins_ ? absl::AbortedError("the rehearsal is over") : absl::OkStatus();
}

absl::Status Caller::Rehearse(const std::function<absl::Status()>& work) {
  const Bytes before = wanted_;
  rehearses_ = true;
  absl::Status status = work();
  rehearses_ = false;
  // Any other fault may be the stand-ins' own.
  if (!std::exchange(has_stand_ins_, false) || absl::IsResourceExhausted(status)) return status;
  KeepOnly(before);
  return work();
}

bool Caller::MayStandIn() {
  has_stand_ins_ = has_stand_ins_ || rehearses_;
  return rehearses_;
}

void Caller::KeepOnly(Bytes bytes) {
  wanted_ = {std::min(wanted_.host, bytes.host), std::min(wanted_.device, bytes.device)};
  if (counts_) memory_.Force(wanted_);
}

absl::Status Caller::ChargeTo(std::shared_ptr<Budget> session) {
  return memory_.MoveTo("the request", std::move(session));
}

}  // namespace pullback
