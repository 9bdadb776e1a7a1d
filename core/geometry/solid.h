#ifndef PULLBACK_CORE_GEOMETRY_SOLID_H_
#define PULLBACK_CORE_GEOMETRY_SOLID_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/geometry/lattice.h"
#include "core/geometry/mesh.h"
#include "core/geometry/work.h"

namespace pullback::geometry {

// Hears that a lattice's column is inside from `from` up to `to`. Calls come in the order of the points.
using VisitSpan = std::function<void(int64_t column, double from, double to)>;

// A shape with an inside. In 2D its volume is an area.
class Solid {
 public:
  virtual ~Solid() = default;

  virtual Bounds bounds() const = 0;
  virtual double volume() const = 0;
  virtual absl::Status ForEachSpan(const Lattice& lattice, Work& work, const VisitSpan& visit) const = 0;
};

// These lie about the origin, with their own axis along axis 1. Errors name `field`.
std::unique_ptr<Solid> MakeCuboid(std::string field, int dimensions, const Point& size);
std::unique_ptr<Solid> MakeCylinder(std::string field, double radius, double height);
// The points within `radius` of a line of that height. With no height it is a ball.
std::unique_ptr<Solid> MakeCapsule(std::string field, int dimensions, double radius, double height);

}  // namespace pullback::geometry

#endif  // PULLBACK_CORE_GEOMETRY_SOLID_H_
