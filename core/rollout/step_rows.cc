#include "core/rollout/step_rows.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/exec/resident_arrays.h"

namespace pullback {
namespace {

// The whole blocks of a field that hold one row. They are a small field themselves.
struct Cover {
  FieldLayout layout;
  int64_t byte_offset;
  int64_t first;  // Of the row's numbers, among those of the blocks.
  int64_t count;
};

Cover CoverOf(const StepRows& rows, int64_t step) {
  const FieldLayout& whole = rows.layout;
  const int64_t elements = whole.elements / rows.steps;
  const int64_t before = step * elements / kFieldBlock * kFieldBlock;
  FieldLayout blocks{(step + 1) * elements - before, whole.components, whole.dtype};
  blocks.elements = blocks.padded_elements();
  return {blocks, before * whole.components * whole.number_bytes(),
          (step * elements - before) * whole.components, elements * whole.components};
}

}  // namespace

bool HasStepRows(const BoundInput& input) {
  return !input.spec->leading.empty() && input.spec->leading[0] == "steps";
}

Shape RowShape(const BoundInput& input) { return {input.full_shape.begin() + 1, input.full_shape.end()}; }

absl::StatusOr<const BoundInput*> FindStepInput(const Problem& problem, const std::string& field,
                                                const std::string& name) {
  ASSIGN_OR_RETURN(const BoundInput* input, problem.FindRealInput(field, name));
  if (HasStepRows(*input)) return input;
  return Violates(reason::kInvalidValue, field, name, "must name an input with the axis `steps`");
}

absl::Status StepRows::Write(Stream& stream, int64_t step, const Tensor& values) const {
  const Cover cover = CoverOf(*this, step);
  for (int64_t copy = 0; copy < copies && cover.count > 0; ++copy) {
    std::byte* const blocks = fields + copy * layout.bytes() + cover.byte_offset;
    ASSIGN_OR_RETURN(std::vector<double> numbers, DownloadFields(stream, blocks, cover.layout, 1).Get());
    std::copy_n(values.values().begin() + copy * cover.count, cover.count, numbers.begin() + cover.first);
    RETURN_IF_ERROR(
        UploadFields(stream, blocks, cover.layout, Tensor({cover.layout.count()}, std::move(numbers)), 1, 1));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<double>> StepRows::Read(Stream& stream, int64_t step) const {
  const Cover cover = CoverOf(*this, step);
  std::vector<double> values;
  for (int64_t copy = 0; copy < copies && cover.count > 0; ++copy) {
    const std::byte* const blocks = fields + copy * layout.bytes() + cover.byte_offset;
    ASSIGN_OR_RETURN(const std::vector<double> numbers,
                     DownloadFields(stream, blocks, cover.layout, 1).Get());
    values.insert(values.end(), numbers.begin() + cover.first, numbers.begin() + cover.first + cover.count);
  }
  return values;
}

absl::StatusOr<Buffer> UploadDrivenInput(Device& device, Stream& stream, const FieldLayout& layout,
                                         const BoundInput& input, int64_t members) {
  ASSIGN_OR_RETURN(Buffer buffer, device.memory().Allocate(layout.bytes() * members, input.field.c_str()));
  RETURN_IF_ERROR(
      UploadFields(stream, buffer.get(), layout, input.values, input.batched ? members : 1, members));
  // The caller may fail and drop the buffer before its stream.
  RETURN_IF_ERROR(stream.Finish());
  return buffer;
}

}  // namespace pullback
