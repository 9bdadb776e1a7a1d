#include "clients/cpp/connection.h"

#include <arpa/inet.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace pullback::client {
namespace {

bool UsesTls(const ConnectOptions& options) {
  return options.tls || !(options.tls_ca.empty() && options.tls_cert.empty() && options.tls_key.empty());
}

bool IsOnThisMachine(const std::string& address) {
  const std::string host(absl::StripPrefix(address.substr(0, address.rfind(':')), "dns:///"));
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24U == IN_LOOPBACKNET;
  return absl::EqualsIgnoreCase(host, "localhost") || host == "[::1]" || address.starts_with("unix:");
}

// gRPC would report a fault in the file as a server that it cannot reach.
absl::Status ReadPem(const char* name, const std::string& path, const char* kind, std::string& text) {
  if (path.empty()) return absl::OkStatus();
  std::ifstream file(path);
  if (!file) return absl::InvalidArgumentError(absl::StrCat(name, ": cannot read ", path));
  text = (std::ostringstream() << file.rdbuf()).str();
  if (text.find(absl::StrCat(kind, "-----")) != std::string::npos &&
      text.find("ENCRYPTED") == std::string::npos)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, ": ", path, " must hold a ",
                                                 absl::AsciiStrToLower(kind), " in PEM, with no password"));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsOf(const ConnectOptions& options) {
  if (!UsesTls(options)) return grpc::InsecureChannelCredentials();
  if (options.tls_cert.empty() != options.tls_key.empty())
    return absl::InvalidArgumentError("tls_cert and tls_key must be given together");
  grpc::SslCredentialsOptions tls;
  absl::Status status = ReadPem("tls_ca", options.tls_ca, "CERTIFICATE", tls.pem_root_certs);
  status.Update(ReadPem("tls_cert", options.tls_cert, "CERTIFICATE", tls.pem_cert_chain));
  status.Update(ReadPem("tls_key", options.tls_key, "PRIVATE KEY", tls.pem_private_key));
  if (!status.ok()) return status;
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments ArgumentsFor(const std::string& address) {
  grpc::ChannelArguments arguments;
  // A proxy's loopback is not ours.
  if (IsOnThisMachine(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Pings keep a long silent call alive through routers, and find a server that has gone without a word.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // gRPC's own back-off grows to two minutes, and its shared pool would pass that on to a new client.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A restarted pod has a new address, which gRPC would look up only every 30 s.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return arguments;
}

}  // namespace

std::string WithAdvice(std::string cause, const ConnectOptions& options) {
  const auto says = [&](const char* words) { return cause.find(words) != std::string::npos; };
  if (says("Socket closed") || says("reset by peer"))
    return cause + (UsesTls(options) ? "; does it trust this client's certificate?" : "; does it serve TLS?");
  if (says("wrong version number")) return cause + "; it serves no TLS, so name no authority or certificate";
  if (says("certificate verify failed"))
    return cause + "; its certificate has expired, or is not from the authority that this client trusts";
  if (says("is not in peer certificate")) return cause + "; connect by a name that its certificate has";
  if (says("empty address list") && !options.tls_key.empty())
    return "is " + options.tls_key + " the key of " + options.tls_cert + "?";
  return cause;
}

absl::StatusOr<std::shared_ptr<Connection>> OpenConnection(const std::string& address,
                                                           const ConnectOptions& options) {
  std::string token(absl::StripAsciiWhitespace(options.token));
  if (!std::ranges::all_of(token, absl::ascii_isgraph))
    return absl::InvalidArgumentError("token must be one word of printable ASCII");
  if (!std::ranges::all_of(options.device, absl::ascii_isgraph))
    return absl::InvalidArgumentError("device must be auto, cpu or cuda");
  if (!token.empty() && !UsesTls(options) && !options.allow_plaintext_token && !IsOnThisMachine(address)) {
    return absl::InvalidArgumentError(absl::StrCat("the token would go to ", address,
                                                   " in clear text; use TLS (--tls or --tls-ca), or on a "
                                                   "network that you trust --allow-plaintext-token"));
  }
  const auto credentials = CredentialsOf(options);
  if (!credentials.ok()) return credentials.status();
  grpc::ChannelArguments arguments = ArgumentsFor(address);
  if (!options.authority.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, options.authority);
    arguments.SetSslTargetNameOverride(options.authority);
  }
  return std::make_shared<Connection>(grpc::CreateCustomChannel(address, *credentials, arguments),
                                      std::move(token), options.device);
}

}  // namespace pullback::client
