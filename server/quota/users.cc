#include "server/quota/users.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/machine.h"

namespace pullback {
namespace {

absl::Status TooManyCalls(const char* holder, int limit, const char* flag) {
  return Error(absl::StatusCode::kResourceExhausted, reason::kTooMany,
               absl::StrCat("this would be open call ", limit + 1, ", but ", holder, " may have ", limit,
                            " (", flag, ")"));
}

}  // namespace

Users::Users(Limits limits, bool has_users, double device_memory) : limits_(limits) {
  if (limits_.host_memory == 0) limits_.host_memory = AvailableMemory() / 8 * 3;
  if (limits_.user_calls == 0)
    limits_.user_calls = has_users ? std::max(limits_.max_calls / 4, 1) : limits_.max_calls;
  if (limits_.jobs == 0) limits_.jobs = AvailableCores();
  const auto host_memory = static_cast<double>(limits_.host_memory);
  if (const auto bytes = static_cast<double>(limits_.user_memory); bytes > 0) {
    user_limit_ = {bytes, bytes};
  } else if (has_users) {
    user_limit_ = {std::floor(host_memory / 2), std::floor(device_memory / 2)};
  }
  // Each device holds its own limit.
  budget_ = std::make_shared<Budget>("the server", "--host-memory", Bytes{host_memory, kNoLimit});
}

int Users::open_calls() const {
  const std::lock_guard lock(mutex_);
  return calls_;
}

Users::Entry& Users::EntryOf(const std::string& name) {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
  const User user{name, std::make_shared<Budget>("a user", "--user-memory", user_limit_, budget_)};
  return entries_.emplace(name, Entry{user}).first->second;
}

const User& Users::Get(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return EntryOf(name).user;
}

absl::StatusOr<Users::Visit> Users::Enter(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (closed_) return ShuttingDown();
  Entry& entry = EntryOf(name);
  if (calls_ >= limits_.max_calls) return TooManyCalls("the server", limits_.max_calls, "--max-calls");
  if (entry.calls >= limits_.user_calls) return TooManyCalls("a user", limits_.user_calls, "--user-calls");
  ++calls_;
  ++entry.calls;
  lock.unlock();
  return Visit(&entry.user, [this, &entry](const User* /*user*/) {
    const std::lock_guard leaving(mutex_);
    --calls_;
    --entry.calls;
    call_ended_.notify_all();
  });
}

std::shared_ptr<Budget> Users::NewSessionBudget(const User& user) const {
  const double bytes = limits_.session_memory > 0 ? static_cast<double>(limits_.session_memory) : kNoLimit;
  return std::make_shared<Budget>("a session", "--session-memory", Bytes{bytes, bytes}, user.budget);
}

void Users::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

bool Users::closed() const {
  const std::lock_guard lock(mutex_);
  return closed_;
}

bool Users::WaitForCalls(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return call_ended_.wait_until(lock, deadline, [this] { return calls_ == 0; });
}

absl::Status ShuttingDown() {
  return Error(absl::StatusCode::kUnavailable, reason::kShuttingDown, "the server is shutting down");
}

}  // namespace pullback
