#ifndef PULLBACK_READER_SWEEP_PLAN_H_
#define PULLBACK_READER_SWEEP_PLAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "reader/field.h"

namespace pullback::reader {

// The key `sweep` of a scene file; docs/sweeps.md gives the format.
struct SweepPlan {
  enum class Sampling { kGrid, kRandom, kLatinHypercube, kSobol };

  struct Axis {
    std::string column;          // As it was written. An index of * stands for each.
    std::vector<double> values;  // Or else the range below.
    double low = 0;
    double high = 0;
    bool log = false;
    int64_t count = 0;  // Of the values, or of a range in a grid.
  };

  Sampling sampling = Sampling::kGrid;
  std::vector<Axis> axes;
  int64_t count = 0;
  uint64_t seed = 0;
  std::string table;      // A path, in place of all of those.
  bool optimizes = true;  // If the file has an optimiser.
};

inline constexpr int64_t kMaxDesigns = 1'000'000'000;

SweepPlan ReadSweepPlan(const Field& field);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_SWEEP_PLAN_H_
