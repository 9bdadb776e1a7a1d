#ifndef PULLBACK_READER_TENSOR_FILE_H_
#define PULLBACK_READER_TENSOR_FILE_H_

#include "proto/array.h"
#include "reader/field.h"

namespace pullback::reader {

// The array of a map that has `file` or `files`. Each is a .npy or .npz file, a PNG, a JPEG or a mesh,
// whatever its name.
client::Array ReadTensorFiles(const Field& field, const Record& record);
// That of a bare name.
client::Array ReadTensorFile(const Field& name);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_TENSOR_FILE_H_
