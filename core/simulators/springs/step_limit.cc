// Symplectic Euler is stable while λ dt² < 2 (1 + the share of v that damping keeps), for each eigenvalue λ
// of the stiffness over the mass. A spring with the block B stores (a − b)ᵀ B (a − b) ≤ 2 aᵀ B a + 2 bᵀ B b,
// so λ is at most the largest eigenvalue of twice one node's blocks, over its mass. A hinge
// stores at most k |Σ wᵢ aᵢ|² ≤ k Σ|wᵢ| · Σ |wᵢ| |aᵢ|², which adds to each of its nodes.

#include "core/simulators/springs/step_limit.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "core/scene/links.h"
#include "core/simulators/energy_sum.h"

namespace pullback::springs {
namespace {

// At least the largest eigenvalue of a symmetric block, and in the plane equal to it.
template <int D>
double LargestEigenvalue(const Eigen::Matrix<double, D, D>& block) {
  const double mean = block.trace() / D;
  return mean + std::sqrt(std::max(0.0, (block.squaredNorm() - D * mean * mean) * (D - 1) / D));
}

// Calls `visit` with each hinge's index, nodes and weights.
template <class Visit>
void ForEachHinge(const Problem& problem, int64_t member, Visit visit) {
  const std::vector<int32_t> nodes = EndsOf(problem, "hinges", member, problem.sizes.at("N"));
  const FullValues given = problem.ValuesOf("hinge_weights", member);
  for (int64_t hinge = 0; hinge < std::ssize(nodes) / 4; ++hinge) {
    Eigen::Vector4d weights(0, given[3 * hinge], given[3 * hinge + 1], given[3 * hinge + 2]);
    weights[0] = -weights.sum();
    visit(hinge, &nodes[4 * hinge], weights);
  }
}

template <int D>
double LargestRateSquared(const Problem& problem, int64_t member) {
  using Block = Eigen::Matrix<double, D, D>;
  const int64_t nodes = problem.sizes.at("N");
  const std::vector<int32_t> ends = EndsOf(problem, "edges", member, nodes);
  const auto values = [&](const char* name) { return problem.ValuesOf(name, member); };
  const FullValues x = values("x");
  const FullValues rest_length = values("rest_length");
  const FullValues stiffness = values("stiffness");
  const bool stvk = problem.Choice("potential") == "stvk";
  std::vector<Block> blocks(nodes, Block::Zero());
  for (int64_t spring = 0; spring < problem.sizes.at("A"); ++spring) {
    const int64_t a = ends[2 * spring];
    const int64_t b = ends[2 * spring + 1];
    const Eigen::Matrix<double, D, 1> span = EnergySum<D>::VectorAt(x, b) - EnergySum<D>::VectorAt(x, a);
    const double length = span.norm();
    const double rest = rest_length[spring];
    const double k = stiffness[spring];
    const double across =
        stvk ? 2 * k * (length * length - rest * rest) : k * (length > 0 ? 1 - rest / length : 1);
    const double along = std::max(0.0, stvk ? across + 4 * k * length * length : k);
    Block block = std::max(0.0, across) * Block::Identity();
    if (length > 0) block += (along - std::max(0.0, across)) / (length * length) * span * span.transpose();
    blocks[a] += block;
    blocks[b] += block;
  }
  const FullValues bending = values("bending_stiffness");
  ForEachHinge(problem, member, [&](int64_t hinge, const int32_t* at, const Eigen::Vector4d& weights) {
    for (int i = 0; i < 4; ++i)
      blocks[at[i]] += bending[hinge] * weights.lpNorm<1>() * std::abs(weights[i]) / 2 * Block::Identity();
  });
  // Each impact can make energy unless it takes several steps.
  const double ground = problem.Choice("ground") == "soft" ? 16 * values("ground_stiffness")[0] : 0;
  const FullValues mass = values("mass");
  const FullValues pinned = values("pinned");
  double most = 0;
  for (int64_t node = 0; node < nodes; ++node) {
    if (pinned[node] == 0) most = std::max(most, (2 * LargestEigenvalue(blocks[node]) + ground) / mass[node]);
  }
  return most;
}

template <int D>
StepLimit::Energy TotalEnergy(const Problem& problem, int64_t member) {
  using Sum = EnergySum<D>;
  using Vector = typename Sum::Vector;
  const auto values = [&](const char* name) { return problem.ValuesOf(name, member); };
  const FullValues x = values("x");
  const FullValues v = values("v");
  const FullValues mass = values("mass");
  const FullValues pinned = values("pinned");
  const auto velocity = [&](int64_t node) -> Vector { return (1 - pinned[node]) * Sum::VectorAt(v, node); };
  const double ground = problem.Choice("ground") == "soft" ? values("ground_stiffness")[0] : 0;
  const double height = values("ground_height")[0];
  const int64_t nodes = problem.sizes.at("N");
  Sum sum(problem, member);
  for (int64_t node = 0; node < nodes; ++node) {
    sum.AddMass((1 - pinned[node]) * mass[node], Sum::VectorAt(x, node), velocity(node));
    const double depth = std::max(height - x[node * D + 1], 0.0);
    sum.AddSpring(0.5 * ground * depth * depth, -ground * depth * velocity(node)[1], 0);
  }
  const std::vector<int32_t> ends = EndsOf(problem, "edges", member, nodes);
  const FullValues rest_length = values("rest_length");
  const FullValues stiffness = values("stiffness");
  const bool stvk = problem.Choice("potential") == "stvk";
  for (int64_t spring = 0; spring < std::ssize(ends) / 2; ++spring) {
    const Vector start = Sum::VectorAt(x, ends[2 * spring]);
    const Vector span = Sum::VectorAt(x, ends[2 * spring + 1]) - start;
    const double length = span.norm();
    const double rest = rest_length[spring];
    const double strain = stvk ? length * length - rest * rest : length - rest;
    const double slope = stvk ? 2 * length : 1;
    const double lengthening =
        span.normalized().dot(velocity(ends[2 * spring + 1]) - velocity(ends[2 * spring]));
    const double noise = slope * Sum::Rounding(length, start);
    const double k = stiffness[spring];
    sum.AddSpring(0.5 * k * strain * strain, k * strain * slope * lengthening, k * noise * noise);
  }
  const FullValues bending = values("bending_stiffness");
  const FullValues rest_bend = values("rest_bend");
  ForEachHinge(problem, member, [&](int64_t hinge, const int32_t* at, const Eigen::Vector4d& weights) {
    Vector bend = Vector::Zero();
    Vector rate = Vector::Zero();
    for (int i = 0; i < 4; ++i) {
      bend += weights[i] * Sum::VectorAt(x, at[i]);
      rate += weights[i] * velocity(at[i]);
    }
    const double strain = bend.norm() - rest_bend[hinge];
    const double noise = weights.lpNorm<1>() * Sum::Rounding(0, Sum::VectorAt(x, at[0]));
    const double k = bending[hinge];
    sum.AddSpring(0.5 * k * strain * strain, k * strain * bend.normalized().dot(rate), k * noise * noise);
  });
  return sum.Total();
}

class Limit : public StepLimit {
 public:
  double SafeDt(const Problem& problem, int64_t member) const override {
    const double kept = std::exp(-problem.Number("dt") * problem.ValuesOf("damping", member)[0]);
    const auto rate_squared = problem.sizes.at("D") == 2 ? LargestRateSquared<2> : LargestRateSquared<3>;
    return std::sqrt(2 * (1 + kept) / rate_squared(problem, member));
  }
  std::optional<Energy> EnergyOf(const Problem& problem, int64_t member) const override {
    // A force does work that no state records.
    if (problem.inputs.contains("force")) return std::nullopt;
    return (problem.sizes.at("D") == 2 ? TotalEnergy<2> : TotalEnergy<3>)(problem, member);
  }
  std::vector<std::string> Inputs() const override {
    return {"x",           "mass",          "pinned",           "edges",
            "rest_length", "stiffness",     "damping",          "ground_stiffness",
            "hinges",      "hinge_weights", "bending_stiffness"};
  }
  std::vector<std::string> Velocities() const override { return {"v"}; }
  void RemoveImpacts(Problem& problem) const override {
    if (problem.Choice("ground") != "soft") problem.settings["ground"] = std::string("none");
  }
  std::string Advice(const Problem& problem, int64_t /*member*/) const override {
    return std::string(" with this stiffness") + (problem.sizes.at("H") > 0 ? ", bending_stiffness" : "") +
           " and mass, or set `integrator` to an implicit one";
  }
};

}  // namespace

const StepLimit& ExplicitStepLimit() {
  static const Limit kLimit;
  return kLimit;
}

}  // namespace pullback::springs
