#ifndef PULLBACK_SERVER_AUTH_AUTHENTICATOR_H_
#define PULLBACK_SERVER_AUTH_AUTHENTICATOR_H_

// Who may call: TLS, clients' certificates and bearer tokens.

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/tokens.h"
#include "server/common/options.h"
#include "server/telemetry/log.h"

namespace pullback {

class Authenticator {
 public:
  // Reads the files, and refuses to leave `host` open to a network unless the options say so.
  static absl::StatusOr<Authenticator> Open(const AccessOptions& options, const std::string& host, Log& log);

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }
  // The caller's name, which is empty on a server with no users. Safe on any thread.
  absl::StatusOr<std::string> Identify(const grpc::ServerContextBase& context) const;
  void Refresh(Log& log);

 private:
  std::shared_ptr<grpc::ServerCredentials> credentials_ = grpc::InsecureServerCredentials();
  bool needs_tls_ = false;
  bool needs_certificate_ = false;
  std::unique_ptr<Tokens> tokens_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_AUTH_AUTHENTICATOR_H_
