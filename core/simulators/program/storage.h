#ifndef PULLBACK_CORE_SIMULATORS_PROGRAM_STORAGE_H_
#define PULLBACK_CORE_SIMULATORS_PROGRAM_STORAGE_H_

// How the members of a batch lie in memory. They come in groups: one member, or as many as the SIMD lanes
// that span them.

#include <cstddef>
#include <cstdint>
#include <map>

#include "core/exec/cpu/team.h"
#include "core/exec/kernel.h"
#include "core/simulators/program/compiler.h"

namespace pullback::program {

class Storage {
 public:
  Storage(const Problem& problem, const Variant& variant, const CpuDevice& device);

  int width() const { return width_; }  // The members of a group.
  int64_t groups() const { return groups_; }
  const Footprint& footprint() const { return footprint_; }

  // For one group.
  int64_t BytesOf(const ir::Array& array) const { return runtime::ArrayBytes(array, dtype_, width_); }
  // `array` is a declared State, or a kTrace array of the step.
  Span InState(const std::byte* state, int array) const {
    return {const_cast<std::byte*>(state) + offsets_.at(array), state_bytes_};
  }
  Span InTrace(std::byte* trace, int array) const { return {trace + offsets_.at(array), trace_bytes_}; }
  // A state holds a bit for each member that has not failed, so that no replay runs one that has.
  uint64_t& Alive(const std::byte* state, int64_t group) const {
    return *reinterpret_cast<uint64_t*>(const_cast<std::byte*>(state) + group * state_bytes_);
  }

  // These take the row-major elements from `first` on, `count` of them. `values` has a part for each member,
  // or one for all, which repeats.
  struct Part {
    const ir::Array& array;
    Span memory;
    int64_t first;
    int64_t count;
  };
  static Part Whole(const ir::Array& array, Span memory) {
    return {array, memory, 0, ElementCount(array.shape)};
  }
  void Write(Team& team, const Part& part, const Tensor& values, bool batched, bool adds = false) const;
  // [members, count].
  std::vector<double> Read(Team& team, const Part& part) const;

 private:
  template <class Number, class Visit>
  void ForEach(Team& team, const Part& part, Visit visit) const;

  DType dtype_;
  int64_t members_;
  int width_;
  int64_t groups_;
  int64_t state_bytes_ = 64;
  int64_t trace_bytes_ = 0;
  std::map<int, int64_t> offsets_;
  Footprint footprint_;
};

}  // namespace pullback::program

#endif  // PULLBACK_CORE_SIMULATORS_PROGRAM_STORAGE_H_
