#ifndef PULLBACK_SERVER_COMMON_WIRE_VALUES_H_
#define PULLBACK_SERVER_COMMON_WIRE_VALUES_H_

// Settings and models as protobuf's JSON-like values.

#include <google/protobuf/struct.pb.h>

#include "core/scene/scene.h"

namespace pullback::wire {

ValueMap ReadStruct(const google::protobuf::Struct& fields);
google::protobuf::Value WriteValue(const Value& value);
google::protobuf::Struct WriteStruct(const ValueMap& values);

}  // namespace pullback::wire

#endif  // PULLBACK_SERVER_COMMON_WIRE_VALUES_H_
