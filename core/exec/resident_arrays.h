#ifndef PULLBACK_CORE_EXEC_RESIDENT_ARRAYS_H_
#define PULLBACK_CORE_EXEC_RESIDENT_ARRAYS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/tensor.h"
#include "core/exec/device.h"

namespace pullback {

// A scene's constant arrays on a device. An array is uploaded again only when its values change, and then
// into new memory, so work that is under way keeps the old. Safe to share between threads.
class ResidentArrays {
 public:
  explicit ResidentArrays(Device& device) : device_(device) {}

  Device& device() const { return device_; }
  // The device memory that they take. It does not wait for an upload.
  int64_t bytes() const { return bytes_; }
  // That of the values that they were made from, which are kept to compare with.
  int64_t host_bytes() const { return numbers_ * int64_t{sizeof(double)}; }
  // `values` as `write` puts them into `bytes` of memory, through `stream`. `layout` holds whatever else that
  // depends on.
  absl::StatusOr<Buffer> Get(Stream& stream, const std::string& name, const std::vector<int64_t>& layout,
                             const Tensor& values, int64_t bytes,
                             absl::FunctionRef<absl::Status(std::byte*)> write);

 private:
  struct Entry {
    std::vector<int64_t> layout;
    Tensor values;
    Buffer buffer;
    int64_t bytes = 0;
    int64_t numbers = 0;
  };

  Device& device_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> numbers_ = 0;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_EXEC_RESIDENT_ARRAYS_H_
