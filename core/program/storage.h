#ifndef PULLBACK_CORE_PROGRAM_STORAGE_H_
#define PULLBACK_CORE_PROGRAM_STORAGE_H_

// How the members of a batch lie in memory. They come in groups: one member, or as many as the SIMD lanes or
// the threads of a warp that span them.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "core/exec/cpu/team.h"
#include "core/program/compiler.h"

namespace pullback::program {

class Storage {
 public:
  // An array, or one row of an array whose first axis is `steps`.
  struct Part {
    ir::Array array;
    Span memory;
    std::optional<int64_t> row;
  };

  Storage(const Problem& problem, const Variant& variant, const Device& device);

  int64_t members() const { return members_; }
  int width() const { return width_; }  // The members of a group.
  int64_t groups() const { return groups_; }
  const Footprint& footprint() const { return footprint_; }

  // For one group.
  int64_t BytesOf(const ir::Array& array) const { return runtime::ArrayBytes(array, dtype_, width_); }
  int64_t state_bytes() const { return state_bytes_; }
  // Of a declared State, or a kTrace array of the step.
  runtime::Place PlaceOf(int array) const { return places_.at(array); }
  Span InState(const std::byte* state, int array) const {
    return {const_cast<std::byte*>(state) + PlaceOf(array).start, state_bytes_};
  }

  // A group's state starts with a byte for each member, which is 0 once it has failed, so that no replay runs
  // it.
  absl::Status WriteAlive(Stream& stream, std::byte* state, const std::vector<absl::Status>& statuses) const;
  // `values` has a part for each member, or one for all, which repeats.
  absl::Status Write(Stream& stream, const Part& part, const Tensor& values, bool batched) const;
  // Of a whole array.
  absl::Status Add(Stream& stream, const Part& part, const Tensor& values) const;
  // The members' parts, one after another.
  Later<Tensor> Read(Stream& stream, const Part& part) const;
  // Likewise for a pick of a whole array, whose first axis is no component's.
  absl::Status Add(Stream& stream, const Part& part, const Pick& pick, const Tensor& values) const;
  Later<Tensor> Read(Stream& stream, const Part& part, const Pick& pick) const;

 private:
  // A part's components from `first` to under `end`, which are one run of memory in each group.
  struct Piece {
    Runs runs;
    int64_t elements;
    int64_t first;
    int64_t end;
  };

  std::vector<Piece> PiecesOf(const Part& part) const;
  // `host` holds the first of `members`, or all.
  template <class Number, class Visit>
  void ForEach(const ir::Array& array, const Piece& piece, const Runs& host, int64_t members,
               Visit visit) const;
  template <class Visit>
  void ForEachPicked(const ir::Array& array, const Pick& pick, const Runs& host, Visit visit) const;
  void Pack(const ir::Array& array, const Piece& piece, const Runs& host, const Tensor& values, bool batched,
            bool adds) const;
  template <class Number>
  Later<Tensor> ReadAs(Stream& stream, const Part& part) const;

  DType dtype_;
  int64_t members_;
  Team* team_ = nullptr;  // On the CPU.
  int width_ = 1;
  int64_t groups_;
  int64_t state_bytes_ = 64;
  std::map<int, runtime::Place> places_;
  Footprint footprint_;
};

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_STORAGE_H_
