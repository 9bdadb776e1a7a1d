#include "server/quota/budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

// Sums of whole numbers below 2^53 are exact, so what is given back cancels what was taken.
Bytes Whole(Bytes bytes) { return {std::ceil(bytes.host), std::ceil(bytes.device)}; }

}  // namespace

Budget::Budget(std::string holder, std::string flag, Bytes limit, std::shared_ptr<Budget> parent)
    : holder_(std::move(holder)),
      flag_(std::move(flag)),
      limit_(limit),
      parent_(std::move(parent)),
      mutex_(parent_ != nullptr ? parent_->mutex_ : std::make_shared<std::mutex>()) {}

Bytes Budget::used() const {
  const std::lock_guard lock(*mutex_);
  return used_;
}

Bytes Budget::Room() const {
  const std::lock_guard lock(*mutex_);
  Bytes room{kNoLimit, kNoLimit};
  for (const Budget* budget = this; budget != nullptr; budget = budget->parent_.get()) {
    room.host = std::min(room.host, budget->limit_.host - budget->used_.host);
    room.device = std::min(room.device, budget->limit_.device - budget->used_.device);
  }
  return room;
}

absl::Status Budget::CheckRoom(std::string_view what, Bytes held, Bytes wanted) const {
  for (const auto& [kind, part] : {std::pair{"host", &Bytes::host}, {"device", &Bytes::device}}) {
    const double others = used_.*part - held.*part;
    if (wanted.*part <= held.*part || others + wanted.*part <= limit_.*part) continue;
    return Error(
        absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
        absl::StrFormat("%s needs %.0f bytes of %s memory, but %s may take %.0f (%s), of which %.0f "
                        "are in use",
                        std::string(what), wanted.*part, kind, holder_, limit_.*part, flag_, others));
  }
  return parent_ != nullptr ? parent_->CheckRoom(what, held, wanted) : absl::OkStatus();
}

void Budget::Move(Bytes from, Bytes to) {
  used_.host += to.host - from.host;
  used_.device += to.device - from.device;
  if (parent_ != nullptr) parent_->Move(from, to);
}

absl::Status Reservation::Resize(std::string_view what, Bytes bytes) {
  bytes = Whole(bytes);
  const std::lock_guard lock(*budget_->mutex_);
  RETURN_IF_ERROR(budget_->CheckRoom(what, held_, bytes));
  budget_->Move(std::exchange(held_, bytes), bytes);
  return absl::OkStatus();
}

void Reservation::Force(Bytes bytes) {
  bytes = Whole(bytes);
  const std::lock_guard lock(*budget_->mutex_);
  budget_->Move(std::exchange(held_, bytes), bytes);
}

absl::Status Reservation::MoveTo(std::string_view what, std::shared_ptr<Budget> budget) {
  const std::lock_guard lock(*budget->mutex_);
  budget_->Move(held_, {});
  absl::Status fits = budget->CheckRoom(what, {}, held_);
  if (fits.ok()) budget_.swap(budget);
  budget_->Move({}, held_);
  return fits;
}

}  // namespace pullback
