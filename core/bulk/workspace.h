#ifndef PULLBACK_CORE_BULK_WORKSPACE_H_
#define PULLBACK_CORE_BULK_WORKSPACE_H_

// One stepper's device memory: its inputs, its working rows, and the tables that tell a kernel where they
// are.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/bulk/layout.h"
#include "core/rollout/watcher.h"

namespace pullback::bulk {

class Workspace {
 public:
  // All three must outlive it.
  Workspace(const Problem& problem, const Plan& plan, const Layout& layout)
      : problem_(problem), plan_(plan), layout_(layout) {}

  absl::Status Prepare(ResidentArrays& resident, Watcher& watcher);

  Stream& stream() const { return *stream_; }
  std::byte* scene() const { return tables_.get(); }
  int64_t most_records() const;
  absl::Status SetRecords(std::span<const StepRecord> records);
  // By member.
  Later<std::vector<Fault>> Faults();

  // The array that holds an input and its derivative, or -1 if the step does not read it.
  int ArrayOf(const std::string& input) const;
  Region Values(int id) const;
  Region Derivatives(int id) const;
  // The rows of one state input, in a state or in one copy of its derivative.
  Region StateValues(const std::string& input, const std::byte* state) const;
  Region StateDerivatives(const std::string& input, int64_t side) const;

 private:
  std::byte* At(int64_t offset) const { return offset == Layout::kAbsent ? nullptr : work_.get() + offset; }
  Region StateRegion(const std::string& input, std::byte* data, int64_t stride) const;
  absl::StatusOr<Array> Place(int id, ResidentArrays& resident);
  absl::Status UploadTables(std::vector<Array> arrays, Device& device, Watcher& watcher);

  const Problem& problem_;
  const Plan& plan_;
  const Layout& layout_;
  DeviceScene scene_{};
  Buffer work_;
  Buffer tables_;
  std::vector<Buffer> resident_;
  std::unique_ptr<Stream> stream_;  // After the memory that it uses, so that it goes first.
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_WORKSPACE_H_
