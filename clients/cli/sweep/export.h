#ifndef PULLBACK_CLIENTS_CLI_SWEEP_EXPORT_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_EXPORT_H_

// Writes a sweep's merged results to files.

#include <string>

#include "absl/status/status.h"
#include "clients/cli/sweep/results.h"

namespace pullback::cli {

// The heading of a cell: its path, less `design.` or `labels.` unless that is another column's.
std::string HeadingOf(const std::string& path);

// A row for each design that has a result, and a column for each number.
absl::Status WriteCsv(Results& results, const std::string& path);
// The lines as they are, in the order of their designs.
absl::Status WriteLines(Results& results, const std::string& path);
// An optimised design's best inputs, as `--inputs` reads them.
absl::Status WriteBestInputs(Results& results, const Results::Place& place, const std::string& path);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_EXPORT_H_
