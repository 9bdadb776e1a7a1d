#ifndef PULLBACK_CLIENTS_CLI_SWEEP_TABLES_DESIGN_TABLE_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_TABLES_DESIGN_TABLE_H_

#include <string>

#include "absl/status/statusor.h"
#include "clients/cli/sweep/designs.h"
#include "clients/cli/sweep/tables/table_header.h"

namespace pullback::cli {

// Checks the whole of a CSV file. A later change to it changes no design.
absl::StatusOr<Designs> ReadDesignTable(const std::string& path, const Vocabulary& vocabulary);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_TABLES_DESIGN_TABLE_H_
