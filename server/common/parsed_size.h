#ifndef PULLBACK_SERVER_COMMON_PARSED_SIZE_H_
#define PULLBACK_SERVER_COMMON_PARSED_SIZE_H_

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

namespace pullback {

// An upper estimate of the memory that `size` bytes take once they are parsed as `type` and converted. Two
// bytes can stand for a message of hundreds, so this is found before they are parsed.
double ParsedSize(const google::protobuf::Descriptor& type, google::protobuf::io::ZeroCopyInputStream& bytes,
                  int size);

}  // namespace pullback

#endif  // PULLBACK_SERVER_COMMON_PARSED_SIZE_H_
