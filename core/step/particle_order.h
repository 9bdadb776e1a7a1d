#ifndef PULLBACK_CORE_STEP_PARTICLE_ORDER_H_
#define PULLBACK_CORE_STEP_PARTICLE_ORDER_H_

// The order in which particles lie in device memory. Callers never see it.

#include <cstdint>
#include <span>
#include <vector>

#include "core/exec/kernel.h"
#include "core/scene/problem.h"

namespace pullback {

// The particles in a run of this many should lie in few blocks of the grid. A scene with no more is never
// sorted.
inline constexpr int64_t kOrderedRun = 512;
// The order is looked at when a rollout starts, and at each multiple of this many steps on the clock.
inline constexpr int64_t kStepsBetweenSorts = 128;

class ParticleOrder {
 public:
  // As given.
  ParticleOrder(int64_t members, int64_t particles) : members_(members), particles_(particles) {}

  bool operator==(const ParticleOrder&) const = default;
  bool as_given() const { return given_index_.empty(); }
  ParticleOrder AsGiven() const { return {members_, particles_}; }
  // The caller's number for the particle that lies at `place`.
  int64_t GivenIndex(int64_t member, int64_t place) const {
    return as_given() ? place : given_index_[member * particles_ + place];
  }

  // Sorts a member by block if that saves enough visits to blocks. `x` is [members, particles, D] in this
  // order, and in the unit box.
  ParticleOrder Improved(std::span<const double> x, const GridShape& grid) const;

  // `values` is [members, particles, ...] in this order.
  std::vector<double> Move(std::vector<double> values, const ParticleOrder& to) const;
  // The problem with its constant inputs along `axis` in this order.
  Problem Applied(Problem problem, const std::string& axis) const;

  // As a state holds it: whether it is not as given, and only then an index for each member and place.
  int64_t StoredWords() const { return as_given() ? 1 : MostStoredWords(members_, particles_); }
  static int64_t MostStoredWords(int64_t members, int64_t particles) { return 1 + members * particles; }
  std::vector<int32_t> Stored() const;
  ParticleOrder FromStored(std::span<const int32_t> words) const;

 private:
  int64_t members_;
  int64_t particles_;
  std::vector<int32_t> given_index_;
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STEP_PARTICLE_ORDER_H_
