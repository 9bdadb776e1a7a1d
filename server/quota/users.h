#ifndef PULLBACK_SERVER_QUOTA_USERS_H_
#define PULLBACK_SERVER_QUOTA_USERS_H_

// Who is using the server: each user's budget and open calls. With no authentication all are one user, "".

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "server/common/options.h"
#include "server/quota/budget.h"

namespace pullback {

struct User {
  std::string name;
  std::shared_ptr<Budget> budget;
};

// Safe to share between threads.
class Users {
 public:
  // Counts as an open call of its user for as long as it lasts.
  using Visit = std::shared_ptr<const User>;

  // Works out the limits that were left at 0. `device_memory` is that of all GPUs, or else of the CPU.
  Users(Limits limits, bool has_users, double device_memory);

  const Limits& limits() const { return limits_; }
  Bytes user_limit() const { return user_limit_; }
  const Budget& budget() const { return *budget_; }
  int open_calls() const;

  const User& Get(const std::string& name);
  absl::StatusOr<Visit> Enter(const std::string& name);
  std::shared_ptr<Budget> NewSessionBudget(const User& user) const;

  // From now on Enter fails.
  void Close();
  bool closed() const;
  // Returns whether all calls ended in time.
  bool WaitForCalls(std::chrono::steady_clock::time_point deadline);

 private:
  struct Entry {
    User user;
    int calls = 0;
  };

  Entry& EntryOf(const std::string& name);  // Needs the lock.

  Limits limits_;
  Bytes user_limit_{kNoLimit, kNoLimit};
  std::shared_ptr<Budget> budget_;
  mutable std::mutex mutex_;
  std::condition_variable call_ended_;
  std::map<std::string, Entry> entries_;
  int calls_ = 0;
  bool closed_ = false;
};

// What a call gets from a server that is stopping.
absl::Status ShuttingDown();

}  // namespace pullback

#endif  // PULLBACK_SERVER_QUOTA_USERS_H_
