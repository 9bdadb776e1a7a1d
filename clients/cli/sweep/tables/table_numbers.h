#ifndef PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_NUMBERS_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace pullback::cli {

// The number in a cell with a decimal point or a decimal comma, if it is finite.
std::optional<double> ParseCell(std::string cell);

// Reads the numbers of one table, and makes sure that no mark in them could be between thousands.
class TableNumbers {
 public:
  struct Doubt {
    int64_t row;
    std::string cause;
  };

  // `usual_mark` goes with the table's separator.
  explicit TableNumbers(char usual_mark) : usual_mark_(usual_mark) {}

  absl::StatusOr<double> Read(const std::string& cell, int64_t row);
  // After the last cell.
  std::optional<Doubt> doubt() const { return is_sure_ ? std::nullopt : doubt_; }

 private:
  char usual_mark_;
  char mark_ = 0;
  std::string first_marked_;  // The cell and its row.
  bool is_sure_ = false;
  std::optional<Doubt> doubt_;
};

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_TABLES_TABLE_NUMBERS_H_
