#include "server/common/parsed_size.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

namespace pullback {
namespace {

using google::protobuf::FieldDescriptor;

// The lowest three bits of a tag. The others are the field's number.
enum WireType { kVarint, kFixed64, kLengthDelimited, kStartGroup, kEndGroup, kFixed32 };

constexpr double kFieldBytes = 64;
constexpr double kMessageBytes = 512;
// A byte may be an int64, in a list that has doubled, and in two copies of it.
constexpr double kBytesPerPackedByte = 32;
constexpr int kMaxDepth = 100;  // The parser's own.

// Returns false where the parser will fail too, having taken at most `total`.
bool Add(const google::protobuf::Descriptor& type, google::protobuf::io::CodedInputStream& input, int depth,
         double& total) {
  int groups = 0;  // Open ones, all of whose fields are unknown.
  while (const uint32_t tag = input.ReadTag()) {
    total += kFieldBytes;
    const uint32_t wire_type = tag % 8;
    if (uint64_t number = 0; wire_type == kVarint && input.ReadVarint64(&number)) continue;
    if ((wire_type == kFixed64 && input.Skip(8)) || (wire_type == kFixed32 && input.Skip(4))) continue;
    if (wire_type == kEndGroup && groups-- > 0) continue;
    if (wire_type == kStartGroup && ++groups <= kMaxDepth) {
      total += kMessageBytes;
      continue;
    }
    if (wire_type != kLengthDelimited) return false;
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    // The parser would read what there is before it found the rest missing.
    length = std::min(length, input.BytesUntilLimit());
    const FieldDescriptor* const field =
        groups > 0 ? nullptr : type.FindFieldByNumber(static_cast<int>(tag / 8));
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE) {
      total += kMessageBytes;
      const int outer = input.PushLimit(length);
      if (depth == kMaxDepth || !Add(*field->message_type(), input, depth + 1, total)) return false;
      input.PopLimit(outer);
      continue;
    }
    const bool varints =
        field != nullptr && field->is_packable() && field->type() != FieldDescriptor::TYPE_DOUBLE;
    total += length * (varints ? kBytesPerPackedByte : 1);
    if (!input.Skip(length)) return false;
  }
  return input.BytesUntilLimit() == 0;
}

}  // namespace

double ParsedSize(const google::protobuf::Descriptor& type, google::protobuf::io::ZeroCopyInputStream& bytes,
                  int size) {
  google::protobuf::io::CodedInputStream input(&bytes);
  input.PushLimit(size);
  double total = kMessageBytes;
  Add(type, input, 0, total);
  return total;
}

}  // namespace pullback
