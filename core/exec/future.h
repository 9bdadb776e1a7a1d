#ifndef PULLBACK_CORE_EXEC_FUTURE_H_
#define PULLBACK_CORE_EXEC_FUTURE_H_

#include <functional>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/errors.h"

namespace pullback {

// A result that may still be on its way from a device. It may be dropped, but must not outlive its stream.
template <class T>
class [[nodiscard]] Future {
 public:
  Future(T value) : result_(std::move(value)) {}
  Future(absl::Status error) : result_(std::move(error)) {}
  Future(absl::StatusOr<T> result) : result_(std::move(result)) {}

  static Future From(std::function<absl::StatusOr<T>()> wait) { return Future(Waiting{}, std::move(wait)); }

  // Whether it was known at once, as it always is on the CPU.
  bool ready() const { return wait_ == nullptr; }
  absl::StatusOr<T> Get() && { return ready() ? std::move(result_) : wait_(); }

  // Calls `next` now if this is ready, and otherwise in Get.
  template <class U, class Next>
  Future<U> Then(Next next) && {
    const bool now = ready();
    auto both = [first = std::move(*this), next = std::move(next)]() mutable -> absl::StatusOr<U> {
      ASSIGN_OR_RETURN(T value, std::move(first).Get());
      return next(std::move(value));
    };
    return now ? Future<U>(both()) : Future<U>::From(std::move(both));
  }

 private:
  struct Waiting {};
  Future(Waiting /*tag*/, std::function<absl::StatusOr<T>()> wait) : wait_(std::move(wait)) {}

  absl::StatusOr<T> result_;
  std::function<absl::StatusOr<T>()> wait_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_FUTURE_H_
