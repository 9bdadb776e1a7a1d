#ifndef PULLBACK_CLIENTS_CLI_SWEEP_RESULT_LINE_H_
#define PULLBACK_CLIENTS_CLI_SWEEP_RESULT_LINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pullback::cli {

// One design's line of JSON, read back.
struct ResultLine {
  struct Cell {
    std::string path;  // Such as `outputs.x[0][1]`.
    std::string text;
    bool is_number;
  };

  int64_t index = -1;
  std::string status;
  std::string stamp;
  std::vector<Cell> cells;
};

// Empty unless it is a whole line of a result. Only the top level's cells are kept, unless `deep`.
// The warnings are one cell, with spaces between them.
std::optional<ResultLine> ParseResultLine(std::string_view text, bool deep);

// The JSON of a line's member that is a map of tensors. Empty if it has none.
std::string MemberOf(std::string_view text, const char* key);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_SWEEP_RESULT_LINE_H_
