#ifndef PULLBACK_CLIENTS_CLI_TERMINAL_TABLE_H_
#define PULLBACK_CLIENTS_CLI_TERMINAL_TABLE_H_

#include <string>
#include <vector>

namespace pullback::cli {

using Table = std::vector<std::vector<std::string>>;

// Aligns the columns of rows of one length. The first row is the heading; a column with nothing under its
// heading is left out.
std::string FormatTable(const Table& rows);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TERMINAL_TABLE_H_
