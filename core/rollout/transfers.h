#ifndef PULLBACK_CORE_ROLLOUT_TRANSFERS_H_
#define PULLBACK_CORE_ROLLOUT_TRANSFERS_H_

// Moves tensors to and from the arrays of a batch on a device. Members come in groups: one member, or as many
// as the SIMD lanes or the threads of a warp that span them, whose copies of a number lie side by side.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/exec/cpu/thread_pool.h"
#include "core/exec/device.h"
#include "core/rollout/pick.h"

namespace pullback {

// Component c of element e is the number first + e · pitch + c · plane.
struct ArrayLayout {
  Shape shape;
  DType dtype;
  int64_t bytes;           // Of a group's memory, which may hold other arrays in between.
  int component_axes = 0;  // The last ones.
  int64_t pitch = 1;
  int64_t plane = 1;
  int64_t first = 0;
  int64_t spare = 0;    // Elements after the last that repeat it, so that all SIMD lanes have sound numbers.
  bool shared = false;  // By all members.

  int64_t components() const { return ElementCount(std::span(shape).last(component_axes)); }
  int64_t elements() const { return ElementCount(std::span(shape).first(shape.size() - component_axes)); }
};

class Transfers {
 public:
  // An array, or one row of an array whose first axis is `steps`.
  struct Part {
    const ArrayLayout& layout;
    Span memory;
    std::optional<int64_t> row;
  };

  Transfers(Device& device, int64_t members, int width);

  int64_t groups() const { return groups_; }

  // `values` has a part for each member, or one for all, which repeats. Whatever else the memory holds is
  // lost.
  absl::Status Write(Stream& stream, const Part& part, const Tensor& values, bool batched) const;
  // Likewise, to a whole array, and the rest of the memory stays.
  absl::Status Add(Stream& stream, const Part& part, const Tensor& values, bool batched) const;
  // The members' parts, one after another.
  Future<Tensor> Read(Stream& stream, const Part& part) const;
  // Likewise for a pick of a whole array, whose first axis is no component's. Only the pick leaves a GPU.
  absl::Status Add(Stream& stream, const Part& part, const Pick& pick, const Tensor& values);
  Future<Tensor> Read(Stream& stream, const Part& part, const Pick& pick);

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
  void ForEach(const ArrayLayout& layout, const Piece& piece, const Runs& host, int64_t members,
               Visit visit) const;
  void Pack(const ArrayLayout& layout, const Piece& piece, const Runs& host, const Tensor& values,
            bool batched, bool adds) const;
  template <class Number>
  Future<Tensor> ReadAs(Stream& stream, const Part& part) const;
  template <class Visit>
  void ForEachPicked(const Part& part, const Pick& pick, Visit visit) const;
  // For PickElements, with room for so many rows of results.
  absl::StatusOr<KernelArgs> PickArguments(Stream& stream, const Part& part, const Pick& pick, int64_t rows);

  Device& device_;
  ThreadPool* thread_pool_ = nullptr;  // On the CPU.
  const int64_t members_;
  const int width_;
  const int64_t groups_;
  std::vector<Buffer> rooms_;  // For picks. The last is in use, and a queued launch may have the others.
  int64_t room_bytes_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_TRANSFERS_H_
