// Shares a parallel loop out among the threads.

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/exec/sizes.h"
#include "core/runtime/lines.h"
#include "core/runtime/sparse_field.h"
#include "core/runtime/task.h"

namespace pullback::runtime {
namespace {

constexpr int64_t kMaxParts = 256;

// Adds a chunk's copy to the total, and leaves it zero. Many of its cache lines are zero already, and one
// that is only read need not move between cores.
template <class Real>
void Drain(std::byte* __restrict total, std::byte* __restrict copy, int64_t bytes) {
  using Words [[gnu::vector_size(16), gnu::may_alias]] = uint64_t;
  for (int64_t first = 0; first < bytes; first += kLineBytes) {
    auto* const words = reinterpret_cast<Words*>(copy + first);
    const Words any = words[0] | words[1] | words[2] | words[3];
    if ((any[0] | any[1]) != 0) MoveLine<Real>(total + first, copy + first);
  }
}

}  // namespace

void Task::RunQueue() {
  const Fault fault = queue->Run(context, code);
  if (fault.kind == Fault::kNone) return;
  step = fault.step;
  Fail(members, fault);
}

void Task::Launch(std::byte* const* arrays, const int64_t* values, int index, Kernel kernel, double* sums) {
  const Code::Loop& loop = code.launches[index];
  std::fill_n(sums, loop.sums.size(), 0);
  if (!loop.reach || !queue->HasRoomFor(loop)) RunQueue();
  if (alive == 0 || context.stopped()) return;
  loop.reach ? queue->Add(code, loop, kernel, arrays, values, step)
             : RunChunks(loop, kernel, arrays, values, sums);
  fuel -= loop.work;
  // A serial loop around this one must look at the work so far.
  Refuel();
  given -= std::exchange(fuel, 0);
}

void Task::Reach(int array, int32_t key, const int32_t* rows, int count) {
  sparse_fields[array]->Target(chunk).Reach(key, {rows, static_cast<size_t>(count)});
  // Memory may have run out.
  if (context.stopped()) given -= std::exchange(fuel, 0);
}

void Task::CopySparse(std::byte* const* arrays, int to, int from) {
  if (to == from) return sparse_fields[to]->Clear();
  sparse_fields[to] != nullptr ? sparse_fields[to]->Unpack(arrays[from])
                               : sparse_fields[from]->Pack(arrays[to]);
}

// False if memory has run out.
bool Task::PrepareSparseFields(const Code::Loop& loop, Segments& visited) const {
  using enum schedule::Launch::Use;
  for (const auto& [array, use] : loop.sparse) {
    if (use == kReadsOwn || use == kChangesOwn) Unite(visited, sparse_fields[array]->support());
  }
  return std::ranges::all_of(loop.sparse, [&](const auto& entry) {
    SparseField& field = *sparse_fields[entry.first];
    const auto use = entry.second;
    if (use == kScatters) return field.StartScatter(loop.chunks);
    if (use == kOverwritesOwn) field.Clear(visited);
    if (use >= kReadsAnywhere) field.Settle();
    if (use == kWritesAnywhere) return field.IncludeAll();
    return use == kReadsOwn || use == kReadsAnywhere || field.Include(visited);
  });
}

void Task::RunChunks(const Code::Loop& loop, Kernel kernel, std::byte* const* arrays, const int64_t* values,
                     double* sums) {
  const auto results_of = [&](int chunk) {
    return reinterpret_cast<double*>(memory + code.zero_bytes + chunk * loop.result_bytes);
  };
  const auto copy_of = [&](int chunk, size_t array) {
    return memory + (chunk - 1) * loop.chunk_bytes + loop.copies[array];
  };
  Segments visited;
  if (!PrepareSparseFields(loop, visited)) return;
  const auto first_of = [&](int chunk) {
    return loop.is_sparse ? std::ssize(visited) * chunk / loop.chunks : loop.FirstBatch(chunk);
  };
  const auto for_each_target = [&](auto visit) {
    for (const auto& [array, use] : loop.sparse) {
      if (use == schedule::Launch::kScatters) visit(array, *sparse_fields[array]);
    }
  };
  const auto for_each_own = [&](auto visit) {
    for (const auto& [array, use] : loop.sparse) {
      if (use < schedule::Launch::kReadsAnywhere) visit(*sparse_fields[array]);
    }
  };
  absl::InlinedVector<Fault, 8> met(loop.chunks);
  context.thread_pool().Run(loop.chunks, [&](int chunk) {
    absl::InlinedVector<std::byte*, 64> own(arrays, arrays + code.bytes.size());
    for (size_t i = 0; chunk > 0 && i < loop.scattered.size(); ++i)
      own[loop.scattered[i]] = copy_of(chunk, i);
    Task task(context, code, work, 1, &met[chunk], 2 * loop.work / loop.chunks);
    task.segments = visited.data();
    task.sparse_fields = sparse_fields;
    task.chunk = chunk;
    for_each_target([&](int array, SparseField& field) { own[array] = field.Target(chunk).data(); });
    for_each_own([&](SparseField& field) {
      field.Settle(StartOfPart(visited, chunk, loop.chunks), StartOfPart(visited, chunk + 1, loop.chunks));
    });
    kernel(&task, own.data(), values, first_of(chunk), first_of(chunk + 1), results_of(chunk));
    for_each_target([&](int /*array*/, SparseField& field) { field.Target(chunk).EndChunk(); });
  });
  for_each_target([&](int /*array*/, SparseField& field) { field.EndScatter(); });
  for_each_own([](SparseField& field) { field.NoteSettled(); });
  for (int chunk = 0; chunk < loop.chunks; ++chunk) {
    if (met[chunk].kind != Fault::kNone) Fail(members, met[chunk]);
    for (size_t i = 0; i < loop.sums.size(); ++i) sums[i] += results_of(chunk)[i];
  }
  if (loop.scattered.empty()) return;

  // Each part takes the same share of every array, and adds the chunks' copies in order.
  const int64_t parts = std::clamp<int64_t>(loop.chunk_bytes / kBytesForAThread, 1, kMaxParts);
  const auto drain = code.dtype == DType::kFloat32 ? Drain<float> : Drain<double>;
  context.thread_pool().Run(static_cast<int>(parts), [&](int part) {
    for (size_t i = 0; i < loop.scattered.size(); ++i) {
      const int64_t lines = code.BytesOf(loop.scattered[i]) / kLineBytes;
      for (int chunk = 1; chunk < loop.chunks; ++chunk) {
        const double* const reached = results_of(chunk) + loop.sums.size() + 2 * i;
        const auto line_of = [&](double offset) {
          return static_cast<int64_t>(offset) * BytesOf(code.dtype) / kLineBytes;
        };
        const int64_t first = std::max(lines * part / parts, line_of(reached[0])) * kLineBytes;
        const int64_t end = std::min(lines * (part + 1) / parts, line_of(reached[1]) + 1) * kLineBytes;
        if (first < end) drain(arrays[loop.scattered[i]] + first, copy_of(chunk, i) + first, end - first);
      }
    }
  });
}

}  // namespace pullback::runtime
