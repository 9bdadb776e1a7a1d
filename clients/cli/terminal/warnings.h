#ifndef PULLBACK_CLIENTS_CLI_TERMINAL_WARNINGS_H_
#define PULLBACK_CLIENTS_CLI_TERMINAL_WARNINGS_H_

#include "pullback/v1/report.pb.h"

namespace pullback::cli {

// A line for each, on standard error.
void PrintWarnings(const v1::Report& report);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TERMINAL_WARNINGS_H_
