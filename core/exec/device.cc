#include "core/exec/device.h"

#include <span>

namespace pullback {

absl::StatusOr<KernelEntry> Device::FindKernel(const std::string& name, DType dtype, Mode mode) const {
  for (const KernelTable& table : kernels_) {
    for (const CompiledKernel& kernel : std::span(table.kernels, table.size)) {
      const KernelEntry entry = kernel.entries[dtype == DType::kFloat32 ? 0 : 1][static_cast<int>(mode)];
      if (entry != nullptr && kernel.name == name) return entry;
    }
  }
  return absl::UnimplementedError("the kernel " + name + " is not built for " + traits_.kind);
}

void Device::Poison(const absl::Status& cause) {
  const std::lock_guard lock(failure_mutex_);
  failure_.Update(cause);
}

absl::Status Device::failure() const {
  const std::lock_guard lock(failure_mutex_);
  return failure_;
}

}  // namespace pullback
