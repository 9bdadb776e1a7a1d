#include "core/bulk/packing.h"

#include <algorithm>
#include <utility>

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
      : stream_(stream), grouping_(grouping), region_(region), row_(grouping.Row(region.elements)) {}

  absl::Status Pack(const Tensor& values, int64_t parts, bool adds) const {
    for (const Piece& piece : Pieces(kPieceNumbers)) {
      const auto pack = [&](const Runs& host) { PackPiece(piece, values, parts, host); };
      RETURN_IF_ERROR(adds ? stream_.Add(RunsOf(piece), grouping_.dtype, pack)
                           : stream_.Write(RunsOf(piece), pack));
    }
    return absl::OkStatus();
  }

  // Each piece waits for the one before it, so a GPU's region that is no larger than its tensor is one piece.
  Later<std::vector<double>> Unpack(int64_t size) const {
    const int64_t all = grouping_.members * size;
    if (row_ == 0 || region_.rows == 0) return std::vector<double>(all);
    Later<std::vector<double>> result = WithRoomFor(all);
    for (const Piece& piece : Pieces(std::max(kPieceNumbers, grouping_.batch == 1 ? all : 0))) {
      ASSIGN_OR_RETURN(std::vector<double> sums, std::move(result).Get());
      result = stream_.Read<std::vector<double>>(
          RunsOf(piece), [*this, piece, size, sums = std::move(sums)](const Runs& host) mutable {
            UnpackPiece(piece, size, host, sums);
            return std::move(sums);
          });
    }
    return result;
  }

 private:
  static int64_t Next(int64_t index, int64_t step, int64_t size) {
    return index + step - (index + step < size ? 0 : size);
  }

  std::vector<Piece> Pieces(int64_t most_numbers) const {
    std::vector<Piece> pieces;
    if (row_ == 0) return pieces;
    const int64_t all = region_.stride == 0 ? 1 : grouping_.groups();
    const int64_t groups = std::max<int64_t>(most_numbers / (std::max<int64_t>(region_.rows, 1) * row_), 1);
    const int64_t rows = std::max<int64_t>(most_numbers / row_, 1);
    for (int64_t group = 0; group < all; group += groups) {
      for (int64_t row = 0; row < region_.rows; row += rows)
        pieces.push_back({group, std::min(groups, all - group), row, std::min(rows, region_.rows - row)});
    }
    return pieces;
  }

  // A run for each group.
  Runs RunsOf(const Piece& piece) const {
    const int64_t row_bytes = row_ * int64_t{sizeof(T)};
    return {region_.data + piece.first_group * region_.stride + piece.first_row * row_bytes,
            piece.rows * row_bytes, piece.groups, region_.stride};
  }

  void PackPiece(const Piece& piece, const Tensor& values, int64_t parts, const Runs& host) const {
    const int64_t size = values.size() / parts;
    ForRows(piece, host, grouping_.lanes, size, [&](int64_t member, T* row, int64_t index, int64_t step) {
      const double* const part = values.values().data() + member % parts * size;
      int64_t at = 0;
      for (; at < region_.elements * grouping_.lanes; at += grouping_.lanes, index = Next(index, step, size))
        row[at] = static_cast<T>(part[index]);
      for (; grouping_.lanes == 1 && at < row_; ++at)
        row[at] = static_cast<T>(region_.padding.value_or(row[at - 1]));
    });
  }

  void UnpackPiece(const Piece& piece, int64_t size, const Runs& host, std::vector<double>& sums) const {
    // A piece's sums are cleared just before their first use, and are then still in the cache.
    sums.resize(std::min((piece.first_group + piece.groups) * grouping_.each, grouping_.members) * size);
    ForRows(piece, host, 0, size, [&](int64_t member, const T* row, int64_t index, int64_t step) {
      double* const part = sums.data() + member * size;
      for (int64_t e = 0; e < region_.elements; ++e, index = Next(index, step, size))
        part[index] += row[e * grouping_.lanes];
    });
  }

  // Calls action(member, its first number in a row, that number's index in a part, the step to the next
  // one's), for each member and for further lanes up to `lanes`.
  template <class Action>
  void ForRows(const Piece& piece, const Runs& host, int64_t lanes, int64_t size,
               const Action& action) const {
    const int64_t step = (region_.swapped ? 1 : region_.rows) % size;
    for (int64_t g = 0; g < piece.groups; ++g) {
      const int64_t first = (piece.first_group + g) * grouping_.each;
      const int64_t members = std::min(grouping_.each, grouping_.members - first);
      for (int64_t lane = 0; lane < std::max(lanes, members); ++lane) {
        for (int64_t r = 0; r < piece.rows; ++r) {
          const int64_t index = (piece.first_row + r) * (region_.swapped ? region_.elements : 1) % size;
          action(first + std::min(lane, members - 1), reinterpret_cast<T*>(host[g]) + r * row_ + lane, index,
                 step);
        }
      }
    }
  }

  Stream& stream_;
  const Grouping grouping_;
  const Region region_;
  const int64_t row_;
};

}  // namespace

absl::Status Pack(Stream& stream, const Grouping& grouping, const Region& region, const Tensor& values,
                  int64_t parts) {
  if (grouping.dtype == DType::kFloat32)
    return Packer<float>(stream, grouping, region).Pack(values, parts, false);
  return Packer<double>(stream, grouping, region).Pack(values, parts, false);
}

absl::Status Add(Stream& stream, const Grouping& grouping, const Region& region, const Tensor& values) {
  if (grouping.dtype == DType::kFloat32)
    return Packer<float>(stream, grouping, region).Pack(values, grouping.members, true);
  return Packer<double>(stream, grouping, region).Pack(values, grouping.members, true);
}

Later<std::vector<double>> Unpack(Stream& stream, const Grouping& grouping, const Region& region,
                                  int64_t size) {
  if (grouping.dtype == DType::kFloat32) return Packer<float>(stream, grouping, region).Unpack(size);
  return Packer<double>(stream, grouping, region).Unpack(size);
}

}  // namespace pullback::bulk
