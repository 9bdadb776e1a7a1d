#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/events/event_scene.h"
#include "core/events/event_simulator.h"
#include "core/simulators/bounce/landscape.h"
#include "core/simulators/bounce/layout.h"
#include "core/simulators/bounce/schema.h"

namespace pullback::bounce {
namespace {

using events::EventPlan;

// Checking the start cannot be cancelled, so it must take seconds at most.
constexpr int64_t kMostHeightTerms = int64_t{1} << 30;

// `terms` counts the work.
absl::Status CheckStart(const Problem& problem, int64_t member, const Landscape& landscape, double ceiling,
                        int64_t& terms) {
  const BoundInput& input = problem.inputs.at("x");
  const std::span<const double> x = input.OfMember(member);
  const std::span<const double> status = problem.inputs.at("status").OfMember(member);
  const std::span<const double> v = problem.inputs.at("v").OfMember(member);
  const int64_t dimensions = problem.sizes.at("D");
  for (int64_t particle = 0; particle < std::max(std::ssize(x) / dimensions, std::ssize(status));
       ++particle) {
    const double* const at = &x[particle * dimensions % x.size()];
    if (at[1] >= ceiling || status[particle % status.size()] != double{kRunning}) continue;
    terms += problem.sizes.at("K");
    if (terms > kMostHeightTerms) return absl::OkStatus();
    const double height = landscape.HeightAt(at);
    // A flight that ends at the origin leaves rounding errors of its own size there.
    const double fall = v[(particle * dimensions + 1) % v.size()];
    const double size = landscape.Size() + std::abs(at[0]) + std::abs(at[dimensions - 1]);
    if (at[1] >= height - events::StartTolerance(problem) * size - 1e-12 * (1 + fall * fall)) continue;
    const int64_t offset = at + 1 - input.values.values().data();
    return InvalidValue(input.field + IndexText(input.values.shape(), offset), at[1],
                        "must not be under the terrain, whose height there is " + NumberText(height));
  }
  return absl::OkStatus();
}

// A table with a row for each member's terrain, or one for all.
Tensor ByTerrain(const Problem& problem, std::vector<double> (Landscape::*row)() const) {
  const int64_t terrains = Landscape::IsBatched(problem) ? problem.members : 1;
  std::vector<double> rows;
  for (int64_t member = 0; member < terrains; ++member) {
    const std::vector<double> own = (Landscape(problem, member).*row)();
    rows.insert(rows.end(), own.begin(), own.end());
  }
  const Shape shape{terrains, std::ssize(rows) / terrains};
  return {shape, std::move(rows)};
}

template <int D>
void PlaceState(EventPlan& plan) {
  using Slot = Slots<D>;
  plan.stored_size = Slot::kTime;
  plan.width = Slot::kWidth;
  plan.state = {{"x", 0, Slot::kTime},
                {"v", D, Slot::kTime},
                {"impacts", Slot::kImpacts, Slot::kTime},
                {"status", Slot::kStatus, Slot::kTime}};
}

class Bounce : public events::EventSimulator {
 public:
  Bounce() : EventSimulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }

  absl::StatusOr<std::shared_ptr<const Schema>> SchemaOf(const Scene& scene) const override {
    const auto given = scene.settings.find("max_impacts");
    const double* const limit = given == scene.settings.end() ? nullptr : std::get_if<double>(&given->second);
    if (limit == nullptr || *limit == events::kMostEvents) return Simulator::SchemaOf(scene);
    return std::make_shared<const Schema>(LoggingUpTo(schema(), *limit));
  }

  absl::Status Check(Problem& problem) const override {
    const bool terrains_differ = Landscape::IsBatched(problem);
    if (terrains_differ)
      RETURN_IF_ERROR(CheckSize("the bumps of all members", {problem.members, problem.sizes.at("K"), 8}));
    const bool starts_differ =
        terrains_differ || problem.inputs.at("x").batched || problem.inputs.at("status").batched;
    const Tensor extents = ByTerrain(problem, &Landscape::Extent);
    int64_t terms = 0;
    for (int64_t member = 0; member < (starts_differ ? problem.members : 1); ++member) {
      absl::Status start = CheckStart(problem, member, Landscape(problem, member),
                                      extents[terrains_differ ? 2 * member : 0], terms);
      if (terms > kMostHeightTerms) {
        return Violates(
            reason::kTooLarge, problem.inputs.at("x").field, "among the bumps for too many particles",
            absl::StrCat("their number times that of the bumps may be at most ", kMostHeightTerms));
      }
      if (!starts_differ) return start;
      problem.member_statuses[member].Update(start);
    }
    return absl::OkStatus();
  }

 private:
  EventPlan Plan(const Problem& problem) const override {
    using Array = EventPlan::Array;
    const int dimensions = static_cast<int>(problem.sizes.at("D"));
    const Settings settings{problem.sizes.at("K"), problem.Count("max_impacts"),
                            problem.Count("logged_impacts"), problem.Number("settle_speed"),
                            problem.Choice("on_settle") == "slide"};
    EventPlan plan{.kernel = absl::StrCat("bounce.step_", dimensions, "d"),
                   .body_name = "particle",
                   .bodies = problem.sizes.at("N"),
                   .usual_segments = std::min<int64_t>(problem.steps(), 2) * settings.logged_impacts,
                   .body_work = 8 + settings.bumps / 4};
    (dimensions == 2 ? PlaceState<2> : PlaceState<3>)(plan);
    plan.SetArray(kRestitution, {"restitution"});
    plan.SetArray(kTangentialLoss, {"tangential_loss"});
    plan.SetArray(kFriction, {"friction"});
    plan.SetArray(kDrag, {"drag"});
    plan.SetArray(kGravity, {"gravity", Array::kSharedInput, dimensions});
    plan.SetArray(kGroundHeight, {"ground_height", Array::kSharedInput});
    plan.SetArray(kBumpHeight, {"bump_height", Array::kSharedInput});
    plan.SetArray(kBumpCenter, {"bump_center", Array::kSharedInput, dimensions - 1});
    plan.SetArray(kBumpWidth, {"bump_width", Array::kSharedInput});
    plan.SetArray(kImpactTime, {"impact_time", Array::kLog});
    plan.SetArray(kImpactX, {"impact_x", Array::kLog, dimensions});
    plan.SetArray(kExtent, {"extent", Array::kTable, 2, ByTerrain(problem, &Landscape::Extent)});
    plan.SetArray(kSpans, {"spans", Array::kTable, 2, ByTerrain(problem, &Landscape::Spans)});
    if (!settings.slides) plan.most_segments = std::min(plan.most_segments, settings.max_impacts + 1);
    plan.SetSettings(settings);
    return plan;
  }
};

}  // namespace

const Simulator& Get() {
  static const Bounce kSimulator;
  return kSimulator;
}

}  // namespace pullback::bounce
