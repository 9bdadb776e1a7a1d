#include "core/scene/domain.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

constexpr double kMaxCellsOnASide = 1 << 16;
// Of a cell. So much of a side is taken for the rounding of a whole number of cells.
constexpr double kSlack = 1e-6;

absl::StatusOr<double> NumberOf(const std::string& field, const Value& value) {
  const auto* const number = std::get_if<double>(&value);
  if (number != nullptr && std::isfinite(*number)) return *number;
  return Violates(reason::kInvalidValue, field, "no finite number", "must be one");
}

absl::StatusOr<std::vector<double>> CornerOf(const std::string& field, const Value& value) {
  const auto* const list = std::get_if<std::vector<Value>>(&value);
  if (list == nullptr || list->empty() || list->size() > 3)
    return Violates(reason::kInvalidValue, field, "no corner", "must be a list of 1 to 3 numbers");
  std::vector<double> corner;
  for (const Value& item : *list) {
    ASSIGN_OR_RETURN(const double number, NumberOf(absl::StrCat(field, "[", corner.size(), "]"), item));
    corner.push_back(number);
  }
  return corner;
}

}  // namespace

absl::StatusOr<GridDomain> ReadDomain(const std::string& field, const Value& value) {
  const auto* const parts = std::get_if<ValueMap>(&value);
  if (parts == nullptr)
    return Violates(reason::kInvalidValue, field, "no map", "must be {low: [...], high: [...], cell: size}");
  const std::vector<std::string> keys = {"low", "high", "cell"};
  for (const auto& entry : *parts) {
    if (std::ranges::count(keys, entry.first) == 0)
      return UnknownName(field, entry.first, "key of a domain", keys);
  }
  for (const std::string& key : keys) {
    if (!parts->contains(key)) return MissingField(absl::StrCat(field, ".", key));
  }
  GridDomain domain;
  ASSIGN_OR_RETURN(domain.low, CornerOf(field + ".low", parts->at("low")));
  ASSIGN_OR_RETURN(domain.high, CornerOf(field + ".high", parts->at("high")));
  ASSIGN_OR_RETURN(domain.cell, NumberOf(field + ".cell", parts->at("cell")));
  if (domain.cell < 1e-12 || domain.cell > 1e12)
    return InvalidValue(field + ".cell", domain.cell, "must be from 1e-12 to 1e12");
  if (domain.high.size() != domain.low.size())
    return Violates(reason::kWrongShape, field + ".high", absl::StrCat("of length ", domain.high.size()),
                    "must be as long as `low`");
  for (size_t axis = 0; axis < domain.low.size(); ++axis) {
    const double cells = (domain.high[axis] - domain.low[axis]) / domain.cell;
    if (!(cells >= 1 - kSlack && cells <= kMaxCellsOnASide)) {
      return InvalidValue(
          absl::StrCat(field, ".high[", axis, "]"), domain.high[axis],
          absl::StrCat("must be 1 to ", kMaxCellsOnASide, " cells beyond `low`, and not ", cells));
    }
    domain.cells.push_back(static_cast<int64_t>(std::ceil(cells - kSlack)));
  }
  return domain;
}

GridDomain DomainOf(const Problem& problem, const std::string& setting) {
  return ReadDomain(setting, problem.settings.at(setting)).value();
}

absl::Status CheckDomains(const Problem& problem) {
  for (const SettingSpec& setting : problem.schema->settings) {
    if (setting.type != SettingType::kDomain || !problem.settings.contains(setting.name)) continue;
    const GridDomain domain = DomainOf(problem, setting.name);
    const std::string field = "settings." + setting.name;
    if (const auto axes = problem.sizes.find("D");
        axes != problem.sizes.end() && axes->second != std::ssize(domain.low)) {
      return Violates(reason::kWrongShape, field + ".low", absl::StrCat("of length ", domain.low.size()),
                      absl::StrCat("must have D = ", axes->second, " numbers"));
    }
    const double most_cells = problem.dtype() == DType::kFloat32 ? 2 * kMaxCellsOnASide : 1e12;
    for (size_t axis = 0; axis < domain.low.size(); ++axis) {
      if (std::abs(domain.low[axis]) <= most_cells * domain.cell) continue;
      return InvalidValue(absl::StrCat(field, ".low[", axis, "]"), domain.low[axis],
                          absl::StrCat("must be within ", most_cells, " cells of 0 in this precision"));
    }
  }
  return absl::OkStatus();
}

}  // namespace pullback
