#ifndef PULLBACK_CLIENTS_CPP_CONNECT_OPTIONS_H_
#define PULLBACK_CLIENTS_CPP_CONNECT_OPTIONS_H_

#include <chrono>
#include <stop_token>
#include <string>

namespace pullback::client {

// By default a connection is in plain text, with no token.
struct ConnectOptions {
  std::chrono::milliseconds timeout = std::chrono::seconds(5);  // For the server's first answer.
  std::string token = {};                                       // A bearer token.
  bool tls = false;  // Trusts the system's authorities. Each of the files below implies it.
  // Paths of PEM files: the authorities to trust instead, and this client's certificate and its key.
  std::string tls_ca = {};
  std::string tls_cert = {};
  std::string tls_key = {};
  // The name that the server's certificate must have, if the address is only one of that name's.
  std::string authority = {};
  std::stop_token stop = {};  // Ends the wait for the first answer.
  // Lets the token go beyond this machine with no TLS, where anyone on the way can read it.
  bool allow_plaintext_token = false;
  std::string device = "auto";  // Or cpu or cuda, for all its calls.
};

}  // namespace pullback::client

#endif  // PULLBACK_CLIENTS_CPP_CONNECT_OPTIONS_H_
