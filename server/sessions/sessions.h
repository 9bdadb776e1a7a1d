#ifndef PULLBACK_SERVER_SESSIONS_SESSIONS_H_
#define PULLBACK_SERVER_SESSIONS_SESSIONS_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/sessions/session.h"

namespace pullback {

// All of a server's sessions, by owner. To a user, another's session is one that does not exist.
class Sessions {
 public:
  using List = std::vector<std::shared_ptr<Session>>;

  // Fails if its owner has `most` already.
  absl::Status Add(std::shared_ptr<Session> session, int most);
  // The session does not expire while the result is held.
  absl::StatusOr<std::shared_ptr<Session>> Use(const std::string& owner, const std::string& id) const;
  absl::Status Delete(const std::string& owner, const std::string& id);
  // In the order of their ids.
  List Of(const std::string& owner) const;
  List All() const;
  // Takes out those that no call has used since `oldest`.
  List Expire(Session::Clock::time_point oldest);

 private:
  using ById = std::map<std::string, std::shared_ptr<Session>>;

  mutable std::mutex mutex_;
  std::map<std::string, ById> by_owner_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_SESSIONS_H_
