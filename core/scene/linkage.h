#ifndef PULLBACK_CORE_SCENE_LINKAGE_H_
#define PULLBACK_CORE_SCENE_LINKAGE_H_

// The islands of bodies that joints tie together, and how to factorise each one's matrix of constraints.
// docs/routines.md defines the tables.

#include <array>
#include <cstdint>
#include <string>

#include "core/scene/problem.h"

namespace pullback {

struct Linkage {
  TensorMap tables;  // With the members' axis first, if `batched`.
  bool batched;
  std::array<int64_t, 5>
      largest{};                   // Of the bodies, joints, couplings, eliminations and entries of an island.
  std::array<int64_t, 5> total{};  // Of a member.
  bool has_lone = false;
};

// The names are of integer inputs, of shapes [A, 2], [A] and [B].
absl::StatusOr<Linkage> FindLinkage(const Problem& problem, const std::string& links,
                                    const std::string& is_joint, const std::string& pinned);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_LINKAGE_H_
