// The bound of springs/step_limit.cc, for boxes. An anchor at the distance r yields to a force by at most
// 1/m + r²/I, and a spring's tension T resists a turn by at most T r. Joints only lower the rates.

#include "core/simulators/rigid/step_limit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/scene/links.h"
#include "core/simulators/energy_sum.h"

namespace pullback::rigid {
namespace {

using Sum = EnergySum<2>;
using Vector = Sum::Vector;

// One member's boxes and links.
class Linkage {
 public:
  struct Box {
    double mass;  // 0 if it is pinned.
    double inertia;
    double radius;
    Vector x;
    Vector v;
    double angle;
    double omega;
  };
  struct Link {
    std::array<int32_t, 2> boxes;
    std::array<double, 2> arms;
    Vector span;
    Vector parting;  // The span's rate.
    bool is_joint;
    double stiffness;
    double stretch;
  };

  Linkage(const Problem& problem, int64_t member) {
    const auto values = [&](const char* name) { return problem.ValuesOf(name, member); };
    const auto [x, v, angle, omega, half_size, density, pinned] =
        std::array{values("x"),         values("v"),       values("angle"), values("omega"),
                   values("half_size"), values("density"), values("pinned")};
    for (int64_t i = 0, count = problem.sizes.at("B"); i < count; ++i) {
      const Vector half = Sum::VectorAt(half_size, i);
      const double moves = 1 - pinned[i];
      const double mass = moves * 4 * density[i] * half.prod();
      boxes.push_back({mass, mass * half.squaredNorm() / 3, half.norm(), Sum::VectorAt(x, i),
                       moves * Sum::VectorAt(v, i), angle[i], moves * omega[i]});
    }
    const std::vector<int32_t> ends = EndsOf(problem, "links", member, std::ssize(boxes));
    const std::array anchors{values("anchor_a"), values("anchor_b")};
    const auto [is_joint, stiffness, rest_length] =
        std::array{values("is_joint"), values("stiffness"), values("rest_length")};
    for (int64_t i = 0; i < std::ssize(ends) / 2; ++i) {
      Link link{{ends[2 * i], ends[2 * i + 1]}, {}, Vector::Zero(), Vector::Zero(), is_joint[i] > 0};
      for (const int side : {0, 1}) {
        const Box& box = boxes[link.boxes[side]];
        const Vector arm = Eigen::Rotation2Dd(box.angle) * Sum::VectorAt(anchors[side], i);
        link.arms[side] = arm.norm();
        link.span += (2 * side - 1) * (box.x + arm);
        link.parting += (2 * side - 1) * (box.v + box.omega * Vector(-arm.y(), arm.x()));
      }
      link.stiffness = link.is_joint ? 0 : stiffness[i];
      link.stretch = link.span.norm() - rest_length[i];
      links.push_back(link);
    }
  }

  std::vector<Box> boxes;
  std::vector<Link> links;
};

class Limit : public StepLimit {
 public:
  double SafeDt(const Problem& problem, int64_t member) const override {
    const Linkage linkage(problem, member);
    std::vector<double> rates_squared(linkage.boxes.size());
    for (const Linkage::Link& link : linkage.links) {
      for (const int side : {0, 1}) {
        const Linkage::Box& box = linkage.boxes[link.boxes[side]];
        const double arm = link.arms[side];
        if (box.mass == 0) continue;
        rates_squared[link.boxes[side]] +=
            link.stiffness * (2 / box.mass + (2 * arm + std::abs(link.stretch)) * arm / box.inertia);
      }
    }
    const double kept = std::exp(-problem.Number("dt") * problem.ValuesOf("damping", member)[0]);
    return std::sqrt(2 * (1 + kept) / std::ranges::max(rates_squared));
  }

  std::optional<Energy> EnergyOf(const Problem& problem, int64_t member) const override {
    const Linkage linkage(problem, member);
    Sum sum(problem, member);
    // How far a start that does not fit may be moved.
    double misfit = 0;
    const double ground =
        problem.Choice("ground") == "none" ? -HUGE_VAL : problem.ValuesOf("ground_height", member)[0];
    for (const Linkage::Box& box : linkage.boxes) {
      sum.AddMass(box.mass, box.x, box.v, box.radius);
      sum.AddKinetic(0.5 * box.inertia * box.omega * box.omega);
      misfit = std::max(misfit, ground - box.x.y() + box.radius);
    }
    for (const Linkage::Link& link : linkage.links) misfit += link.is_joint ? link.span.norm() : 0;
    for (const Linkage::Link& link : linkage.links) {
      const double off = misfit + Sum::Rounding(link.span.norm(), linkage.boxes[link.boxes[0]].x);
      const double tension = link.stiffness * link.stretch;
      sum.AddSpring(0.5 * tension * link.stretch, tension * link.span.normalized().dot(link.parting),
                    link.stiffness * off * off);
    }
    return sum.Total();
  }

  std::vector<std::string> Inputs() const override {
    return {"x",        "angle",    "half_size",   "density",   "pinned",   "links",
            "anchor_a", "anchor_b", "rest_length", "stiffness", "is_joint", "damping"};
  }
  std::vector<std::string> Velocities() const override { return {"v", "omega"}; }
  void RemoveImpacts(Problem& problem) const override { problem.settings["ground"] = std::string("none"); }
  std::string Advice(const Problem& /*problem*/, int64_t /*member*/) const override {
    return " with this stiffness, on boxes of this density and half_size";
  }
};

}  // namespace

const StepLimit& SpringStepLimit() {
  static const Limit kLimit;
  return kLimit;
}

}  // namespace pullback::rigid
