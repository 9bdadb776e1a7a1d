#ifndef PULLBACK_READER_TENSOR_READER_H_
#define PULLBACK_READER_TENSOR_READER_H_

#include "proto/array.h"
#include "reader/field.h"

namespace pullback::reader {

// A number, or nested lists of numbers.
client::Array ReadArray(const Field& field);

// As ReadArray, or files, or seeded draws for the server to make.
v1::Tensor ReadTensor(const Field& field);

// A map from names to tensors.
client::Tensors ReadTensors(const Field& field);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_TENSOR_READER_H_
