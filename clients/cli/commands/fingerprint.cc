#include "clients/cli/commands/fingerprint.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/escaping.h"
#include "server/common/digest.h"

namespace pullback::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2 };

void AppendVarint(uint64_t number, std::string& bytes) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

void AppendDelimited(const FieldDescriptor& field, const std::string& value, std::string& bytes) {
  AppendVarint(field.number() << 3 | kDelimited, bytes);
  AppendVarint(value.size(), bytes);
  bytes += value;
}

// `index` is that of an item, or -1 for a field that is not repeated. The contract has no other types.
void AppendNumber(const Message& message, const FieldDescriptor* field, int index, std::string& bytes) {
  const google::protobuf::Reflection& of = *message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      const double number =
          index < 0 ? of.GetDouble(message, field) : of.GetRepeatedDouble(message, field, index);
      bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
      return;
    }
    case FieldDescriptor::CPPTYPE_INT64:
      return AppendVarint(
          index < 0 ? of.GetInt64(message, field) : of.GetRepeatedInt64(message, field, index), bytes);
    case FieldDescriptor::CPPTYPE_UINT64:
      return AppendVarint(of.GetUInt64(message, field), bytes);
    case FieldDescriptor::CPPTYPE_BOOL:
      return AppendVarint(of.GetBool(message, field) ? 1 : 0, bytes);
    default:
      return AppendVarint(of.GetEnumValue(message, field), bytes);
  }
}

// One of the forms that the wire format allows, since no version of protobuf promises another's: fields by
// number, numbers packed, and maps by key with both halves of each entry.
std::string CanonicalBytes(const Message& message) {
  const google::protobuf::Reflection& of = *message.GetReflection();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  std::vector<const FieldDescriptor*> fields;
  of.ListFields(message, &fields);
  if (type.map_key() != nullptr) fields = {type.map_key(), type.map_value()};
  std::string bytes;
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? of.FieldSize(message, field) : 1;
    if (field->message_type() != nullptr) {
      std::vector<const Message*> parts(count);
      for (int i = 0; i < count; ++i)
        parts[i] =
            field->is_repeated() ? &of.GetRepeatedMessage(message, field, i) : &of.GetMessage(message, field);
      if (const FieldDescriptor* const key = field->message_type()->map_key())
        std::ranges::sort(
            parts, {}, [&](const Message* entry) { return entry->GetReflection()->GetString(*entry, key); });
      for (const Message* part : parts) AppendDelimited(*field, CanonicalBytes(*part), bytes);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      for (int i = 0; i < count; ++i)
        AppendDelimited(
            *field,
            field->is_repeated() ? of.GetRepeatedString(message, field, i) : of.GetString(message, field),
            bytes);
    } else if (field->is_repeated()) {
      std::string packed;
      for (int i = 0; i < count; ++i) AppendNumber(message, field, i, packed);
      AppendDelimited(*field, packed, bytes);
    } else {
      AppendVarint(
          field->number() << 3 | (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE ? kFixed64 : kVarint),
          bytes);
      AppendNumber(message, field, -1, bytes);
    }
  }
  return bytes;
}

}  // namespace

std::string FingerprintOf(const Message& request, const std::vector<std::string>& more) {
  Digest digest;
  digest.Add(Digest::Of(CanonicalBytes(request)));
  for (const std::string& part : more) digest.Add(Digest::Of(part));
  return absl::BytesToHexString(digest.Finish());
}

}  // namespace pullback::cli
