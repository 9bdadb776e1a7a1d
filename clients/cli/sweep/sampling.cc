#include "clients/cli/sweep/sampling.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "boost/random/sobol.hpp"
#include "clients/cli/formats/quantities.h"

namespace pullback::cli {
namespace {

using Sampling = reader::SweepPlan::Sampling;
using Sobol = boost::random::sobol;

// SplitMix64's output for a counter.
uint64_t Hash(uint64_t key, uint64_t counter) {
  uint64_t bits = key + 0x9e3779b97f4a7c15U * (counter + 1);
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

double Fraction(uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-53; }

// A permutation of [0, count) with no table: a Feistel network, applied until its result is in range.
uint64_t Permute(uint64_t index, uint64_t count, uint64_t key) {
  constexpr uint64_t kRounds = 8;
  const auto half = static_cast<unsigned>(std::bit_width(count) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t low = index & mask;
      index = low << half | ((index >> half) ^ (Hash(Hash(key, round), low) & mask));
    }
  } while (index >= count);
  return index;
}

double InRange(const reader::SweepPlan::Axis& axis, double share) {
  if (!axis.log || share == 0 || share == 1) return std::lerp(axis.low, axis.high, share);
  return std::clamp(std::pow(10, std::lerp(std::log10(axis.low), std::log10(axis.high), share)), axis.low,
                    axis.high);
}

// The last axis runs fastest.
std::vector<double> GridPoint(const reader::SweepPlan& plan, int64_t index) {
  std::vector<double> point(plan.axes.size());
  for (size_t i = point.size(); i-- > 0;) {
    const reader::SweepPlan::Axis& axis = plan.axes[i];
    const int64_t place = index % axis.count;
    index /= axis.count;
    const double share =
        static_cast<double>(place) / static_cast<double>(std::max<int64_t>(axis.count - 1, 1));
    point[i] = axis.values.empty() ? InRange(axis, share) : axis.values[place];
  }
  return point;
}

std::vector<double> SampledPoint(const reader::SweepPlan& plan, Sobol* sobol, uint64_t index) {
  // The library leaves out the first point, which is all zeros, and without which no 2^k points are even.
  if (sobol != nullptr && index > 0) sobol->seed(index - 1);
  std::vector<double> point;
  for (const reader::SweepPlan::Axis& axis : plan.axes) {
    const uint64_t key = Hash(Hash(plan.seed, 0), point.size());
    double share = Fraction(sobol != nullptr ? key ^ (index > 0 ? (*sobol)() : 0) : Hash(key, index));
    if (plan.sampling == Sampling::kLatinHypercube)
      share =
          (static_cast<double>(Permute(index, plan.count, ~key)) + share) / static_cast<double>(plan.count);
    const auto choice = static_cast<int64_t>(share * static_cast<double>(axis.count));
    point.push_back(axis.values.empty() ? InRange(axis, share)
                                        : axis.values[std::min(choice, axis.count - 1)]);
  }
  return point;
}

std::string IdentityOf(const reader::SweepPlan& plan) {
  std::string text = absl::StrCat(static_cast<int>(plan.sampling), " ", plan.seed);
  for (const reader::SweepPlan::Axis& axis : plan.axes) {
    absl::StrAppend(&text, "\n", FormatNumber(axis.low), " ", FormatNumber(axis.high),
                    axis.log ? " log " : " ", axis.count);
    for (const double value : axis.values) absl::StrAppend(&text, " ", FormatNumber(value));
  }
  return text;
}

}  // namespace

absl::StatusOr<Designs> SampleDesigns(const reader::SweepPlan& plan) {
  const bool is_grid = plan.sampling == Sampling::kGrid;
  Designs designs{.count = is_grid ? 1 : plan.count, .identity = IdentityOf(plan)};
  for (const reader::SweepPlan::Axis& axis : plan.axes) {
    designs.columns.push_back(axis.column);
    if (is_grid) designs.count *= axis.count;
    if (designs.count > reader::kMaxDesigns)
      return absl::InvalidArgumentError(
          absl::StrCat("the grid has more than ", reader::kMaxDesigns, " designs; sample it instead"));
  }
  std::shared_ptr<Sobol> sobol;
  if (plan.sampling == Sampling::kSobol) {
    constexpr size_t kMostColumns = boost::random::default_sobol_table::max_dimension;
    if (plan.axes.size() > kMostColumns) {
      return absl::InvalidArgumentError(absl::StrCat("it has ", plan.axes.size(),
                                                     " columns, but sobol takes at most ", kMostColumns,
                                                     "; use latin_hypercube"));
    }
    sobol = std::make_shared<Sobol>(plan.axes.size());
  }
  designs.at = [plan, sobol, is_grid](int64_t index) {
    return Design{index, is_grid ? GridPoint(plan, index) : SampledPoint(plan, sobol.get(), index)};
  };
  return designs;
}

}  // namespace pullback::cli
