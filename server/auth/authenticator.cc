#include "server/auth/authenticator.h"

#include <arpa/inet.h>
#include <openssl/pem.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/errors.h"
#include "server/common/files.h"

namespace pullback {
namespace {

bool IsLoopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET;
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]";
}

template <class Object>
struct Pem {
  std::string text;
  std::unique_ptr<Object, void (*)(Object*)> first;
};

// gRPC would report any fault in these as a port that it cannot listen on.
template <class Object>
absl::StatusOr<Pem<Object>> ReadPem(const std::string& flag, const std::string& path, const std::string& kind,
                                    Object* (*parse)(BIO*, Object**, pem_password_cb*, void*),
                                    void (*free)(Object*)) {
  const absl::StatusOr<std::string> text = ReadWholeFile(path);
  if (!text.ok()) return Prefixed(text.status(), flag + ": ");
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(text->c_str(), -1), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Pem<Object> pem{*text, {parse(source.get(), nullptr, no_password, nullptr), free}};
  if (pem.first == nullptr) return absl::InvalidArgumentError(flag + ": " + path + ": holds no " + kind);
  return pem;
}

absl::StatusOr<Pem<X509>> ReadCertificates(const std::string& flag, const std::string& path) {
  return ReadPem(flag, path, "certificate in PEM", PEM_read_bio_X509, X509_free);
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ReadTls(const AccessOptions& options, Log& log) {
  if (options.tls_cert.empty()) return MissingField("--tls-cert", " with --tls-key or --tls-client-ca");
  if (options.tls_key.empty()) return MissingField("--tls-key", " with --tls-cert");
  ASSIGN_OR_RETURN(const Pem<X509> chain, ReadCertificates("--tls-cert", options.tls_cert));
  ASSIGN_OR_RETURN(const Pem<EVP_PKEY> key,
                   ReadPem("--tls-key", options.tls_key, "private key in PEM with no password",
                           PEM_read_bio_PrivateKey, EVP_PKEY_free));
  if (X509_check_private_key(chain.first.get(), key.first.get()) != 1) {
    return absl::InvalidArgumentError("--tls-key: " + options.tls_key +
                                      ": is not the key of the first certificate in " + options.tls_cert);
  }
  if (X509_cmp_current_time(X509_get0_notAfter(chain.first.get())) < 0) {
    log.Write(LogLevel::kError, "certificate_expired",
              {{"message", "--tls-cert: " + options.tls_cert + " has expired, so clients will refuse it"}});
  }
  // A client with no certificate may connect, for the health check.
  grpc::SslServerCredentialsOptions tls(options.tls_client_ca.empty()
                                            ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                            : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_key_cert_pairs.push_back({key.text, chain.text});
  if (!options.tls_client_ca.empty()) {
    ASSIGN_OR_RETURN(const Pem<X509> roots, ReadCertificates("--tls-client-ca", options.tls_client_ca));
    tls.pem_root_certs = roots.text;
  }
  return grpc::SslServerCredentials(tls);
}

absl::Status Unauthenticated(const std::string& message) {
  return Error(absl::StatusCode::kUnauthenticated, reason::kUnauthenticated, message);
}

bool HasTls(const grpc::AuthContext* peer) {
  return peer != nullptr &&
         std::ranges::count(peer->FindPropertyValues(GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME),
                            grpc::string_ref(GRPC_SSL_TRANSPORT_SECURITY_TYPE)) > 0;
}

std::string CertifiedName(const grpc::AuthContext* peer) {
  if (peer == nullptr) return "";
  std::vector<grpc::string_ref> names = peer->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.empty()) names = peer->FindPropertyValues(GRPC_X509_SAN_PROPERTY_NAME);
  return names.empty() ? "" : std::string(names[0].data(), names[0].size());
}

}  // namespace

absl::StatusOr<Authenticator> Authenticator::Open(const AccessOptions& options, const std::string& host,
                                                  Log& log) {
  const bool exposed = !host.empty() && !IsLoopback(host);
  if (exposed && !options.has_users() && !options.allow_unauthenticated) {
    return absl::InvalidArgumentError("--listen: " + host +
                                      " is not loopback, so anyone who reaches it could use this server; add "
                                      "--token-file or --tls-client-ca, or else --allow-unauthenticated");
  }
  Authenticator authenticator;
  const bool tls = !(options.tls_cert.empty() && options.tls_key.empty() && options.tls_client_ca.empty());
  if (tls) {
    ASSIGN_OR_RETURN(authenticator.credentials_, ReadTls(options, log));
  }
  authenticator.needs_tls_ = tls;
  authenticator.needs_certificate_ = !options.tls_client_ca.empty();
  if (options.token_file.empty()) return authenticator;
  absl::StatusOr<std::unique_ptr<Tokens>> tokens = Tokens::Read(options.token_file);
  if (!tokens.ok()) return Prefixed(tokens.status(), "--token-file: ");
  authenticator.tokens_ = *std::move(tokens);
  if (exposed && !tls) {
    log.Write(LogLevel::kWarning, "no_tls",
              {{"message", "tokens cross the network in the clear; add --tls-cert"}});
  }
  return authenticator;
}

absl::StatusOr<std::string> Authenticator::Identify(const grpc::ServerContextBase& context) const {
  if (needs_tls_ && !HasTls(context.auth_context().get()))
    return Unauthenticated("this port serves only the health check");
  std::string name;
  if (needs_certificate_) {
    name = CertifiedName(context.auth_context().get());
    if (name.empty())
      return Unauthenticated("this server needs a client certificate with a name, and the call has none");
  }
  if (tokens_ == nullptr) return name;
  const auto header = context.client_metadata().find("authorization");
  if (header == context.client_metadata().end())
    return Unauthenticated("this server needs a bearer token, and the call has none");
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view value(header->second.data(), header->second.size());
  if (!absl::StartsWithIgnoreCase(value, kScheme))
    return Unauthenticated("the header `authorization` must be `Bearer TOKEN`");
  const std::optional<std::string> user =
      tokens_->UserOf(std::string(absl::StripAsciiWhitespace(value.substr(kScheme.size()))));
  if (!user) return Unauthenticated("the bearer token is not one of this server's");
  return *user;
}

void Authenticator::Refresh(Log& log) {
  if (tokens_ != nullptr) tokens_->Refresh(log);
}

}  // namespace pullback
