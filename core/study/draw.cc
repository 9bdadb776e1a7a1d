#include "core/study/draw.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/random.h"

namespace pullback {
namespace {

constexpr int64_t kDefaultWaypoints = 4;

double Repeated(const Tensor& tensor, int64_t offset) { return tensor[offset % tensor.size()]; }

// By SplitMix64, so that one seed's iterations are not the next seed's too.
uint64_t SeedOf(uint64_t seed, int64_t iteration) {
  if (iteration == 0) return seed;
  uint64_t bits = seed + 0x9e3779b97f4a7c15U * static_cast<uint64_t>(iteration);
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

absl::Status CheckParameter(const std::string& field, const Tensor& parameter, const Shape& shape) {
  RETURN_IF_ERROR(CheckRepeats(field, parameter, shape));
  return CheckFinite(field, parameter);
}

absl::Status CheckBox(const std::string& field, const UniformDraw& box, const Shape& shape) {
  RETURN_IF_ERROR(CheckParameter(field + ".low", box.low, shape));
  RETURN_IF_ERROR(CheckParameter(field + ".high", box.high, shape));
  if (ElementCount(shape) == 0) return absl::OkStatus();
  for (int64_t i = 0; i < std::max(box.low.size(), box.high.size()); ++i) {
    if (Repeated(box.high, i) >= Repeated(box.low, i)) continue;
    return InvalidValue(field + ".high" + IndexText(box.high.shape(), i % box.high.size()),
                        Repeated(box.high, i), "must be at least `low`");
  }
  return absl::OkStatus();
}

absl::Status CheckKind(const std::string& field, const NormalDraw& normal, const Shape& shape) {
  RETURN_IF_ERROR(CheckParameter(field + ".normal.mean", normal.mean, shape));
  const Tensor& deviation = normal.deviation;
  RETURN_IF_ERROR(CheckParameter(field + ".normal.std", deviation, shape));
  for (int64_t i = 0; i < deviation.size(); ++i) {
    if (deviation[i] >= 0) continue;
    return InvalidValue(field + ".normal.std" + IndexText(deviation.shape(), i), deviation[i],
                        "must be at least 0");
  }
  return absl::OkStatus();
}

absl::Status CheckKind(const std::string& field, const UniformDraw& uniform, const Shape& shape) {
  return CheckBox(field + ".uniform", uniform, shape);
}

int64_t StepsOf(const Shape& paths) { return paths[paths.size() - 2]; }
int64_t DimensionsOf(const PathDraw& path, const Shape& paths) {
  return paths.back() / (path.velocity_dt ? 2 : 1);
}

absl::Status CheckKind(const std::string& field, const PathDraw& path, const Shape& shape) {
  if (shape.size() < 2 || (path.velocity_dt && shape.back() % 2 != 0)) {
    return Violates(reason::kWrongShape, field + ".shape", ShapeText(shape),
                    path.velocity_dt ? "a path with `velocity_dt` must have shape [..., steps, 2 D]"
                                     : "a path must have shape [..., steps, D]");
  }
  Shape points(shape.begin(), shape.end() - 2);
  points.push_back(DimensionsOf(path, shape));
  RETURN_IF_ERROR(CheckBox(field + ".path", path.box, points));
  if (path.start) RETURN_IF_ERROR(CheckParameter(field + ".path.start", *path.start, points));
  if (path.waypoints && (*path.waypoints < 1 || *path.waypoints > StepsOf(shape))) {
    return InvalidValue(field + ".path.waypoints", static_cast<double>(*path.waypoints),
                        absl::StrCat("must be from 1 to the path's ", StepsOf(shape), " steps"));
  }
  if (path.velocity_dt && !(*path.velocity_dt > 0 && std::isfinite(*path.velocity_dt))) {
    return InvalidValue(field + ".path.velocity_dt", *path.velocity_dt, "must be more than 0 and finite");
  }
  return absl::OkStatus();
}

double PointIn(const UniformDraw& box, int64_t offset, Random& random) {
  const double low = Repeated(box.low, offset);
  return low + (Repeated(box.high, offset) - low) * random.Uniform();
}

void Fill(const NormalDraw& normal, const Shape& /*shape*/, Random& random, std::vector<double>& values) {
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = Repeated(normal.mean, i) + Repeated(normal.deviation, i) * random.Normal();
}

void Fill(const UniformDraw& uniform, const Shape& /*shape*/, Random& random, std::vector<double>& values) {
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = PointIn(uniform, i, random);
}

// One coordinate of a path through `points`, at a frame from 0 to `steps`.
double Ease(const std::vector<double>& points, int64_t frame, int64_t steps) {
  const int64_t legs = std::ssize(points) - 1;
  const int64_t leg = std::min(frame * legs / steps, legs - 1);
  const double s = static_cast<double>(frame * legs - leg * steps) / static_cast<double>(steps);
  return std::lerp(points[leg], points[leg + 1], s * s * (3 - 2 * s));
}

void Fill(const PathDraw& path, const Shape& shape, Random& random, std::vector<double>& values) {
  const int64_t steps = StepsOf(shape);
  const int64_t columns = shape.back();
  const int64_t dimensions = DimensionsOf(path, shape);
  std::vector<double> points(1 + path.waypoints.value_or(std::min(kDefaultWaypoints, steps)));
  const int64_t coordinates = std::ssize(values) / (steps * columns) * dimensions;
  for (int64_t coordinate = 0; coordinate < coordinates; ++coordinate) {
    for (double& point : points) point = PointIn(path.box, coordinate, random);
    if (path.start) points[0] = Repeated(*path.start, coordinate);
    const int64_t first = coordinate / dimensions * steps * columns + coordinate % dimensions;
    double before = points[0];
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t at = first + step * columns;
      values[at] = Ease(points, step + 1, steps);
      if (path.velocity_dt) values[at + dimensions] = (values[at] - before) / *path.velocity_dt;
      before = values[at];
    }
  }
}

double Typical(const NormalDraw& normal) { return normal.mean[0]; }
double Typical(const UniformDraw& uniform) { return std::midpoint(uniform.low[0], uniform.high[0]); }
double Typical(const PathDraw& path) { return Typical(path.box); }

}  // namespace

Tensor Draw::StandIn() const {
  const int64_t count = ElementCount(shape);
  const auto typical = [](const auto& own) { return Typical(own); };
  return {shape, std::vector(count, count > 0 ? std::visit(typical, kind) : 0)};
}

absl::Status Draw::Check(const std::string& field) const {
  return std::visit([&](const auto& own) { return CheckKind(field, own, shape); }, kind);
}

Tensor Draw::Make(int64_t iteration) const {
  Random random(SeedOf(seed, iteration));
  std::vector<double> values(ElementCount(shape));
  if (!values.empty()) std::visit([&](const auto& own) { Fill(own, shape, random, values); }, kind);
  return {shape, std::move(values)};
}

}  // namespace pullback
