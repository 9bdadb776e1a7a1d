#include "reader/arrays/npy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "proto/attachment.h"
#include "reader/field.h"

namespace pullback::reader {
namespace {

constexpr size_t kMaxAxes = 32;

struct Header {
  std::string descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// The header is a Python literal, {'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), }, which with
// square brackets is YAML. Python 2 marked long integers with an L.
absl::StatusOr<Header> ParseHeader(const std::string& literal, const Budget& budget) {
  absl::Status unreadable = absl::InvalidArgumentError("its header does not describe a plain array");
  const auto root = ParseDocument(
      absl::StrReplaceAll(literal, {{"(", "["}, {")", "]"}, {"L,", ","}, {"L)", "]"}}), "header", budget);
  if (!root.ok()) return absl::IsInvalidArgument(root.status()) ? unreadable : root.status();
  Source source{"header"};
  const Record record = Field(**root, source).AsRecord({"descr", "fortran_order", "shape"});
  const Field descr = record.Require("descr");
  Header header{descr.node().text, record.Require("fortran_order").Bool()};
  for (const Field& size : record.Require("shape").Items()) header.shape.push_back(size.Integer(0));
  if (!source.status.ok() || descr.is_list() || header.shape.size() > kMaxAxes) return unreadable;
  return header;
}

template <class Element>
double Decode(const char* little_endian) {
  Element element;
  std::memcpy(&element, little_endian, sizeof(element));
  return static_cast<double>(element);
}

double DecodeBool(const char* byte) { return *byte != 0 ? 1 : 0; }

// IEEE 754 binary16: a sign, 5 bits of exponent biased by 15, and 10 bits of fraction.
double DecodeHalf(const char* little_endian) {
  const auto bits = static_cast<int>(Decode<uint16_t>(little_endian));
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  const double sign = (bits & 0x8000) != 0 ? -1 : 1;
  if (exponent == 0) return sign * std::ldexp(fraction, -24);
  if (exponent < 0x1F) return sign * std::ldexp(0x400 + fraction, exponent - 25);
  return fraction == 0 ? sign * std::numeric_limits<double>::infinity() : std::nan("");
}

struct ElementType {
  std::string_view code;
  size_t bytes;
  double (*decode)(const char*);
};

constexpr ElementType kElementTypes[] = {{"f8", 8, Decode<double>},
                                         {"f4", 4, Decode<float>},
                                         {"f2", 2, DecodeHalf},
                                         {"i8", 8, Decode<int64_t>},
                                         {"i4", 4, Decode<int32_t>},
                                         {"i2", 2, Decode<int16_t>},
                                         {"i1", 1, Decode<int8_t>},
                                         {"u8", 8, Decode<uint64_t>},
                                         {"u4", 4, Decode<uint32_t>},
                                         {"u2", 2, Decode<uint16_t>},
                                         {"u1", 1, Decode<uint8_t>},
                                         {"b1", 1, DecodeBool},
                                         {"f16", sizeof(long double), Decode<long double>}};

// `descr` is a byte order and a code, such as `<f8`.
const ElementType* FindElementType(std::string_view descr) {
  if (descr.find_first_of("<>|=") != 0) return nullptr;
  const auto* type = std::ranges::find(kElementTypes, descr.substr(1), &ElementType::code);
  return type == std::end(kElementTypes) ? nullptr : type;
}

// The row-major index of the element that a column-major file holds at `position`.
size_t RowMajorIndex(size_t position, const std::vector<int64_t>& shape) {
  size_t index = 0;
  for (const int64_t size : shape) {
    index = index * size + position % size;
    position /= size;
  }
  return index;
}

// Leaves the data in `bytes`.
absl::StatusOr<Header> TakeHeader(std::string_view& bytes, const Budget& budget) {
  if (!bytes.starts_with(kNpyMagic)) {
    return absl::InvalidArgumentError("it is not a .npy file, such as numpy.save writes");
  }
  absl::Status truncated = absl::InvalidArgumentError("it ends inside its header");
  bytes.remove_prefix(kNpyMagic.size());
  if (bytes.size() < 6) return truncated;
  const int version = static_cast<unsigned char>(bytes[0]);
  if (version < 1 || version > 3) {
    return absl::InvalidArgumentError(absl::StrCat("its version is ", version, ", but must be 1, 2 or 3"));
  }
  const auto length =
      static_cast<size_t>(version == 1 ? Decode<uint16_t>(&bytes[2]) : Decode<uint32_t>(&bytes[2]));
  bytes.remove_prefix(version == 1 ? 4 : 6);
  if (length > bytes.size()) return truncated;
  const std::string literal(bytes.substr(0, length));
  bytes.remove_prefix(length);
  return ParseHeader(literal, budget);
}

}  // namespace

absl::StatusOr<client::Array> ParseNpy(std::string_view bytes, const Budget& budget) {
  ASSIGN_OR_RETURN(const Header header, TakeHeader(bytes, budget));
  const ElementType* type = FindElementType(header.descr);
  if (type == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("its dtype is ", absl::CEscape(header.descr.substr(0, 16)),
                                                   ", but must be a real, an integer or bool"));
  }
  size_t promised = type->bytes;
  bool overflows = false;
  for (const int64_t size : header.shape) overflows |= __builtin_mul_overflow(promised, size, &promised);
  if (overflows || promised != bytes.size()) {
    return absl::InvalidArgumentError(absl::StrCat("its header promises shape [",
                                                   absl::StrJoin(header.shape, ", "), "] of ", type->bytes,
                                                   "-byte elements, but ", bytes.size(), " bytes follow"));
  }

  const size_t count = bytes.size() / type->bytes;
  RETURN_IF_ERROR(budget(kBytesPerNumber * static_cast<double>(count), static_cast<double>(bytes.size())));
  client::Array array{header.shape, std::vector<double>(count),
                      type->code == "f4" ? v1::D_TYPE_FLOAT32 : v1::D_TYPE_FLOAT64};
  const bool big_endian = header.descr.starts_with('>');
  std::array<char, sizeof(long double)> swapped{};
  for (size_t i = 0; i < array.values.size(); ++i) {
    const char* element = bytes.data() + i * type->bytes;
    if (big_endian) {
      std::reverse_copy(element, element + type->bytes, swapped.data());
      element = swapped.data();
    }
    array.values[header.fortran_order ? RowMajorIndex(i, array.shape) : i] = type->decode(element);
  }
  return array;
}

std::string FormatNpy(const client::Array& array) {
  constexpr size_t kPreambleBytes = kNpyMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  const bool is_whole = array.dtype == v1::D_TYPE_INT32 || array.dtype == v1::D_TYPE_INT64;
  std::string header = absl::StrCat("{'descr': '<", is_whole ? "i" : "f", ElementBytes(array.dtype),
                                    "', 'fortran_order': False, 'shape': (", absl::StrJoin(array.shape, ", "),
                                    array.shape.size() == 1 ? "," : "", "), }");
  header.append(kAlignment - 1 - (kPreambleBytes + header.size()) % kAlignment, ' ').append("\n");
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  absl::StrAppend(&bytes, header, client::ToTensor(array).data());
  return bytes;
}

}  // namespace pullback::reader
