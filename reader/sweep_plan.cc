#include "reader/sweep_plan.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback::reader {
namespace {

double FiniteNumber(const Field& field) {
  const double number = field.Number();
  if (!std::isfinite(number)) field.Expected("a finite number");
  return number;
}

int64_t ReadCount(const Field& field) {
  const int64_t count = field.Integer(1);
  if (count > kMaxDesigns) field.Expected(absl::StrCat("at most ", kMaxDesigns));
  return count;
}

SweepPlan::Axis ReadAxis(std::string column, const Field& field, bool in_grid) {
  SweepPlan::Axis axis{std::move(column)};
  if (field.is_list()) {
    for (const Field& item : field.NonEmptyItems()) axis.values.push_back(FiniteNumber(item));
    axis.count = std::ssize(axis.values);
    return axis;
  }
  if (!field.is_map()) field.Expected("a list of values, or a range such as {low: 0, high: 1}");
  const Record range = field.AsRecord({"low", "high", "count", "log"});
  axis.low = FiniteNumber(range.Require("low"));
  axis.high = FiniteNumber(range.Require("high"));
  if (axis.high < axis.low) range.Require("high").Expected("at least `low`");
  if (const auto log = range.Find("log")) axis.log = log->Bool();
  if (axis.log && axis.low <= 0) range.Require("low").Expected("above 0 with `log`");
  if (in_grid) {
    axis.count = ReadCount(range.Require("count"));
  } else if (const auto count = range.Find("count")) {
    count->Fail("is for a grid; give one `count` of designs beside `sampling`");
  }
  return axis;
}

}  // namespace

SweepPlan ReadSweepPlan(const Field& field) {
  const Record record = field.AsRecord({"vary", "sampling", "count", "seed", "table", "optimize"});
  const auto forbid = [&](const char* key, const char* why) {
    if (const auto given = record.Find(key)) given->Fail(why);
  };
  SweepPlan plan;
  if (const auto optimizes = record.Find("optimize")) plan.optimizes = optimizes->Bool();
  if (const auto table = record.Find("table")) plan.table = table->Name();
  const std::optional<Field> vary = record.Find("vary");
  if (!vary) {
    for (const char* key : {"sampling", "count", "seed"}) forbid(key, "goes with `vary`");
    return plan;
  }
  forbid("table", "stands in place of `vary`, so the file must not give both");
  if (const auto sampling = record.Find("sampling")) {
    plan.sampling =
        static_cast<SweepPlan::Sampling>(sampling->Choice({"grid", "random", "latin_hypercube", "sobol"}));
  }
  const bool is_grid = plan.sampling == SweepPlan::Sampling::kGrid;
  if (is_grid) {
    for (const char* key : {"count", "seed"})
      forbid(key, "needs a `sampling` of random, latin_hypercube or sobol");
  } else {
    plan.count = ReadCount(record.Require("count"));
    if (const auto seed = record.Find("seed")) plan.seed = seed->Unsigned();
  }
  for (const auto& [column, axis] : vary->Entries()) plan.axes.push_back(ReadAxis(column, axis, is_grid));
  if (plan.axes.empty()) vary->Fail("must name at least one input");
  return plan;
}

}  // namespace pullback::reader
