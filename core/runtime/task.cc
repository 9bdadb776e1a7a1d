#include "core/runtime/task.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace pullback::runtime {
namespace {

constexpr int64_t kFuel = int64_t{1} << 20;
constexpr int64_t kWorkBetweenPaces = 4 * kFuel;
constexpr int64_t kLeastStackBytes = int64_t{1} << 20;

}  // namespace

Task::Task(Context& context, const Code& code, std::atomic<int64_t>& work, uint64_t alive, Fault* faults,
           int64_t prepaid)
    : Registers{kFuel, alive},
      context(context),
      code(code),
      work(work),
      faults(faults),
      members(alive),
      given(kFuel - std::min(prepaid, kFuel)) {}

Task::~Task() {
  Refuel();
  if (stack.memory == nullptr) return;
  const std::scoped_lock lock(context.mutex_);
  context.idle_stacks_.push_back(std::move(stack));
}

void Task::RunStep(Kernel kernel, std::byte* const* arrays, const int64_t* parameters) {
  step = parameters[0];
  // What is left of the fuel is some steps' at most, and is as good as nothing beside the limit.
  work.store(0, std::memory_order_relaxed);
  kernel(this, arrays, parameters, 0, 0, nullptr);
}

void Task::Refuel() {
  const int64_t spent = given - fuel;
  // With a dead lane, every loop must poll to leave it out.
  given = fuel = alive == members ? kFuel : 0;
  if (spent <= 0) return;
  work.fetch_add(spent, std::memory_order_relaxed);
  context.Spend(spent);
}

void Task::Fail(uint64_t lanes, const Fault& fault) {
  // What waits came earlier.
  if (queue != nullptr && !queue->empty()) RunQueue();
  for (uint64_t left = (code.reverses || code.members == 1 ? members : lanes) & members; left != 0;
       left &= left - 1) {
    Fault& first = faults[std::countr_zero(left)];
    // Of the loops that were running, the one at fault is likely the one that went on longest.
    if (first.kind == Fault::kNone ||
        (first.kind == Fault::kWork && fault.kind == Fault::kWork && fault.value > first.value))
      (first = fault).step = step;
    alive &= ~(left & -left);
  }
  Refuel();
}

void Task::ReportFaults(uint64_t lanes, const int32_t* sites, const int32_t* values, int64_t element,
                        int64_t lane_stride) {
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    Fail(uint64_t{1} << lane,
         {Fault::kCheck, sites[lane], values[lane], element < 0 ? -1 : element + lane * lane_stride});
  }
}

uint64_t Task::Poll(uint64_t lanes, int site, int64_t iteration) {
  Refuel();
  if (context.stopped_) alive = 0;
  const bool overruns = context.limits_work_ && work.load(std::memory_order_relaxed) > code.work_limit;
  // The other members of these lanes get the limit afresh.
  if (overruns && code.members > 1) work = 0;
  if (overruns || alive != members) Fail(overruns ? lanes : lanes & ~alive, {Fault::kWork, site, iteration});
  return code.members > 1 ? alive : -alive;
}

// After a failure the stack is written again from its bottom, and never read.
void Task::Reserve(int64_t bytes) {
  if (alive != 0) Grow(bytes);
  if (alive != 0) return;
  top = spare.data();
  end = top + spare.size();
}

void Task::Grow(int64_t bytes) {
  if (stack.memory == nullptr) {
    const std::scoped_lock lock(context.mutex_);
    if (!context.idle_stacks_.empty()) {
      stack = std::move(context.idle_stacks_.back());
      context.idle_stacks_.pop_back();
      top = stack.memory.get();
    }
  }
  const int64_t used = top - stack.memory.get();
  if (used + bytes > kMaxStackBytes) {
    Fail(members, {Fault::kStack});
  } else if (used + bytes > stack.bytes) {
    const int64_t room =
        std::max<int64_t>(static_cast<int64_t>(std::bit_ceil<uint64_t>(used + bytes)), kLeastStackBytes);
    absl::StatusOr<Buffer> larger = context.memory_.Allocate(room, "the derivative of a step's loops");
    if (larger.ok()) {
      std::copy_n(stack.memory.get(), used, larger->get());
      stack = {*std::move(larger), room};
    } else {
      context.Stop(larger.status());
      Fail(members, {Fault::kStack});
    }
  }
  top = stack.memory.get() + used;
  end = stack.memory.get() + stack.bytes;
}

void Task::Save(const std::byte* array, int64_t bytes) {
  if (alive != 0 && end - top < bytes) Reserve(bytes);
  if (alive != 0) top = std::copy_n(array, bytes, top);
}

void Task::Restore(std::byte* array, int64_t bytes) {
  if (alive != 0) std::copy_n(top -= bytes, bytes, array);
}

void Context::Stop(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  status_.Update(status);
  stopped_ = true;
}

void Context::Spend(int64_t work) {
  if (unpaced_.fetch_add(work, std::memory_order_relaxed) < kWorkBetweenPaces || !yield_) return;
  // While one thread waits for a turn, the others wait for it.
  const std::scoped_lock lock(yield_mutex_);
  if (unpaced_.exchange(0) < kWorkBetweenPaces) return;
  if (const absl::Status status = yield_(); !status.ok()) Stop(status);
}

namespace {

template <auto kMethod>
struct AsFunction;

template <class Result, class... Arguments, Result (Task::*kMethod)(Arguments...)>
struct AsFunction<kMethod> {
  static Result Call(Task* task, Arguments... arguments) { return (task->*kMethod)(arguments...); }
};

template <class Function>
void* Address(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

const std::map<std::string, void*>& Routines() {
  static const auto* const kRoutines = new std::map<std::string, void*>{
      {"pullback_faults", Address(AsFunction<&Task::ReportFaults>::Call)},
      {"pullback_poll", Address(AsFunction<&Task::Poll>::Call)},
      {"pullback_reserve", Address(AsFunction<&Task::Reserve>::Call)},
      {"pullback_save", Address(AsFunction<&Task::Save>::Call)},
      {"pullback_restore", Address(AsFunction<&Task::Restore>::Call)},
      {"pullback_launch", Address(AsFunction<&Task::Launch>::Call)},
      {"pullback_run_queue", Address(AsFunction<&Task::RunQueue>::Call)},
      {"pullback_reach", Address(AsFunction<&Task::Reach>::Call)},
      {"pullback_copy_sparse", Address(AsFunction<&Task::CopySparse>::Call)},
      {"pullback_sparse_solve", Address(AsFunction<&Task::SolveSparse>::Call)},
      {"memcpy", Address(std::memcpy)},
      {"memset", Address(std::memset)},
      {"atan2", Address<double(double, double)>(std::atan2)},
      {"cos", Address<double(double)>(std::cos)},
      {"floor", Address<double(double)>(std::floor)},
      {"floorf", Address<float(float)>(std::floor)},
      {"log10", Address<double(double)>(std::log10)},
      {"pow", Address<double(double, double)>(std::pow)},
      {"sin", Address<double(double)>(std::sin)},
  };
  return *kRoutines;
}

}  // namespace pullback::runtime
