#ifndef PULLBACK_CLIENTS_CLI_SWEEP_TABLES_CSV_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_TABLES_CSV_H_

#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback::cli {

// Reads a file a row at a time. It is in UTF-8, in UTF-16 with a byte-order mark, or in Windows-1252.
// Libraries that guess an encoding have too little to go on in a table, and take even UTF-8 for another.
class CsvReader {
 public:
  static absl::StatusOr<CsvReader> Open(const std::string& path);

  // Goes back to the first row.
  void Rewind(char separator);
  // The next row that has anything in it, with no spaces around its cells. Empty at the end.
  absl::StatusOr<std::vector<std::string>> Next();
  // The number that a spreadsheet gives that row.
  int64_t row() const { return row_; }

 private:
  std::unique_ptr<std::istream> stream_;
  std::streamoff start_ = 0;
  bool is_windows_1252_ = false;
  char separator_ = ',';
  int64_t row_ = 0;
};

// A cell that a spreadsheet shows as text, and never runs as a formula.
std::string CsvText(std::string_view text);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_TABLES_CSV_H_
