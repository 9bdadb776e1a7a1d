#include "core/geometry/solid.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/base/errors.h"

namespace pullback::geometry {
namespace {

using std::numbers::pi;

// It is its own mirror image along the last axis, and a column enters it once.
class Primitive : public Solid {
 public:
  // How far the column through a point is inside, either way. It is at most 0 if the column misses.
  using Reach = std::function<double(const Point&)>;

  Primitive(std::string field, const Point& size, double volume, Reach reach)
      : field_(std::move(field)), size_(size), volume_(volume), reach_(std::move(reach)) {}

  Bounds bounds() const override { return {-0.5 * size_, 0.5 * size_}; }
  double volume() const override { return volume_; }

  absl::Status ForEachSpan(const Lattice& lattice, Work& work, const VisitSpan& visit) const override {
    RETURN_IF_ERROR(work.Spend(field_, lattice.Columns()));
    for (int64_t column = 0; column < lattice.Columns(); ++column) {
      if (const double reach = reach_(lattice.At(column, 0)); reach > 0) visit(column, -reach, reach);
    }
    return absl::OkStatus();
  }

 private:
  std::string field_;
  Point size_;
  double volume_;
  Reach reach_;
};

double HalfChord(double radius, double a, double b = 0) {
  return std::sqrt(std::max(0.0, radius * radius - a * a - b * b));
}

}  // namespace

std::unique_ptr<Solid> MakeCuboid(std::string field, int dimensions, const Point& size) {
  const double volume = size[0] * size[1] * (dimensions == 3 ? size[2] : 1);
  return std::make_unique<Primitive>(std::move(field), size, volume,
                                     [=](const Point&) { return size[dimensions - 1] / 2; });
}

std::unique_ptr<Solid> MakeCylinder(std::string field, double radius, double height) {
  return std::make_unique<Primitive>(std::move(field), Point{{2 * radius, height, 2 * radius}},
                                     pi * radius * radius * height,
                                     [=](const Point& at) { return HalfChord(radius, at[0]); });
}

std::unique_ptr<Solid> MakeCapsule(std::string field, int dimensions, double radius, double height) {
  const Point size = {{2 * radius, height + 2 * radius, dimensions == 3 ? 2 * radius : 0}};
  if (dimensions == 2) {
    return std::make_unique<Primitive>(
        std::move(field), size, radius * (pi * radius + 2 * height), [=](const Point& at) {
          return std::abs(at[0]) < radius ? height / 2 + HalfChord(radius, at[0]) : 0;
        });
  }
  return std::make_unique<Primitive>(
      std::move(field), size, pi * radius * radius * (height + 4 * radius / 3),
      [=](const Point& at) { return HalfChord(radius, at[0], std::max(0.0, std::abs(at[1]) - height / 2)); });
}

}  // namespace pullback::geometry
