#ifndef PULLBACK_CORE_BULK_LINKS_H_
#define PULLBACK_CORE_BULK_LINKS_H_

// Gather and scatter between nodes and the links that join them. Each is the other's transpose.

#include <initializer_list>

#include "core/bulk/group.h"

namespace pullback::bulk {

// A table of each link's ends, then where each node's entries start, then those entries: the places in the
// first part that name the node, in order. With two ends, the first counts negatively.
template <int kEnds>
struct Links {
  PULLBACK_KERNEL int End(int link, int end) const { return table[int64_t{link} * kEnds + end]; }

  const int32_t* table;
  // Optional, for two ends on the CPU: a count, and then the length of each run of links along which both
  // ends count up by one. A run needs no gathers.
  const int32_t* runs = nullptr;
};

// Calls `visit(first link, length)` for each run. False if they are of no use to this group.
template <class Crew, int kEnds, class Visit>
PULLBACK_KERNEL bool ForRunsOfLinks(const Group<Crew>& group, const Links<kEnds>& links, const Visit& visit) {
  if (kEnds != 2 || links.runs == nullptr || links.runs[0] == 0 || group.scene().lanes > 1) return false;
  for (int run = 1, link = 0; run <= links.runs[0]; link += links.runs[run++]) visit(link, links.runs[run]);
  return true;
}

// to = operation(to, a, b) for `count` numbers, none of which need be aligned.
template <class Wide, class T, class Operation>
PULLBACK_KERNEL void Combine(T* to, const T* a, const T* b, int count, const Operation& operation) {
  using Number = typename Wide::Number;
  int i = 0;
  for (; i + Wide::kLanes <= count; i += Wide::kLanes) {
    operation(Number::load_unaligned(to + i), Number::load_unaligned(a + i), Number::load_unaligned(b + i))
        .store_unaligned(to + i);
  }
  for (; i < count; ++i) to[i] = operation(to[i], a[i], b[i]);
}

template <bool kAdds, class Crew, int kEnds, class T, int N>
PULLBACK_STAGE void SpreadStage(const Group<Crew>& group, const Links<kEnds> links, const Rows<T, N> nodes,
                                const Rows<T, N> out) {
  if constexpr (Crew::kOnHost) {
    const bool done = ForRunsOfLinks(group, links, [&](int link, int length) {
      for (int c = 0; c < N; ++c) {
        const T* const row = nodes.value + c * nodes.row;
        Combine<typename Crew::Wide>(
            out.value + c * out.row + link, row + links.End(link, 0), row + links.End(link, kEnds - 1),
            length,
            [](auto old, auto first, auto last) { return kAdds ? old + (last - first) : last - first; });
      }
    });
    if (done) return;
  }
  group.WithLanes([&](auto lanes) {
    using L = decltype(lanes);
    Crew::For(out.elements, [&](int link) {
      const T* const first = nodes.value + int64_t{links.End(link, 0)} * L::kLanes;
      const T* const last = nodes.value + int64_t{links.End(link, kEnds - 1)} * L::kLanes;
      PULLBACK_UNROLL
      for (int c = 0; c < N; ++c) {
        T* const place = out.value + c * out.row + int64_t{link} * L::kLanes;
        auto number = L::LoadLanes(last + c * nodes.row);
        if constexpr (kEnds == 2) number -= L::LoadLanes(first + c * nodes.row);
        L::StoreLanes(place, kAdds ? L::LoadLanes(place) + number : number);
      }
    });
  });
}

// Both forms add a node's links in their order. The CPU's has no branches, and the GPU's needs no atomics.
template <bool kAdds, class Crew, int kEnds, class T, int N>
PULLBACK_STAGE void CollectStage(const Group<Crew>& group, const Links<kEnds> links, const Rows<T, N> parts,
                                 const Rows<T, N> out) {
  if constexpr (Crew::kOnHost) {
    if constexpr (!kAdds) __builtin_memset(out.value, 0, N * out.row * sizeof(T));
    const bool done = ForRunsOfLinks(group, links, [&](int link, int length) {
      // A node meets the run first as its higher end.
      const int higher = links.End(link, kEnds - 1) > links.End(link, 0) ? kEnds - 1 : 0;
      for (const int end : {higher, kEnds - 1 - higher}) {
        const T sign = end == 0 ? -1 : 1;
        for (int c = 0; c < N; ++c) {
          const T* const from = parts.value + c * parts.row + link;
          Combine<typename Crew::Wide>(
              out.value + c * out.row + links.End(link, end), from, from, length,
              [sign](auto sum, auto part, auto /*again*/) { return sum + sign * part; });
        }
      }
    });
    if (done) return;
    group.WithLanes([&](auto lanes) {
      using L = decltype(lanes);
      for (int link = 0; link < parts.elements; ++link) {
        T* const first = out.value + int64_t{links.End(link, 0)} * L::kLanes;
        T* const last = out.value + int64_t{links.End(link, kEnds - 1)} * L::kLanes;
        PULLBACK_UNROLL
        for (int c = 0; c < N; ++c) {
          const auto part = L::LoadLanes(parts.value + c * parts.row + int64_t{link} * L::kLanes);
          if constexpr (kEnds == 2)
            L::StoreLanes(first + c * out.row, L::LoadLanes(first + c * out.row) - part);
          L::StoreLanes(last + c * out.row, L::LoadLanes(last + c * out.row) + part);
        }
      }
    });
  } else {
    const int32_t* const starts = links.table + int64_t{parts.elements} * kEnds;
    const int32_t* const entries = starts + out.elements + 1;
    Crew::For(N * out.elements, [&](int turn) {
      const int node = turn % out.elements;
      const T* const row = parts.value + turn / out.elements * parts.row;
      T& place = out.value[turn / out.elements * out.row + node];
      T sum = kAdds ? place : 0;
      for (int i = starts[node]; i < starts[node + 1]; ++i) {
        const T part = row[entries[i] / kEnds];
        sum += entries[i] % kEnds == kEnds - 1 ? part : -part;
      }
      place = sum;
    });
  }
}

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_LINKS_H_
