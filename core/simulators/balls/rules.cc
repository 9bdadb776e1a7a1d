#include "core/simulators/balls/rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/events/event_simulator.h"
#include "core/rollout/stability.h"

namespace pullback::balls {
namespace {

// Checking the start cannot be cancelled, so it must take seconds at most.
constexpr int64_t kMostContacts = int64_t{1} << 28;
// The relaxed solve is dense.
constexpr int64_t kMostRelaxedBalls = 64;

using Point = std::array<double, 3>;

double Length(const Point& a) { return std::sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2]); }

class MemberCheck {
 public:
  MemberCheck(const Problem& problem, const Settings& settings, int64_t member)
      : problem_(problem), settings_(settings), member_(member) {}

  absl::Status CheckModel() const {
    for (const auto& [model, name] : {std::pair{kSoft, "contact_stiffness"}, {kRelaxed, "kappa"}}) {
      if (settings_.model != model || Values(name)[0] > 0) continue;
      return MissingField(Field(name),
                          " with " + problem_.Choice("contact") + " contact, and must be more than 0");
    }
    const std::span<const double> normals = Values("wall_normal");
    for (int64_t wall = 0; wall < settings_.walls; ++wall) {
      const double length = Length(Row(normals, wall));
      if (length >= 1e-150 && length <= 1e150) continue;
      return Violates(reason::kInvalidValue, Field("wall_normal"),
                      absl::StrCat("of length ", NumberText(length), " for wall ", wall),
                      "must have a length from 1e-150 to 1e150");
    }
    return absl::OkStatus();
  }

  absl::Status CheckOverlaps() const {
    if (Values("status")[0] != double{kRunning}) return absl::OkStatus();
    const std::array places{Values("x"), Values("peg_position"), Values("wall_normal")};
    const std::array sizes{Values("radius"), Values("peg_radius"), Values("wall_offset")};
    const std::array firsts{int64_t{0}, settings_.balls, settings_.first_wall()};
    for (int64_t ball = 0; ball < settings_.balls; ++ball) {
      const Point x = Row(places[0], ball);
      const double radius = sizes[0][ball % sizes[0].size()];
      const double allowed = events::StartTolerance(problem_) * (Length(x) + radius);
      for (int64_t thing = ball + 1; thing < settings_.things(); ++thing) {
        const int kind = thing < firsts[1] ? 0 : thing < firsts[2] ? 1 : 2;
        const int64_t index = thing - firsts[kind];
        const Point other = Row(places[kind], index);
        const double distance = kind == 2
                                    ? (other[0] * x[0] + other[1] * x[1] + other[2] * x[2]) / Length(other)
                                    : Length({x[0] - other[0], x[1] - other[1], x[2] - other[2]});
        const double depth = radius + sizes[kind][index % sizes[kind].size()] - distance;
        if (!(depth > allowed)) continue;
        return Violates(reason::kInvalidValue, Field("x"),
                        absl::StrCat("such that ball ", ball, " is ", depth, " deep in ",
                                     std::array{"ball ", "peg ", "wall "}[kind], index),
                        "nothing may overlap at the start, unless `contact` is toi, grid or soft");
      }
    }
    return absl::OkStatus();
  }

 private:
  std::span<const double> Values(const std::string& name) const {
    return problem_.inputs.at(name).OfMember(member_);
  }
  std::string Field(const std::string& name) const {
    const BoundInput& input = problem_.inputs.at(name);
    return input.batched ? absl::StrCat(input.field, "[", member_, "]") : input.field;
  }
  Point Row(std::span<const double> rows, int64_t index) const {
    Point row{};
    std::copy_n(&rows[index * settings_.dimensions % rows.size()], settings_.dimensions, row.begin());
    return row;
  }

  const Problem& problem_;
  const Settings& settings_;
  int64_t member_;
};

// The dt at which contact_stiffness · dt² + 2 contact_damping · dt is `load` times the least mass.
double DtAtLoad(const Problem& problem, double load) {
  const auto values = [&](const char* name) { return std::span(problem.inputs.at(name).values.values()); };
  const double mass = load * std::ranges::min(values("mass"));
  const double damping = std::ranges::max(values("contact_damping"));
  return mass /
         (damping + std::hypot(damping, std::sqrt(std::ranges::max(values("contact_stiffness")) * mass)));
}

}  // namespace

Settings SettingsOf(const Problem& problem) {
  const auto model = problem.Chosen<Model>("contact");
  return {problem.sizes.at("D"),
          problem.sizes.at("N"),
          problem.sizes.at("P"),
          problem.sizes.at("W"),
          problem.Count("max_impacts"),
          problem.Count("logged_impacts"),
          problem.Number("settle_speed"),
          model,
          model == kSoft && !problem.Flag("allow_unstable")};
}

absl::Status CheckRules(Problem& problem) {
  const Settings settings = SettingsOf(problem);
  const std::string& field = problem.inputs.at("x").field;
  if (settings.model == kRelaxed && settings.balls > kMostRelaxedBalls) {
    return Violates(reason::kTooLarge, field, absl::StrCat(settings.balls, " balls"),
                    absl::StrCat("may be at most ", kMostRelaxedBalls, " with relaxed contact"));
  }
  if (problem.members * settings.contacts() > kMostContacts) {
    return Violates(reason::kTooLarge, field,
                    absl::StrCat("in ", problem.members * settings.contacts(),
                                 " pairs with balls, pegs and walls over all members"),
                    absl::StrCat("may be in at most ", kMostContacts));
  }
  const bool may_overlap = settings.model != kExact && settings.model != kRelaxed;
  const bool starts_differ = std::ranges::any_of(
      std::array{"x", "status", "radius", "wall_normal", "wall_offset", "peg_position", "peg_radius"},
      [&](const char* name) { return problem.inputs.at(name).batched; });
  for (int64_t member = 0; member < problem.members; ++member) {
    const MemberCheck check(problem, settings, member);
    absl::Status& status = problem.member_statuses[member];
    status.Update(check.CheckModel());
    if (may_overlap || (!starts_differ && member > 0) || (starts_differ && !status.ok())) continue;
    const absl::Status overlaps = check.CheckOverlaps();
    status.Update(overlaps);
    if (!starts_differ) RETURN_IF_ERROR(overlaps);
  }
  return absl::OkStatus();
}

std::vector<Warning> StiffnessWarnings(const Problem& problem) {
  if (problem.Number("dt") <= DtAtLoad(problem, 0.5)) return {};
  return {{"STIFF_CONTACT",
           "contact_stiffness * dt^2 + 2 * contact_damping * dt is over half of the least mass, so a contact "
           "may take too few steps to be accurate; take a smaller dt"}};
}

// A close packing of equal balls is stable up to a load of 0.5.
double StableDt(const Problem& problem) {
  return DtToSuggest(std::min(DtAtLoad(problem, 0.1), problem.Number("dt") / 4));
}

}  // namespace pullback::balls
