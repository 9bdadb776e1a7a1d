#include "clients/cli/formats/schema_text.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "clients/cli/formats/quantities.h"

namespace pullback::cli {

// A count reads better as 1000000 than as 1e+06.
std::string FormatLimit(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e15;
  return whole ? absl::StrCat(static_cast<int64_t>(value)) : FormatNumber(value);
}

std::string FormatRange(const v1::Range& range) {
  const std::string min = FormatLimit(range.min());
  const std::string max = FormatLimit(range.max());
  if (range.has_min() && range.has_max()) {
    return absl::StrCat(range.exclusive_min() ? "> " : "", min, " to ", max);
  }
  if (range.has_min()) return (range.exclusive_min() ? "> " : ">= ") + min;
  return range.has_max() ? "<= " + max : "";
}

std::string FormatDefault(const v1::SettingSchema& setting) {
  const google::protobuf::Value& value = setting.default_value();
  if (value.has_number_value()) return FormatLimit(value.number_value());
  if (value.has_bool_value()) return value.bool_value() ? "true" : "false";
  if (value.has_null_value()) return "none";
  return value.has_string_value() ? value.string_value() : "required";
}

std::string FormatShape(const v1::TensorSchema& tensor, int optional_axes) {
  std::string axes;
  for (int i = 0; i < tensor.axes_size(); ++i) {
    absl::StrAppend(&axes, i > 0 ? ", " : "", tensor.axes(i), i < optional_axes ? "?" : "");
  }
  return absl::StrCat("[", axes, tensor.integer() ? "] int" : "]");
}

}  // namespace pullback::cli
