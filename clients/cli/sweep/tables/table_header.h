#ifndef PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_HEADER_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_HEADER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cli/sweep/tables/csv.h"
#include "reader/spelling.h"

namespace pullback::cli {

// What a scene lets a column mean.
struct Vocabulary {
  reader::Names inputs;
  reader::Names settings;
};

struct TableHeader {
  struct Column {
    std::string name;  // For an input, as the server spells it. Empty if it has no heading.
    bool is_input = false;
    std::string suspicion;  // Why a label must not have numbers under it, if it looks meant to set something.
  };

  std::vector<Column> columns;
  char usual_decimal_mark = 0;  // None if the separator does not tell.
  bool has_comments = false;    // It is one itself, as numpy.savetxt writes it.
};

// Finds the separator and the header, and leaves `reader` after it. An error's message starts with its row.
absl::StatusOr<TableHeader> ReadTableHeader(CsvReader& reader, const Vocabulary& vocabulary);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_HEADER_H_
