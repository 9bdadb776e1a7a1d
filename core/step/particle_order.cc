#include "core/step/particle_order.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/exec/cpu/tiles.h"

namespace pullback {
namespace {

// A visit to one more block costs about as much as the work on some particles. Sorting must save a visit for
// this many.
constexpr int64_t kParticlesForAVisit = 48;

std::vector<uint32_t> BlockKeys(std::span<const double> x, const GridShape& grid) {
  const BlockShape shape{grid.dimensions};
  const double cells = grid.side - 1;
  std::vector<uint32_t> keys(x.size() / grid.dimensions);
  auto next = x.begin();
  for (uint32_t& key : keys) {
    for (int axis = 3 - grid.dimensions; axis < 3; ++axis) {
      const double lowest = cells * *next++ - 0.5;
      key = key << kBlockKeyBits |
            static_cast<uint32_t>(lowest > 0 ? std::min(lowest, cells) : 0) >> shape.Shift(axis);
    }
  }
  return keys;
}

// Sorted, each block and each run starts one visit.
bool IsWorthSorting(const std::vector<uint32_t>& keys) {
  absl::flat_hash_map<uint32_t, int64_t> last_run;
  int64_t saved = -std::ssize(keys) / kOrderedRun;
  for (int64_t place = 0; place < std::ssize(keys); ++place) {
    if (place % kOrderedRun != 0 && keys[place] == keys[place - 1]) continue;
    int64_t& run = last_run.try_emplace(keys[place], place / kOrderedRun).first->second;
    if (std::exchange(run, place / kOrderedRun) != place / kOrderedRun) ++saved;
  }
  return saved > std::ssize(keys) / kParticlesForAVisit;
}

}  // namespace

ParticleOrder ParticleOrder::Improved(std::span<const double> x, const GridShape& grid) const {
  ParticleOrder order = *this;
  const int64_t each = particles_ * grid.dimensions;
  for (int64_t member = 0; member < members_; ++member) {
    const std::vector<uint32_t> keys = BlockKeys(x.subspan(member * each, each), grid);
    if (!IsWorthSorting(keys)) continue;
    // Within a block they keep the given order, in which materials tend to come in runs.
    std::vector<uint64_t> sorted(particles_);
    for (int64_t place = 0; place < particles_; ++place)
      sorted[place] = uint64_t{keys[place]} << 32U | GivenIndex(member, place);
    std::ranges::sort(sorted);
    for (int64_t i = std::ssize(order.given_index_); i < members_ * particles_; ++i)
      order.given_index_.push_back(static_cast<int32_t>(i % particles_));
    std::ranges::transform(sorted, order.given_index_.begin() + member * particles_,
                           [](uint64_t entry) { return static_cast<int32_t>(entry); });
  }
  return order;
}

std::vector<double> ParticleOrder::Move(std::vector<double> values, const ParticleOrder& to) const {
  if (*this == to) return values;
  const int64_t each = std::ssize(values) / (members_ * particles_);
  std::vector<double> moved(values.size());
  std::vector<int64_t> source(particles_);
  for (int64_t member = 0; member < members_; ++member) {
    const int64_t first = member * particles_;
    for (int64_t place = 0; place < particles_; ++place) source[GivenIndex(member, place)] = first + place;
    for (int64_t place = 0; place < particles_; ++place) {
      std::copy_n(values.begin() + source[to.GivenIndex(member, place)] * each, each,
                  moved.begin() + (first + place) * each);
    }
  }
  return moved;
}

Problem ParticleOrder::Applied(Problem problem, const std::string& axis) const {
  for (auto& [name, input] : problem.inputs) {
    if (input.spec->state || input.spec->leading != std::vector{axis}) continue;
    if (std::ssize(input.OfMember(0)) < ElementCount(input.full_shape)) continue;
    std::vector<double> values;
    for (int64_t member = 0; member < members_; ++member) {
      const std::span<const double> own = input.OfMember(member);
      values.insert(values.end(), own.begin(), own.end());
    }
    input.values = Tensor(Concat({members_}, input.shape), AsGiven().Move(std::move(values), *this));
    input.batched = true;
  }
  return problem;
}

std::vector<int32_t> ParticleOrder::Stored() const {
  std::vector<int32_t> words = {as_given() ? 0 : 1};
  words.insert(words.end(), given_index_.begin(), given_index_.end());
  return words;
}

ParticleOrder ParticleOrder::FromStored(std::span<const int32_t> words) const {
  ParticleOrder order = AsGiven();
  order.given_index_.assign(words.begin() + 1, words.end());
  return order;
}

}  // namespace pullback
