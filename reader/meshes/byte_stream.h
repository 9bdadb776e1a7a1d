#ifndef PULLBACK_READER_MESHES_BYTE_STREAM_H_
#define PULLBACK_READER_MESHES_BYTE_STREAM_H_

#include <algorithm>
#include <istream>
#include <streambuf>
#include <string_view>

#include "reader/budget.h"

namespace pullback::reader {

// Reads bytes in place. It asks the budget before each mebibyte, and ends early if that fails.
class ByteStream : private std::streambuf, public std::istream {
 public:
  ByteStream(std::string_view bytes, const Budget& budget)
      : std::istream(this), bytes_(bytes), budget_(budget) {
    MoveTo(0);
  }

  const absl::Status& status() const { return status_; }
  size_t offset() const { return gptr() - eback(); }
  std::string_view rest() const { return bytes_.substr(offset()); }

  void MoveTo(size_t offset) {
    char* const start = const_cast<char*>(bytes_.data());
    setg(start, start + std::min(offset, allowed_), start + allowed_);
  }

 private:
  using Position = std::streambuf::pos_type;
  using Traits = std::streambuf::traits_type;

  Traits::int_type underflow() override {
    status_.Update(budget_(0, 0));
    if (!status_.ok() || allowed_ == bytes_.size()) return Traits::eof();
    allowed_ = std::min(allowed_ + (size_t{1} << 20), bytes_.size());
    MoveTo(offset());
    return Traits::to_int_type(*gptr());
  }

  // CGAL seeks only the start.
  Position seekoff(std::streamoff offset, std::ios::seekdir from, std::ios::openmode /*mode*/) override {
    if (offset != 0 || from != std::ios::beg) return -1;
    MoveTo(0);
    return 0;
  }

  std::string_view bytes_;
  const Budget& budget_;
  size_t allowed_ = 0;
  absl::Status status_;
};

}  // namespace pullback::reader

#endif  // PULLBACK_READER_MESHES_BYTE_STREAM_H_
