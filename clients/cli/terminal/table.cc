#include "clients/cli/terminal/table.h"

#include <algorithm>

namespace pullback::cli {
namespace {

// Counts UTF-8 characters, not bytes.
size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string FormatTable(const Table& rows) {
  constexpr size_t kGap = 2;
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; !rows.empty() && column < rows[0].size(); ++column) {
    size_t width = 0;
    for (size_t row = 1; row < rows.size(); ++row) width = std::max(width, Width(rows[row][column]));
    if (width == 0) continue;
    width = std::max(width, Width(rows[0][column]));
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = rows[row][column];
      lines[row].append(cell).append(width + kGap - Width(cell), ' ');
    }
  }
  std::string text;
  for (const std::string& line : lines) text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  return text;
}

}  // namespace pullback::cli
