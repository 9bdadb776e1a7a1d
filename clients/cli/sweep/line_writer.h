#ifndef PULLBACK_CLIENTS_CLI_SWEEP_LINE_WRITER_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_LINE_WRITER_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/sweep/designs.h"
#include "pullback/v1/service.pb.h"

namespace pullback::cli {

// A line of JSON for each result in `response`, with its end. They are of the first of `designs`.
absl::StatusOr<std::vector<std::string>> FormatResultLines(const Designs& all, const std::string& stamp,
                                                           std::span<const Design> designs,
                                                           const v1::SweepHeader& header,
                                                           const v1::SweepResponse& response);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_LINE_WRITER_H_
