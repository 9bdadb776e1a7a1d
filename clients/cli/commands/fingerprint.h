#ifndef PULLBACK_CLIENTS_CLI_COMMANDS_FINGERPRINT_H_
#define PULLBACK_CLIENTS_CLI_COMMANDS_FINGERPRINT_H_

#include <string>
#include <vector>

#include "google/protobuf/message.h"

namespace pullback::cli {

// In hexadecimal. Folders of earlier releases hold it, so the same arguments must always give the same.
std::string FingerprintOf(const google::protobuf::Message& request,
                          const std::vector<std::string>& more = {});

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_COMMANDS_FINGERPRINT_H_
