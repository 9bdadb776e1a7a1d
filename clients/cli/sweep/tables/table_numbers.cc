#include "clients/cli/sweep/tables/table_numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace pullback::cli {
namespace {

std::string Shown(const std::string& cell) { return "`" + cell.substr(0, 40) + "`"; }

// As 1,250 and -30.000 are, and 0,125 and 1,25 are not.
bool MayBeThousands(const std::string& cell, size_t mark) {
  const size_t first = cell.find_first_of("0123456789");
  return first < mark && mark - first <= 3 && cell[first] != '0' && cell.size() == mark + 4 &&
         cell.find_first_of("eE") == std::string::npos;
}

}  // namespace

std::optional<double> ParseCell(std::string cell) {
  constexpr char kMinusSign[] = "\xE2\x88\x92";
  if (cell.starts_with(kMinusSign)) cell.replace(0, sizeof(kMinusSign) - 1, "-");
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.erase(0, 1);
  std::ranges::replace(cell, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error != std::errc() || end != cell.data() + cell.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

absl::StatusOr<double> TableNumbers::Read(const std::string& cell, int64_t row) {
  if (cell.empty()) return absl::InvalidArgumentError("is empty, but must be a number");
  const std::optional<double> value = ParseCell(cell);
  if (!value && std::ranges::none_of(cell, absl::ascii_isdigit))
    return absl::InvalidArgumentError(
        "is " + Shown(cell) + ", but must be a finite number. If the column is only a label, rename it");
  if (!value) {
    return absl::InvalidArgumentError(
        "is " + Shown(cell) + ", but must be a finite number, with no unit and no mark between thousands");
  }
  const size_t mark = cell.find_first_of(".,");
  if (mark == std::string::npos) return *value;
  if (mark_ == 0) {
    mark_ = cell[mark];
    first_marked_ = absl::StrCat(Shown(cell), " in row ", row);
    doubt_ = {row, Shown(cell) + " may have a decimal mark or one between thousands; write it as " +
                       Shown(cell + "0") + " or " + Shown(cell.substr(0, mark) + cell.substr(mark + 1))};
  }
  if (cell[mark] != mark_) {
    return absl::InvalidArgumentError("is " + Shown(cell) + ", but " + first_marked_ +
                                      " has the other decimal mark; use one, and none between thousands");
  }
  is_sure_ = is_sure_ || mark_ == usual_mark_ || !MayBeThousands(cell, mark);
  return *value;
}

}  // namespace pullback::cli
