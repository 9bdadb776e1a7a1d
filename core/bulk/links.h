#ifndef PULLBACK_CORE_BULK_LINKS_H_
#define PULLBACK_CORE_BULK_LINKS_H_

// Gather and scatter between nodes and the links that join them. Each is the other's transpose.

#include "core/bulk/group.h"

namespace pullback::bulk {

// A table of each link's ends, then where each node's entries start, then those entries: the places in the
// first part that name the node, in order. With two ends, the first counts negatively.
template <int kEnds>
struct Links {
  PULLBACK_KERNEL int End(int link, int end) const { return table[int64_t{link} * kEnds + end]; }

  const int32_t* table;
};

template <bool kAdds, class Crew, int kEnds, class T, int N>
PULLBACK_STAGE void SpreadStage(const Group<Crew>& group, const Links<kEnds> links, const Rows<T, N> nodes,
                                const Rows<T, N> out) {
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
