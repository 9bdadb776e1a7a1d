#ifndef PULLBACK_CLIENTS_CLI_SWEEP_TABLES_COLUMN_NAMES_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_TABLES_COLUMN_NAMES_H_

#include <optional>
#include <string>
#include <vector>

#include "reader/spelling.h"

namespace pullback::cli {

struct ColumnName {
  std::string input;
  std::vector<std::string> indices;  // Digits, or *.

  std::string Text() const;
};

// Reads `x[0][1]`, `X [0, 1]` or `Tangential loss`. Empty unless it names exactly one of `inputs`.
std::optional<ColumnName> ParseColumnName(const std::string& text, const reader::Names& inputs);

// The input that `text` was probably meant to name, though it does not.
std::optional<std::string> NearestInput(const std::string& text, const reader::Names& inputs);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_TABLES_COLUMN_NAMES_H_
