#include "core/runtime/stencil_queue.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "core/runtime/task.h"

namespace pullback::runtime {
namespace {

constexpr size_t kMaxStages = 64;
// A triangle's rows move from one core's cache to another's, and a wavefront's must fit in the second level.
constexpr int64_t kMaxLag = 16;
constexpr int64_t kBandBytes = int64_t{32} << 10;
constexpr int64_t kLeastBand = 2;
constexpr int64_t kWorkForAThread = 12'000;

}  // namespace

// A stage reads only rows that earlier ones have written, and writes only those that they have done with.
int64_t StencilQueue::LagOf(const Code::Loop& next) const {
  return empty() ? 0 : stages_.back().lag + std::max(*next.reach, *stages_.back().loop->reach);
}

int64_t StencilQueue::MostParts(int64_t rows) const { return std::min<int64_t>(threads_, rows); }

bool StencilQueue::HasRoomFor(const Code::Loop& loop) const {
  if (empty()) return true;
  const int64_t lag = LagOf(loop);
  return stages_.size() < kMaxStages && loop.rows == stages_[0].loop->rows && lag <= kMaxLag &&
         2 * lag + *loop.reach <= loop.rows / MostParts(loop.rows);
}

void StencilQueue::Add(const Code& code, const Code::Loop& loop, Kernel kernel, std::byte* const* arrays,
                       const int64_t* values, int64_t step) {
  stages_.push_back({&loop, kernel, values_.size(), step, LagOf(loop)});
  arrays_.insert(arrays_.end(), arrays, arrays + code.bytes.size());
  values_.insert(values_.end(), values, values + loop.free_values);
}

Fault StencilQueue::Run(Context& context, const Code& code) {
  if (empty()) return {};
  const int64_t rows = stages_[0].loop->rows;
  const int64_t most_lag = stages_.back().lag;
  int64_t all_work = 0;
  int64_t row_numbers = 1;
  bool wraps = false;
  for (const Stage& stage : stages_) {
    all_work += stage.loop->work;
    row_numbers = std::max(row_numbers, stage.loop->row_numbers);
    wraps = wraps || stage.loop->wraps;
  }
  const int parts = static_cast<int>(std::clamp<int64_t>(all_work / kWorkForAThread, 1, MostParts(rows)));
  const int64_t band = std::max(kBandBytes / (row_numbers * BytesOf(code.dtype)), kLeastBand);

  std::mutex mutex;
  Fault first;
  size_t first_stage = stages_.size();
  const auto run_part = [&](int part, bool is_triangle) {
    Fault fault;
    std::atomic<int64_t> work = 0;
    Task task(context, code, work, 1, &fault, all_work);
    const auto run = [&](size_t index, int64_t begin, int64_t end) {
      if (begin >= end || context.stopped()) return;
      const Stage& stage = stages_[index];
      const int64_t in_row = stage.loop->batches / rows;
      stage.kernel(&task, &arrays_[index * code.bytes.size()], values_.data() + stage.first_value,
                   begin * in_row, end * in_row, nullptr);
      if (task.alive != 0) return;
      // An earlier stage may yet fail in a later band.
      task.alive = 1;
      fault.step = stage.step;
      const std::scoped_lock lock(mutex);
      if (std::tie(index, fault.element) < std::tie(first_stage, first.element))
        std::tie(first_stage, first) = std::tie(index, fault);
      fault = {};
    };
    const int64_t low = rows * part / parts;
    const int64_t high = rows * (part + 1) / parts;
    const bool is_first = !wraps && part == 0;
    const int64_t end = !wraps && part == parts - 1 ? rows + most_lag : high;
    for (int64_t front = low; !is_triangle && front < end; front += band) {
      for (size_t index = 0; index < stages_.size(); ++index) {
        const int64_t lag = stages_[index].lag;
        run(index, std::max(front - lag, is_first ? 0 : low + lag),
            std::min(std::min(front + band, end) - lag, rows));
      }
    }
    // Where rows wrap round, the first part's triangle joins the two ends.
    for (size_t index = 0; is_triangle && !is_first && index < stages_.size(); ++index) {
      const int64_t lag = stages_[index].lag;
      run(index, part == 0 ? 0 : low - lag, low + lag);
      if (part == 0) run(index, rows - lag, rows);
    }
  };
  context.thread_pool().Run(parts, [&](int part) { run_part(part, false); });
  if (most_lag > 0 && (wraps || parts > 1))
    context.thread_pool().Run(parts, [&](int part) { run_part(part, true); });
  stages_.clear();
  arrays_.clear();
  values_.clear();
  return first;
}

}  // namespace pullback::runtime
