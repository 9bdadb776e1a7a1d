#ifndef PULLBACK_READER_TOOL_READER_H_
#define PULLBACK_READER_TOOL_READER_H_

#include "proto/array.h"
#include "reader/field.h"

namespace pullback::reader {

// The key `tools`, as the inputs `tool_shape`, `tool_size` and so on that it stands for.
client::Tensors ReadTools(const Field& field);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_TOOL_READER_H_
