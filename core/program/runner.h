#ifndef PULLBACK_CORE_PROGRAM_RUNNER_H_
#define PULLBACK_CORE_PROGRAM_RUNNER_H_

// Runs a program's compiled functions on one device, for all members of a batch.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/program/storage.h"
#include "core/runtime/call.h"

namespace pullback::program {

class Runner {
 public:
  using Call = runtime::Call;

  struct MemberFault {
    int64_t member;
    runtime::Fault fault;
  };

  // A member goes through all the calls while its arrays are at hand. Each step forwards starts where the one
  // before it started or ended. It and the runner hold memory that the stream uses, so they must outlive
  // that.
  using Function = std::function<absl::Status(std::span<const Call>)>;

  virtual ~Runner() = default;

  // `places` has the arrays that are not scratch.
  virtual absl::StatusOr<Function> Load(std::shared_ptr<const Executable> executable,
                                        const std::map<int, runtime::Place>& places) = 0;
  virtual void SetYieldCallback(const YieldCallback& yield) = 0;
  // Each member's first.
  virtual Future<std::vector<MemberFault>> Faults() = 0;
};

std::unique_ptr<Runner> NewCpuRunner(CpuDevice& device, const Storage& storage, int64_t step_cost,
                                     bool limits_work);
absl::StatusOr<std::unique_ptr<Runner>> NewGpuRunner(GpuDevice& device, Stream& stream,
                                                     const Storage& storage);

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_RUNNER_H_
