#ifndef PULLBACK_CORE_ROLLOUT_BACKLOG_H_
#define PULLBACK_CORE_ROLLOUT_BACKLOG_H_

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>

#include "core/exec/future.h"

namespace pullback {

// Results that are used in order and a slice late, so that a GPU has the next slice to run while the host
// waits for them. An error drops the rest.
class Backlog {
 public:
  // `use` takes the result and returns a status. One that is ready is used now, after those before it.
  template <class T, class Use>
  absl::Status Add(Future<T> future, Use use) {
    const bool ready = future.ready();
    waiting_.emplace_back([future = std::move(future), use = std::move(use)]() mutable -> absl::Status {
      ASSIGN_OR_RETURN(T result, std::move(future).Get());
      return use(std::move(result));
    });
    return ready ? Settle() : absl::OkStatus();
  }

  // Uses those of the slice before this one.
  absl::Status EndSlice() {
    RETURN_IF_ERROR(UseFirst(earlier_));
    earlier_ = waiting_.size();
    return absl::OkStatus();
  }
  // Uses all.
  absl::Status Settle() { return UseFirst(waiting_.size()); }

 private:
  absl::Status UseFirst(size_t count) {
    for (earlier_ = 0; count > 0; --count) {
      const std::function<absl::Status()> first = std::move(waiting_.front());
      waiting_.pop_front();
      if (absl::Status status = first(); !status.ok()) {
        waiting_.clear();
        return status;
      }
    }
    return absl::OkStatus();
  }

  std::deque<std::function<absl::Status()>> waiting_;
  size_t earlier_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_BACKLOG_H_
