#include "core/exec/resident_arrays.h"

#include <span>
#include <vector>

#include "core/base/errors.h"

namespace pullback {
namespace {

void PackFields(const FieldLayout& layout, const Tensor& values, int64_t parts, int64_t copies,
                std::byte* host) {
  const int64_t each = values.size() / parts;
  for (int64_t copy = 0; copy < copies; ++copy)
    layout.Pack(std::span(values.values()).subspan(copy % parts * each, each), host + copy * layout.bytes());
}

}  // namespace

absl::Status UploadFields(Stream& stream, std::byte* device, const FieldLayout& layout, const Tensor& values,
                          int64_t parts, int64_t copies) {
  return stream.Write({device, layout.bytes() * copies},
                      [&](const Runs& host) { PackFields(layout, values, parts, copies, host.data); });
}

absl::Status AddToFields(Stream& stream, std::byte* device, const FieldLayout& layout, const Tensor& values,
                         int64_t copies) {
  return stream.Add({device, layout.bytes() * copies}, layout.dtype,
                    [&](const Runs& host) { PackFields(layout, values, copies, copies, host.data); });
}

Later<std::vector<double>> DownloadFields(Stream& stream, const std::byte* device, const FieldLayout& layout,
                                          int64_t copies) {
  const Runs fields{const_cast<std::byte*>(device), layout.bytes() * copies};
  return stream.Read<std::vector<double>>(fields, [layout, copies](const Runs& host) {
    std::vector<double> values(layout.count() * copies);
    for (int64_t copy = 0; copy < copies; ++copy) {
      layout.Unpack(host.data + copy * layout.bytes(),
                    std::span(values).subspan(copy * layout.count(), layout.count()));
    }
    return values;
  });
}

absl::StatusOr<Buffer> ResidentArrays::Get(Stream& stream, const std::string& name, const FieldLayout& layout,
                                           const Tensor& values, int64_t parts) {
  return Get(stream, name, {layout.elements, layout.components, static_cast<int64_t>(layout.dtype), parts},
             values, layout.bytes() * parts,
             [&](std::byte* device) { return UploadFields(stream, device, layout, values, parts, parts); });
}

absl::StatusOr<Buffer> ResidentArrays::Get(Stream& stream, const std::string& name,
                                           const std::vector<int64_t>& layout, const Tensor& values,
                                           int64_t bytes, absl::FunctionRef<absl::Status(std::byte*)> write) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[name];
  if (entry.layout == layout && entry.values == values) return entry.buffer;
  // Freed first, so that the new values land at the same address if nothing else holds it.
  bytes_ -= entry.bytes;
  numbers_ -= entry.numbers;
  entry = {};
  ASSIGN_OR_RETURN(Buffer buffer, device_.memory().Allocate(bytes, name.c_str()));
  RETURN_IF_ERROR(write(buffer.get()));
  RETURN_IF_ERROR(stream.Finish());
  entry = {layout, values, buffer, bytes, values.size()};
  bytes_ += bytes;
  numbers_ += entry.numbers;
  return buffer;
}

}  // namespace pullback
