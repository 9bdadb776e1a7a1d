#ifndef PULLBACK_CLIENTS_CLI_SWEEP_DESIGNS_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_DESIGNS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback::cli {

struct Design {
  int64_t index = 0;
  std::vector<double> values;       // By column.
  std::vector<std::string> labels;  // By label.
};

// All the designs of a sweep, none of which is in memory.
struct Designs {
  std::vector<std::string> columns;  // As the server spells them.
  std::vector<std::string> labels;
  int64_t count = 0;
  std::string identity;  // Differs between two sets of the same columns that differ.
  // Indices must grow from call to call.
  std::function<absl::StatusOr<Design>(int64_t index)> at;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_DESIGNS_H_
