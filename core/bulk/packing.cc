#include "core/bulk/packing.h"

#include <algorithm>

#include "core/base/errors.h"

namespace pullback::bulk {
namespace {

// A region may be far larger than the tensor that fills it, so it passes through the host in pieces.
constexpr int64_t kPieceNumbers = int64_t{1} << 17;

// Some whole groups, or some rows of one group.
struct Piece {
  int64_t first_group;
  int64_t groups;
  int64_t first_row;
  int64_t rows;
};

template <class T>
class Packer {
 public:
  Packer(Stream& stream, const Grouping& grouping, const Region& region)
      : stream_(stream),
        grouping_(grouping),
        region_(region),
        row_(grouping.Row(region.elements)),
        stride_(region.stride / int64_t{sizeof(T)}) {}

  absl::Status Pack(const Tensor& values, int64_t parts) {
    const int64_t size = values.size() / parts;
    return ForPieces([&](const Piece& piece) {
      ForRows(piece, grouping_.lanes, size, [&](int64_t member, T* row, int64_t index, int64_t step) {
        const double* const part = values.values().data() + member % parts * size;
        int64_t at = 0;
        for (; at < region_.elements * grouping_.lanes;
             at += grouping_.lanes, index = Next(index, step, size))
          row[at] = static_cast<T>(part[index]);
        for (; grouping_.lanes == 1 && at < row_; ++at)
          row[at] = static_cast<T>(region_.padding.value_or(row[at - 1]));
      });
      return stream_.Copy(
          {Start(piece), region_.stride, numbers_.data(), Bytes(piece), Bytes(piece), piece.groups});
    });
  }

  absl::StatusOr<std::vector<double>> Unpack(int64_t size) {
    std::vector<double> sums = WithRoomFor(grouping_.members * size);
    RETURN_IF_ERROR(ForPieces([&](const Piece& piece) {
      RETURN_IF_ERROR(stream_.Copy(
          {numbers_.data(), Bytes(piece), Start(piece), region_.stride, Bytes(piece), piece.groups}));
      // A piece's sums are cleared just before their first use, and are then still in the cache.
      sums.resize(std::min((piece.first_group + piece.groups) * grouping_.each, grouping_.members) * size);
      ForRows(piece, 0, size, [&](int64_t member, const T* row, int64_t index, int64_t step) {
        double* const part = sums.data() + member * size;
        for (int64_t e = 0; e < region_.elements; ++e, index = Next(index, step, size))
          part[index] += row[e * grouping_.lanes];
      });
      return absl::OkStatus();
    }));
    sums.resize(grouping_.members * size);
    return sums;
  }

 private:
  static int64_t Next(int64_t index, int64_t step, int64_t size) {
    return index + step - (index + step < size ? 0 : size);
  }

  std::byte* Start(const Piece& piece) const {
    return region_.data + (piece.first_group * stride_ + piece.first_row * row_) * int64_t{sizeof(T)};
  }
  // Of each group.
  int64_t Bytes(const Piece& piece) const { return piece.rows * row_ * int64_t{sizeof(T)}; }

  template <class Action>
  absl::Status ForPieces(const Action& action) {
    if (row_ == 0) return absl::OkStatus();
    const int64_t all = stride_ == 0 ? 1 : grouping_.groups();
    const int64_t groups = std::max<int64_t>(kPieceNumbers / (std::max<int64_t>(region_.rows, 1) * row_), 1);
    const int64_t rows = std::max<int64_t>(kPieceNumbers / row_, 1);
    for (int64_t group = 0; group < all; group += groups) {
      for (int64_t row = 0; row < region_.rows; row += rows) {
        const Piece piece{group, std::min(groups, all - group), row, std::min(rows, region_.rows - row)};
        numbers_.resize(piece.groups * piece.rows * row_);
        RETURN_IF_ERROR(action(piece));
      }
    }
    return absl::OkStatus();
  }

  // Calls action(member, its first number in a row, that number's index in a part, the step to the next
  // one's), for each member and for further lanes up to `lanes`.
  template <class Action>
  void ForRows(const Piece& piece, int64_t lanes, int64_t size, const Action& action) {
    const int64_t step = (region_.swapped ? 1 : region_.rows) % size;
    for (int64_t g = 0; g < piece.groups; ++g) {
      const int64_t first = (piece.first_group + g) * grouping_.each;
      const int64_t members = std::min(grouping_.each, grouping_.members - first);
      for (int64_t lane = 0; lane < std::max(lanes, members); ++lane) {
        for (int64_t r = 0; r < piece.rows; ++r) {
          const int64_t index = (piece.first_row + r) * (region_.swapped ? region_.elements : 1) % size;
          action(first + std::min(lane, members - 1), numbers_.data() + (g * piece.rows + r) * row_ + lane,
                 index, step);
        }
      }
    }
  }

  Stream& stream_;
  const Grouping& grouping_;
  const Region& region_;
  const int64_t row_;
  const int64_t stride_;
  std::vector<T> numbers_;
};

}  // namespace

absl::Status Pack(Stream& stream, const Grouping& grouping, const Region& region, const Tensor& values,
                  int64_t parts) {
  if (grouping.dtype == DType::kFloat32) return Packer<float>(stream, grouping, region).Pack(values, parts);
  return Packer<double>(stream, grouping, region).Pack(values, parts);
}

absl::StatusOr<std::vector<double>> Unpack(Stream& stream, const Grouping& grouping, const Region& region,
                                           int64_t size) {
  if (grouping.dtype == DType::kFloat32) return Packer<float>(stream, grouping, region).Unpack(size);
  return Packer<double>(stream, grouping, region).Unpack(size);
}

}  // namespace pullback::bulk
