#include "server/common/wire_values.h"

#include <string>
#include <vector>

namespace pullback::wire {
namespace {

// The protobuf parser limits the depth.
Value ReadValue(const google::protobuf::Value& value) {
  if (value.has_number_value()) return value.number_value();
  if (value.has_string_value()) return value.string_value();
  if (value.has_bool_value()) return value.bool_value();
  if (value.has_struct_value()) return ReadStruct(value.struct_value());
  if (!value.has_list_value()) return {};
  std::vector<Value> items;
  for (const google::protobuf::Value& item : value.list_value().values()) items.push_back(ReadValue(item));
  return items;
}

}  // namespace

ValueMap ReadStruct(const google::protobuf::Struct& fields) {
  ValueMap values;
  for (const auto& [name, value] : fields.fields()) values[name] = ReadValue(value);
  return values;
}

google::protobuf::Value WriteValue(const Value& value) {
  google::protobuf::Value result;
  result.set_null_value(google::protobuf::NULL_VALUE);
  if (const auto* truth = std::get_if<bool>(&value)) result.set_bool_value(*truth);
  if (const auto* number = std::get_if<double>(&value)) result.set_number_value(*number);
  if (const auto* text = std::get_if<std::string>(&value)) result.set_string_value(*text);
  if (const auto* map = std::get_if<ValueMap>(&value)) *result.mutable_struct_value() = WriteStruct(*map);
  if (const auto* items = std::get_if<std::vector<Value>>(&value)) {
    google::protobuf::ListValue& list = *result.mutable_list_value();
    for (const Value& item : *items) *list.add_values() = WriteValue(item);
  }
  return result;
}

google::protobuf::Struct WriteStruct(const ValueMap& values) {
  google::protobuf::Struct result;
  for (const auto& [name, value] : values) (*result.mutable_fields())[name] = WriteValue(value);
  return result;
}

}  // namespace pullback::wire
