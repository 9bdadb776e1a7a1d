#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SCHEMA_TEXT_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SCHEMA_TEXT_H_

// The parts of a simulator's description, as people read them.

#include <string>

#include "pullback/v1/schema.pb.h"

namespace pullback::cli {

std::string FormatLimit(double value);
// Empty if both ends are open.
std::string FormatRange(const v1::Range& range);
std::string FormatDefault(const v1::SettingSchema& setting);
// The first `optional_axes` are marked with ?.
std::string FormatShape(const v1::TensorSchema& tensor, int optional_axes);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SCHEMA_TEXT_H_
