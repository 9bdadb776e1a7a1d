#ifndef PULLBACK_CORE_PROGRAM_STORAGE_H_
#define PULLBACK_CORE_PROGRAM_STORAGE_H_

// Where a program's arrays lie in memory, for a batch in the groups of core/rollout/transfers.h.

#include <cstddef>
#include <cstdint>
#include <map>

#include "core/program/compiler.h"
#include "core/rollout/transfers.h"

namespace pullback::program {

class Storage {
 public:
  Storage(const Problem& problem, const Variant& variant, const Device& device);

  int64_t members() const { return members_; }
  int width() const { return width_; }  // The members of a group.
  int64_t groups() const { return groups_; }
  const Footprint& footprint() const { return footprint_; }

  // For one group.
  int64_t BytesOf(const ir::Array& array) const { return runtime::ArrayBytes(array, dtype_, width_); }
  int64_t state_bytes() const { return state_bytes_; }
  // Of a declared State, or a kResiduals array of the step.
  runtime::Place PlaceOf(int array) const { return places_.at(array); }
  ArrayLayout LayoutOf(const ir::Array& array) const;

  // A group's state starts with a byte for each member, which is 0 once it has failed, so that no replay runs
  // it.
  absl::Status WriteAlive(Stream& stream, std::byte* state, const std::vector<absl::Status>& statuses) const;

 private:
  DType dtype_;
  int64_t members_;
  int width_ = 1;
  int64_t groups_;
  int64_t state_bytes_ = 64;
  std::map<int, runtime::Place> places_;
  Footprint footprint_;
};

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_STORAGE_H_
