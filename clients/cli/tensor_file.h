#ifndef PULLBACK_CLIENTS_CLI_TENSOR_FILE_H_
#define PULLBACK_CLIENTS_CLI_TENSOR_FILE_H_

#include "clients/cli/field.h"
#include "clients/cpp/array.h"

namespace pullback::cli {

// The array of a map that has `file` or `files`. Each is a .npy file, a PNG or a JPEG, whatever its name.
client::Array ReadTensorFiles(const Field& field, const Record& record);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TENSOR_FILE_H_
