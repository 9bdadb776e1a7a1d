#ifndef PULLBACK_CLIENTS_CLI_TENSOR_READER_H_
#define PULLBACK_CLIENTS_CLI_TENSOR_READER_H_

#include "clients/cli/field.h"
#include "clients/cpp/array.h"

namespace pullback::cli {

// A number, or nested lists of numbers.
client::Array ReadArray(const Field& field);

// As ReadArray, or files, or seeded draws for the server to make.
v1::Tensor ReadTensor(const Field& field);

// A map from names to tensors.
client::Tensors ReadTensors(const Field& field);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_TENSOR_READER_H_
