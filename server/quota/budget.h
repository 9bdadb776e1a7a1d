#ifndef PULLBACK_SERVER_QUOTA_BUDGET_H_
#define PULLBACK_SERVER_QUOTA_BUDGET_H_

// Counts memory against nested limits: a session's inside its user's, inside the server's.

#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace pullback {

inline constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// In doubles, which hold every real size exactly, and which no product of absurd sizes overflows.
struct Bytes {
  double host = 0;
  double device = 0;
};

// Safe to share between threads.
class Budget {
 public:
  // Errors say "`holder` may take", and name `flag`.
  Budget(std::string holder, std::string flag, Bytes limit, std::shared_ptr<Budget> parent = nullptr);

  Bytes limit() const { return limit_; }
  Bytes used() const;
  // What is left under the tightest limit.
  Bytes Room() const;

 private:
  friend class Reservation;

  // These two need the lock, and go up through the parents.
  absl::Status CheckRoom(std::string_view what, Bytes held, Bytes wanted) const;
  void Move(Bytes from, Bytes to);

  const std::string holder_;
  const std::string flag_;
  const Bytes limit_;
  const std::shared_ptr<Budget> parent_;
  const std::shared_ptr<std::mutex> mutex_;  // One for the whole tree.
  Bytes used_;
};

// A part of a budget, which it gives back at its end. For one thread at a time.
class Reservation {
 public:
  explicit Reservation(std::shared_ptr<Budget> budget) : budget_(std::move(budget)) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { Force({}); }

  const Budget& budget() const { return *budget_; }
  Bytes held() const { return held_; }

  // Holds `bytes` in all. If they do not fit, nothing changes, and the error says that `what` needs them.
  absl::Status Resize(std::string_view what, Bytes bytes);
  // Whatever the limits: for memory that is there already.
  void Force(Bytes bytes);
  // Goes on in another budget of the same tree, if it fits there.
  absl::Status MoveTo(std::string_view what, std::shared_ptr<Budget> budget);

 private:
  std::shared_ptr<Budget> budget_;
  Bytes held_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_QUOTA_BUDGET_H_
