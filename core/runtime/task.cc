#include "core/runtime/task.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/exec/sizes.h"

namespace pullback::runtime {
namespace {

constexpr int64_t kFuel = int64_t{1} << 20;
constexpr int64_t kWorkBetweenPaces = 4 * kFuel;
constexpr int64_t kLeastStackBytes = int64_t{1} << 20;
constexpr int64_t kBytesForAThread = int64_t{1} << 13;
constexpr int kLineBytes = 64;

// Adds a chunk's copy to the total, and leaves it zero. Most of its cache lines are zero already, and one
// that is only read need not move between cores.
template <class Real>
void Drain(std::byte* __restrict total, std::byte* __restrict copy, int64_t bytes) {
  for (int64_t first = 0; first < bytes; first += kLineBytes) {
    std::array<uint64_t, kLineBytes / 8> words;
    std::memcpy(words.data(), copy + first, kLineBytes);
    if (std::reduce(words.begin(), words.end(), uint64_t{0}, std::bit_or()) == 0) continue;
    for (size_t i = 0; i < kLineBytes / sizeof(Real); ++i)
      reinterpret_cast<Real*>(total + first)[i] += reinterpret_cast<const Real*>(copy + first)[i];
    std::memset(copy + first, 0, kLineBytes);
  }
}

// For the elements from `begin` to under `end`: copies an array's planes to their interleaved form, or else
// adds that to the planes and leaves it zero.
template <class Real, int kComponents, bool kDrains>
void Rearrange(std::byte* __restrict planes, int64_t plane, std::byte* __restrict interleaved, int64_t begin,
               int64_t end) {
  constexpr int kPitch = std::bit_ceil<unsigned>(kComponents);
  for (int64_t i = begin; i < end; ++i) {
    for (int component = 0; component < kPitch; ++component) {
      Real& together = reinterpret_cast<Real*>(interleaved)[i * kPitch + component];
      Real* const apart = reinterpret_cast<Real*>(planes) + component * plane + i;
      if (kDrains && component < kComponents) *apart += together;
      together = kDrains || component >= kComponents ? 0 : *apart;
    }
  }
}

template <bool kDrains>
auto RearrangerOf(DType dtype, int64_t components) {
  return dtype == DType::kFloat32 ? std::array{Rearrange<float, 2, kDrains>, Rearrange<float, 3, kDrains>,
                                               Rearrange<float, 4, kDrains>}[components - 2]
                                  : std::array{Rearrange<double, 2, kDrains>, Rearrange<double, 3, kDrains>,
                                               Rearrange<double, 4, kDrains>}[components - 2];
}

// The chunks' sums come first, and then the copies that they all read. Their own copies are in other memory.
Code::Loop LayOut(const Code& code, schedule::Launch launch) {
  Code::Loop loop{std::move(launch)};
  const auto add = [&](int array, std::vector<Code::Copy>& copies, int64_t& end) {
    const bool interleaves = loop.interleaved.contains(array);
    const int64_t bytes = interleaves
                              ? WholeLines((loop.interleaved.at(array).size + kWindow) * BytesOf(code.dtype))
                              : code.BytesOf(array);
    if (interleaves || loop.chunks > 1)
      copies.push_back({array, std::exchange(end, end + bytes), bytes, interleaves});
  };
  for (const int array : loop.scattered) add(array, loop.own_copies, loop.chunk_bytes);
  loop.sum_bytes = WholeLines(std::ssize(loop.sums) * int64_t{sizeof(double)});
  loop.bytes = loop.chunks * loop.sum_bytes;
  for (const auto& [array, layout] : loop.interleaved) {
    if (std::ranges::count(loop.scattered, array) == 0) add(array, loop.shared_copies, loop.bytes);
  }
  return loop;
}

}  // namespace

Code::Code(const ir::Function& function, DType dtype, int lanes, int members, bool lanes_span_members)
    : dtype(dtype),
      lanes(lanes),
      members(members),
      lanes_span_members(lanes_span_members),
      work_limit(kWorkLimit +
                 std::min<int64_t>(schedule::PassCost(function, lanes), int64_t{1} << 40) * 1000),
      reverses(Contains(function.body, ir::Op::kPop) || Contains(function.body, ir::Op::kRestore)) {
  if (reverses) work_limit *= kReversalWork;
  for (const ir::Array& array : function.arrays) {
    layouts.emplace_back(array);
    bytes.push_back(ArrayBytes(array, dtype, members));
  }
  Walk(function.body, [&](const ir::Instruction& instruction) {
    if (instruction.op == ir::Op::kParallel && !lanes_span_members) {
      const Loop& loop = launches.emplace_back(LayOut(*this, {function, instruction, lanes}));
      zero_bytes = std::max(zero_bytes, loop.chunks * loop.chunk_bytes);
      launch_bytes = std::max(launch_bytes, loop.bytes);
    }
  });
}

// One thread's run of a kernel. A fault stops only that task, so that which one is reported does not depend
// on the others' timing.
struct Task : Registers {
  Task(Context& context, const Code& code, std::atomic<int64_t>& work, std::byte* memory, uint64_t alive,
       Fault* faults)
      : Registers{kFuel, alive},
        context(context),
        code(code),
        work(work),
        memory(memory),
        faults(faults),
        members(alive) {}

  ~Task() {
    Refuel();
    if (stack.memory == nullptr) return;
    const std::scoped_lock lock(context.mutex_);
    context.idle_stacks_.push_back(std::move(stack));
  }

  void Refuel() {
    const int64_t spent = given - fuel;
    // With a dead lane, every loop must poll to leave it out.
    given = fuel = alive == members ? kFuel : 0;
    if (spent == 0) return;
    work.fetch_add(spent, std::memory_order_relaxed);
    context.Spend(spent);
  }

  void Fail(uint64_t lanes, const Fault& fault) {
    for (uint64_t left = (code.reverses || code.members == 1 ? members : lanes) & members; left != 0;
         left &= left - 1) {
      Fault& first = faults[std::countr_zero(left)];
      // Of the loops that were running, the one at fault is likely the one that went on longest.
      if (first.kind == Fault::kNone ||
          (first.kind == Fault::kWork && fault.kind == Fault::kWork && fault.value > first.value))
        first = fault;
      alive &= ~(left & -left);
    }
    Refuel();
  }

  void ReportFaults(uint64_t lanes, const int32_t* sites, const int32_t* values, int64_t element,
                    int64_t lane_stride) {
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      Fail(uint64_t{1} << lane,
           {Fault::kCheck, sites[lane], values[lane], element < 0 ? -1 : element + lane * lane_stride});
    }
  }

  uint64_t Poll(uint64_t lanes, int site, int64_t iteration) {
    Refuel();
    if (context.stopped_) alive = 0;
    const bool overruns = work.load(std::memory_order_relaxed) > code.work_limit;
    // The other members of these lanes get the limit afresh.
    if (overruns && code.members > 1) work = 0;
    if (overruns || alive != members)
      Fail(overruns ? lanes : lanes & ~alive, {Fault::kWork, site, iteration});
    return code.members > 1 ? alive : -alive;
  }

  // After a failure the stack is written again from its bottom, and never read.
  void Reserve(int64_t bytes) {
    if (alive != 0) Grow(bytes);
    if (alive != 0) return;
    top = spare.data();
    end = top + spare.size();
  }

  void Grow(int64_t bytes) {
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

  void Save(const std::byte* array, int64_t bytes) {
    if (alive != 0 && end - top < bytes) Reserve(bytes);
    if (alive != 0) top = std::copy_n(array, bytes, top);
  }

  void Restore(std::byte* array, int64_t bytes) {
    if (alive != 0) std::copy_n(top -= bytes, bytes, array);
  }

  // Adds a part of the chunks' copies to their array, in order.
  void Collect(const Code::Loop& loop, const Code::Copy& copy, std::byte* array, int64_t first) const {
    const int64_t bytes = std::min(kBytesForAThread, copy.bytes - first);
    std::byte* const total = copy.interleaves ? memory + copy.offset : array;
    const auto drain = code.dtype == DType::kFloat32 ? Drain<float> : Drain<double>;
    for (int chunk = 1; chunk < loop.chunks; ++chunk)
      drain(total + first, memory + chunk * loop.chunk_bytes + copy.offset + first, bytes);
    if (!copy.interleaves) return;
    const schedule::Layout& layout = code.layouts[copy.array];
    const int64_t element_bytes = loop.interleaved.at(copy.array).pitch * BytesOf(code.dtype);
    RearrangerOf<true>(code.dtype, layout.components)(
        array, layout.plane, total, first / element_bytes,
        std::min((first + bytes) / element_bytes, layout.count));
  }

  void Launch(std::byte* const* arrays, const int64_t* values, int index, Kernel kernel, double* sums) {
    const Code::Loop& loop = code.launches[index];
    std::fill_n(sums, loop.sums.size(), 0);
    if (alive == 0) return;
    std::byte* const shared = memory + code.zero_bytes;
    for (const Code::Copy& copy : loop.shared_copies) {
      const schedule::Layout& layout = code.layouts[copy.array];
      const int parts = static_cast<int>(DivideUp(copy.bytes, kBytesForAThread));
      context.team_.Run(parts, [&](int part) {
        RearrangerOf<false>(code.dtype, layout.components)(arrays[copy.array], layout.plane,
                                                           shared + copy.offset, layout.count * part / parts,
                                                           layout.count * (part + 1) / parts);
      });
    }
    absl::InlinedVector<Fault, 8> met(loop.chunks);
    const auto sums_of = [&](int chunk) {
      return reinterpret_cast<double*>(shared + chunk * loop.sum_bytes);
    };
    const auto run = [&](int chunk) {
      absl::InlinedVector<std::byte*, 64> redirected;
      if (!loop.own_copies.empty() || !loop.shared_copies.empty())
        redirected.assign(arrays, arrays + code.bytes.size());
      for (const Code::Copy& copy : loop.shared_copies) redirected[copy.array] = shared + copy.offset;
      for (const Code::Copy& copy : loop.own_copies) {
        if (chunk > 0 || copy.interleaves)
          redirected[copy.array] = memory + chunk * loop.chunk_bytes + copy.offset;
      }
      Task task(context, code, work, nullptr, 1, &met[chunk]);
      kernel(&task, redirected.empty() ? arrays : redirected.data(), values,
             loop.batches * chunk / loop.chunks, loop.batches * (chunk + 1) / loop.chunks, sums_of(chunk));
    };
    loop.chunks == 1 ? run(0) : context.team_.Run(loop.chunks, run);
    for (int chunk = 0; chunk < loop.chunks; ++chunk) {
      if (met[chunk].kind != Fault::kNone) Fail(members, met[chunk]);
      for (size_t i = 0; i < loop.sums.size(); ++i) sums[i] += sums_of(chunk)[i];
    }
    for (const Code::Copy& copy : loop.own_copies) {
      context.team_.Run(static_cast<int>(DivideUp(copy.bytes, kBytesForAThread)),
                        [&](int part) { Collect(loop, copy, arrays[copy.array], part * kBytesForAThread); });
    }
    // A serial loop around this one must look at the work so far.
    given -= std::exchange(fuel, 0);
  }

  Context& context;
  const Code& code;
  std::atomic<int64_t>& work;  // Of this step.
  std::byte* const memory;
  Fault* const faults;
  const uint64_t members;
  int64_t given = kFuel;
  Context::Stack stack;
  std::array<std::byte, kMaxPushBytes> spare;
};

void Context::Stop(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  status_.Update(status);
  stopped_ = true;
}

void Context::Spend(int64_t work) {
  if (unpaced_.fetch_add(work, std::memory_order_relaxed) < kWorkBetweenPaces || !pacer_) return;
  // While one thread waits for a turn, the others wait for it.
  const std::scoped_lock lock(pacer_mutex_);
  if (unpaced_.exchange(0) < kWorkBetweenPaces) return;
  if (const absl::Status status = pacer_(); !status.ok()) Stop(status);
}

uint64_t Context::Run(const Code& code, Kernel kernel, std::byte* const* arrays, const int64_t* values,
                      std::byte* memory, uint64_t alive, Fault* faults) {
  if (alive == 0 || stopped_) return 0;
  std::atomic<int64_t> work = 0;
  Task task(*this, code, work, memory, alive, faults);
  kernel(&task, arrays, values, 0, 0, nullptr);
  return task.alive;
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
