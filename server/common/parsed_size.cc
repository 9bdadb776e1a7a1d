#include "server/common/parsed_size.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

namespace pullback {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;

constexpr double kFieldBytes = 64;
constexpr double kMessageBytes = 512;
// A byte may be an int64, in a list that has doubled, and in two copies of it.
constexpr double kBytesPerPackedByte = 32;
constexpr int kMaxDepth = 100;  // The parser's own.

// Returns false where the parser will fail too, having taken at most `total`.
bool Add(const google::protobuf::Descriptor& type, google::protobuf::io::CodedInputStream& input, int depth,
         double& total) {
  while (const uint32_t tag = input.ReadTag()) {
    total += kFieldBytes;
    const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
    if (wire_type != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      const int before = input.CurrentPosition();
      const bool skipped = WireFormatLite::SkipField(&input, tag);
      // An unknown group is kept field by field.
      if (wire_type == WireFormatLite::WIRETYPE_START_GROUP)
        total += kFieldBytes * (input.CurrentPosition() - before);
      if (!skipped) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    // The parser would read what there is before it found the rest missing.
    length = std::min(length, input.BytesUntilLimit());
    const FieldDescriptor* const field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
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
