// Planes cut the surface into polygons, and lines cut those into spans. Each vertex lies on one side of each
// cut, and an edge gives the same point from both of its faces. So a ray through an edge or a vertex counts
// one crossing, with no tolerance.

#include "core/geometry/rays.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/errors.h"

namespace pullback::geometry {
namespace {

// Something that the cuts from `first` up to `end` meet.
template <class Thing>
struct Met {
  int64_t first;
  int64_t end;
  Thing thing;
};

// A polygon's side: from its low end to its high one across the rays, as (across, along).
struct Segment {
  std::array<double, 2> low;
  std::array<double, 2> high;
  int direction;
};

// Calls `visit` for each cut that meets anything, with those things.
template <class Thing, class Visit>
absl::Status Sweep(const std::string& field, std::vector<Met<Thing>>& all, Work& work, Visit visit) {
  // All at once, so that a refusal is quick.
  for (const Met<Thing>& met : all) RETURN_IF_ERROR(work.Spend(field, met.end - met.first));
  std::ranges::sort(all, {}, &Met<Thing>::first);
  std::vector<const Met<Thing>*> active;
  auto next = all.begin();
  for (int64_t cut = 0; next != all.end() || !active.empty(); ++cut) {
    if (active.empty()) cut = next->first;
    for (; next != all.end() && next->first == cut; ++next) active.push_back(&*next);
    RETURN_IF_ERROR(visit(cut, active));
    std::erase_if(active, [&](const Met<Thing>* met) { return met->end == cut + 1; });
  }
  return absl::OkStatus();
}

double Share(double low, double high, double at) { return std::clamp((at - low) / (high - low), 0.0, 1.0); }

class Caster {
 public:
  Caster(const std::string& field, const Lattice& lattice, Work& work, const VisitWinding& visit)
      : field_(field), lattice_(lattice), across_(lattice.dimensions - 2), work_(work), visit_(visit) {}

  absl::Status CastInPlane(const Mesh& mesh) {
    segments_.reserve(3 * mesh.triangles.size());
    for (const Triangle& triangle : mesh.triangles) {
      for (int i = 0; i < 3; ++i)
        AddSegment(mesh.vertices[triangle[i]], mesh.vertices[triangle[(i + 1) % 3]]);
    }
    return CastAcrossSegments(0);
  }

  absl::Status CastInSpace(const Mesh& mesh) {
    std::vector<int64_t> cuts_below(mesh.vertices.size());
    for (size_t i = 0; i < cuts_below.size(); ++i)
      cuts_below[i] = lattice_.CellsBelow(0, mesh.vertices[i][0]);
    std::vector<Met<Triangle>> triangles;
    for (const Triangle& triangle : mesh.triangles) {
      const auto [first, end] =
          std::minmax({cuts_below[triangle[0]], cuts_below[triangle[1]], cuts_below[triangle[2]]});
      if (first < end) triangles.push_back({first, end, triangle});
    }
    return Sweep(field_, triangles, work_, [&](int64_t cut, const auto& active) {
      const double plane = lattice_.Coordinate(0, cut);
      segments_.clear();
      for (const Met<Triangle>* met : active) {
        std::array<Point, 2> ends{};
        for (int i = 0; i < 3; ++i) {
          const int32_t from = met->thing[i];
          const int32_t to = met->thing[(i + 1) % 3];
          const bool rises = cuts_below[to] > cut;
          if (rises == (cuts_below[from] > cut)) continue;
          const Point& low = mesh.vertices[rises ? from : to];
          const Point& high = mesh.vertices[rises ? to : from];
          ends[rises ? 1 : 0] = low + Share(low[0], high[0], plane) * (high - low);
        }
        AddSegment(ends[0], ends[1]);
      }
      return CastAcrossSegments(cut * lattice_.count[1]);
    });
  }

 private:
  void AddSegment(const Point& from, const Point& to) {
    Met<Segment> met{lattice_.CellsBelow(across_, from[across_]),
                     lattice_.CellsBelow(across_, to[across_]),
                     {{from[across_], from[across_ + 1]}, {to[across_], to[across_ + 1]}, 1}};
    if (met.first > met.end) met = {met.end, met.first, {met.thing.high, met.thing.low, -1}};
    if (met.first < met.end) segments_.push_back(met);
  }

  absl::Status CastAcrossSegments(int64_t first_column) {
    return Sweep(field_, segments_, work_, [&](int64_t ray, const auto& active) {
      const double line = lattice_.Coordinate(across_, ray);
      crossings_.clear();
      for (const Met<Segment>* met : active) {
        const auto& [low, high, direction] = met->thing;
        crossings_.emplace_back(low[1] + Share(low[0], high[0], line) * (high[1] - low[1]), direction);
      }
      std::ranges::sort(crossings_);
      int winding = 0;
      for (size_t i = 0; i + 1 < crossings_.size(); ++i) {
        winding += crossings_[i].second;
        if (crossings_[i].first < crossings_[i + 1].first)
          visit_(first_column + ray, crossings_[i].first, crossings_[i + 1].first, winding);
      }
      return work_.Pause(std::ssize(active));
    });
  }

  const std::string& field_;
  const Lattice& lattice_;
  int across_;  // The axis along which a plane's rays lie side by side.
  Work& work_;
  const VisitWinding& visit_;
  std::vector<Met<Segment>> segments_;
  std::vector<std::pair<double, int>> crossings_;
};

}  // namespace

absl::Status CastRays(const std::string& field, const Mesh& mesh, const Lattice& lattice, Work& work,
                      const VisitWinding& visit) {
  Caster caster(field, lattice, work, visit);
  return mesh.dimensions == 2 ? caster.CastInPlane(mesh) : caster.CastInSpace(mesh);
}

}  // namespace pullback::geometry
