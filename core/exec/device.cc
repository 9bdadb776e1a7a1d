#include "core/exec/device.h"

#include <span>

namespace pullback {

absl::StatusOr<KernelEntry> Device::FindKernel(const std::string& name, Precision precision,
                                               Mode mode) const {
  for (const KernelTable& table : kernels_) {
    for (const CompiledKernel& kernel : std::span(table.kernels, table.size)) {
      if (kernel.name == name) return kernel.entries[static_cast<int>(precision)][static_cast<int>(mode)];
    }
  }
  return absl::UnimplementedError("the kernel " + name + " is not built for " + traits_.kind);
}

}  // namespace pullback
