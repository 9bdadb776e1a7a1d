#ifndef PULLBACK_CLIENTS_CLI_FORMATS_NUMBER_LISTS_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_NUMBER_LISTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/array.h"

namespace pullback::cli {

// JSON with its lists read apart from the rest, because a document takes hundreds of bytes for each number.
struct LiftedLists {
  std::string rest;  // It has `[k]` in place of arrays[k], and the same line numbers.
  std::vector<client::Array> arrays;
};

// Empty unless `text` looks like a JSON object whose every list is a rectangular one of numbers.
std::optional<LiftedLists> LiftNumberLists(std::string_view text);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_NUMBER_LISTS_H_
