#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/geometry/body.h"
#include "core/geometry/signed_distance.h"
#include "tests/support/fixtures.h"

namespace pullback::geometry {
namespace {

// From -1 to 1 along each axis.
Mesh Cube(int quads = 6) {
  std::vector<double> vertices;
  for (int i = 0; i < 8; ++i) {
    for (const int bit : {4, 2, 1}) vertices.push_back((i & bit) != 0 ? 1 : -1);
  }
  std::vector<double> faces = {0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3};
  faces.resize(size_t{4} * quads);
  return Must(MakeMesh("vertices", vertices, 3, "faces", faces, 4));
}

// Its radii are 1 and 0.4.
Mesh Torus(int sides) {
  Mesh mesh;
  for (int i = 0; i < sides; ++i) {
    for (int j = 0; j < sides; ++j) {
      const double u = 2 * std::numbers::pi * i / sides;
      const double v = 2 * std::numbers::pi * j / sides;
      const double ring = 1 + 0.4 * std::cos(v);
      mesh.vertices.push_back({{ring * std::cos(u), ring * std::sin(u), 0.4 * std::sin(v)}});
      const auto at = [&](int di, int dj) { return (i + di) % sides * sides + (j + dj) % sides; };
      mesh.triangles.push_back({at(0, 0), at(1, 0), at(1, 1)});
      mesh.triangles.push_back({at(0, 0), at(1, 1), at(0, 1)});
    }
  }
  return mesh;
}

double ToBox(const Point& point, int dimensions) {
  Point outside{};
  double deepest = -1;
  for (int axis = 0; axis < dimensions; ++axis) {
    outside[axis] = std::max(std::abs(point[axis]) - 1, 0.0);
    deepest = std::max(deepest, std::abs(point[axis]) - 1);
  }
  return deepest > 0 ? Norm(outside) : deepest;
}

template <class Exact>
void ExpectDistances(const Mesh& mesh, const Lattice& lattice, double tolerance, Exact exact) {
  Work work;
  const std::vector<double> distances = Must(SignedDistances("mesh", mesh, lattice, work));
  const int64_t cells = lattice.count[lattice.last_axis()];
  ASSERT_EQ(std::ssize(distances), lattice.Columns() * cells);
  for (int64_t i = 0; i < std::ssize(distances); ++i)
    ASSERT_NEAR(distances[i], exact(lattice.At(i / cells, i % cells)), tolerance) << i;
}

TEST(SignedDistances, AreExactForACubeAlsoAlongItsFacesAndEdges) {
  ExpectDistances(Cube(), {3, {{-2.25, -2.25, -2.25}}, {{4.5, 4.5, 4.5}}, {9, 9, 9}}, 1e-14,
                  [](const Point& point) { return ToBox(point, 3); });
}

TEST(SignedDistances, FollowAPoseOnAGridThatCutsTheMesh) {
  const Mesh turned =
      Must(Posed("body", Cube(), {.rotation = Rotation{{0, 0, 1}, 0.5}, .position = {1, 0, 0}}));
  ExpectDistances(turned, {3, {{0.3, -2, -0.5}}, {{3, 3, 2}}, {11, 7, 5}}, 1e-14, [](const Point& point) {
    const double x = point[0] - 1;
    const double c = std::cos(0.5);
    const double s = std::sin(0.5);
    return ToBox({{c * x + s * point[1], c * point[1] - s * x, point[2]}}, 3);
  });
}

TEST(SignedDistances, OfAFineTorusAreThoseOfATorus) {
  // No face is further from the torus than (1.4 + 0.4) (1 - cos(π / 128)).
  ExpectDistances(Torus(128), {3, {{-2, -2, -1}}, {{4, 4, 2}}, {33, 32, 17}}, 5.5e-4, [](const Point& point) {
    return std::hypot(std::hypot(point[0], point[1]) - 1, point[2]) - 0.4;
  });
}

TEST(SignedDistances, InThePlaneAreToTheOutline) {
  const Mesh square = Must(MakeMesh("vertices", std::vector<double>{-1, -1, 1, -1, 1, 1, -1, 1}, 2, "faces",
                                    std::vector<double>{0, 1, 2, 0, 3, 2}));
  ExpectDistances(square, {2, {{-2, -2, 0}}, {{4, 4, 0}}, {9, 9, 1}}, 1e-14,
                  [](const Point& point) { return ToBox(point, 2); });
}

TEST(SignedDistances, RefuseAnOpenMeshAndTooMuchWork) {
  const Lattice lattice{3, {{-2, -2, -2}}, {{4, 4, 4}}, {100, 100, 100}};
  Work work;
  ExpectError(SignedDistances("tool", Cube(5), lattice, work).status(), reason::kInvalidValue, "not closed");
  ExpectError(SignedDistances("tool", Cube(), {3, {}, {{1, 1, 1}}, {999, 999, 999}}, work).status(),
              reason::kTooLarge, "tool");
  Work short_work(nullptr, nullptr, 500'000);
  ExpectError(SignedDistances("tool", Cube(), lattice, short_work).status(), reason::kTooLarge, "tool");
  Work cancelled(nullptr, [] { return absl::CancelledError(); });
  EXPECT_TRUE(absl::IsCancelled(SignedDistances("tool", Cube(), lattice, cancelled).status()));
}

}  // namespace
}  // namespace pullback::geometry
