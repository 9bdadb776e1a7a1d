#include "core/exec/stream.h"

#include <cstring>

namespace pullback {
namespace {

template <class T>
void AddRuns(const Runs& sums, const Runs& terms) {
  for (int64_t run = 0; run < sums.count; ++run) {
    auto* const sum = reinterpret_cast<T*>(sums[run]);
    const auto* const term = reinterpret_cast<const T*>(terms[run]);
    for (size_t i = 0; i < sums.bytes / sizeof(T); ++i) sum[i] += term[i];
  }
}

}  // namespace

void Runs::CopyFrom(const Runs& other) const {
  for (int64_t run = 0; bytes > 0 && run < count; ++run) std::memcpy((*this)[run], other[run], bytes);
}

absl::Status Stream::Add(const Runs& device, DType dtype, Pack pack) {
  std::vector<std::byte> memory(device.total());
  const Runs sums = device.At(memory.data());
  pack(sums);
  ASSIGN_OR_RETURN(const Fetched before, Fetch(device).Get());
  (dtype == DType::kFloat32 ? AddRuns<float> : AddRuns<double>)(sums, before.host);
  return Write(device, [&](const Runs& host) { host.CopyFrom(sums); });
}

absl::Status Stream::Upload(std::byte* device, const void* host, int64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  return Write({device, bytes}, [&](const Runs& to) { std::memcpy(to.data, host, bytes); });
}

}  // namespace pullback
