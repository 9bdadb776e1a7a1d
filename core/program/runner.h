#ifndef PULLBACK_CORE_PROGRAM_RUNNER_H_
#define PULLBACK_CORE_PROGRAM_RUNNER_H_

// Runs a program's compiled functions on one device, for all members of a batch.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/program/storage.h"

namespace pullback::program {

class Runner {
 public:
  struct Call {
    // The step, the first step's number, and the bits of the time and of the clock's phase.
    std::array<int64_t, 4> parameters;
    std::byte* from;
    std::byte* to;     // Null for observe().
    std::byte* trace;  // Likewise.
    bool advances;     // It writes `to`.

    // The state that says which members run.
    std::byte* deciding() const { return advances || to == nullptr ? from : to; }
  };

  struct MemberFault {
    int64_t member;
    runtime::Fault fault;
  };

  // It and the runner hold memory that the stream uses, so they must outlive that.
  using Function = std::function<absl::Status(const Call&)>;

  virtual ~Runner() = default;

  // `places` has the arrays that are not scratch.
  virtual absl::StatusOr<Function> Load(std::shared_ptr<const Executable> executable,
                                        const std::map<int, runtime::Place>& places) = 0;
  // Calls may wait, to run together. This must come before the stream or the caller touches their memory.
  virtual absl::Status Flush() { return absl::OkStatus(); }
  virtual void SetPacer(const Pacer& pacer) = 0;
  // Each member's first.
  virtual Later<std::vector<MemberFault>> Faults() = 0;
};

std::unique_ptr<Runner> NewCpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost,
                                     bool limits_work);
absl::StatusOr<std::unique_ptr<Runner>> NewGpuRunner(GpuDevice& device, Stream& stream,
                                                     const Storage& storage);

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_RUNNER_H_
