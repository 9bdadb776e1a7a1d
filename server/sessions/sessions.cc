#include "server/sessions/sessions.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

absl::Status SessionNotFound(const std::string& id) {
  return Error(absl::StatusCode::kNotFound, reason::kSessionNotFound,
               absl::StrCat("session_id \"", id, "\" names no session"),
               Violation{"session_id", id, "must name a session"});
}

}  // namespace

absl::Status Sessions::Add(std::shared_ptr<Session> session, int most) {
  const std::lock_guard lock(mutex_);
  ById& own = by_owner_[session->owner()];
  if (std::ssize(own) >= most) {
    return Error(absl::StatusCode::kResourceExhausted, reason::kTooMany,
                 absl::StrCat("this would be session ", own.size() + 1, ", but a user may have ", most,
                              " (--user-sessions); delete some"));
  }
  const std::string& id = session->id();
  own.emplace(id, std::move(session));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Session>> Sessions::Use(const std::string& owner,
                                                       const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto own = by_owner_.find(owner);
  if (own == by_owner_.end() || !own->second.contains(id)) return SessionNotFound(id);
  const std::shared_ptr<Session>& session = own->second.at(id);
  session->BeginUse();
  return std::shared_ptr<Session>(session.get(), [session](Session* /*same*/) { session->EndUse(); });
}

absl::Status Sessions::Delete(const std::string& owner, const std::string& id) {
  ById::node_type freed;  // After the lock is let go, so that freeing its tapes delays nobody.
  const std::lock_guard lock(mutex_);
  freed = by_owner_[owner].extract(id);
  return freed.empty() ? SessionNotFound(id) : absl::OkStatus();
}

Sessions::List Sessions::Of(const std::string& owner) const {
  List list;
  const std::lock_guard lock(mutex_);
  if (const auto own = by_owner_.find(owner); own != by_owner_.end()) {
    for (const auto& entry : own->second) list.push_back(entry.second);
  }
  return list;
}

Sessions::List Sessions::All() const {
  List list;
  const std::lock_guard lock(mutex_);
  for (const auto& own : by_owner_) {
    for (const auto& entry : own.second) list.push_back(entry.second);
  }
  return list;
}

Sessions::List Sessions::Expire(Session::Clock::time_point oldest) {
  List expired;
  const std::lock_guard lock(mutex_);
  for (auto& own : by_owner_) {
    std::erase_if(own.second, [&](const auto& entry) {
      const bool idle = entry.second->IdleSince(oldest);
      if (idle) expired.push_back(entry.second);
      return idle;
    });
  }
  return expired;
}

}  // namespace pullback
