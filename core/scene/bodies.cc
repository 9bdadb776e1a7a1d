#include "core/scene/bodies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/geometry/cloth.h"
#include "core/geometry/lattice.h"
#include "core/scene/parts.h"

namespace pullback {
namespace {

absl::StatusOr<geometry::Lattice> LatticeOf(const Box& box, const std::string& field, int64_t dimensions) {
  const Tensor corner({std::ssize(box.corner)}, box.corner);
  const Tensor size({std::ssize(box.size)}, box.size);
  if (dimensions < 2 || dimensions > 3) return CheckShape(field + ".corner", corner, {2});
  RETURN_IF_ERROR(CheckShape(field + ".corner", corner, {dimensions}));
  RETURN_IF_ERROR(CheckShape(field + ".size", size, {dimensions}));
  RETURN_IF_ERROR(CheckFinite(field + ".corner", corner));
  RETURN_IF_ERROR(CheckFinite(field + ".size", size));
  if (box.count.empty() && !(box.spacing > 0 && std::isfinite(box.spacing))) {
    return InvalidValue(field + ".spacing", box.spacing,
                        "must be more than 0 and finite, unless `count` is given");
  }
  if (!box.count.empty() && (box.spacing != 0 || std::ssize(box.count) != dimensions)) {
    return Violates(reason::kInvalidValue, field + ".count", ShapeText(box.count),
                    "must have one number for each axis, and stands in place of `spacing`");
  }
  Shape cells = box.count;
  for (int64_t axis = 0; axis < dimensions; ++axis) {
    if (size[axis] <= 0)
      return InvalidValue(absl::StrCat(field, ".size[", axis, "]"), size[axis], kPositive.Rule());
    if (box.count.empty()) cells.push_back(geometry::Lattice::CellsAlong(size[axis], box.spacing));
    if (cells[axis] < 1) {
      return Violates(reason::kInvalidValue, field + ".count", ShapeText(cells), "must be at least 1");
    }
  }
  RETURN_IF_ERROR(CheckSize(field, Concat(cells, Shape{dimensions})));
  geometry::Lattice lattice{static_cast<int>(dimensions), geometry::ToPoint(box.corner),
                            geometry::ToPoint(box.size)};
  std::ranges::copy(cells, lattice.count.begin());
  return lattice;
}

// Turns boxes and bodies into parts, and holds them to the simulator's limit on particles.
class PartMaker {
 public:
  PartMaker(std::string field, const Schema& schema, geometry::Work& work)
      : field_(std::move(field)), schema_(schema), axis_(schema.FindInput("x")->leading[0]), work_(work) {}

  std::vector<Part>& parts() { return parts_; }
  bool IsPerParticle(const char* name) const {
    const InputSpec* const spec = schema_.FindInput(name);
    return spec != nullptr && spec->leading == std::vector{axis_} && spec->own.empty();
  }

  absl::Status Add(const std::string& field, const Box& box) {
    const int64_t dimensions = parts_.empty() ? std::ssize(box.corner) : parts_[0].dimensions;
    ASSIGN_OR_RETURN(const geometry::Lattice lattice, LatticeOf(box, field, dimensions));
    const int64_t count = ElementCount(lattice.count);
    RETURN_IF_ERROR(Open(field, dimensions, count, box.inputs));
    RETURN_IF_ERROR(work_.Reserve(count * dimensions, sizeof(double)));
    std::vector<double> positions = WithRoomFor(count * dimensions);
    for (int64_t column = 0; column < lattice.Columns(); ++column) {
      for (int64_t cell = 0; cell < lattice.count[lattice.last_axis()]; ++cell) {
        const geometry::Point point = lattice.At(column, cell);
        positions.insert(positions.end(), point.begin(), point.begin() + dimensions);
      }
    }
    parts_.back().derived["x"] = Tensor({count, dimensions}, std::move(positions));
    DeriveVolume(std::reduce(box.size.begin(), box.size.end(), 1.0, std::multiplies()));
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& field, Body body) {
    const bool is_cloth = body.key == "mesh" && !body.geometry.spacing && RowsOf("edges", {"2"}) != nullptr;
    RETURN_IF_ERROR(is_cloth               ? AddCloth(field, body)
                    : body.key == "points" ? AddCloud(field, body)
                                           : AddFilled(field, body));
    RETURN_IF_ERROR(ShareOut("volume", body.volume));
    return ShareOut("mass", body.mass);
  }

 private:
  int64_t Room() const {
    return static_cast<int64_t>(std::min(schema_.Axis(axis_).range.max, double{kMaxValues} / 3)) - particles_;
  }
  double Count() const { return static_cast<double>(parts_.back().counts.at(axis_)); }

  absl::Status Open(const std::string& field, int64_t dimensions, int64_t count, const TensorMap& inputs) {
    if (!parts_.empty() && dimensions != parts_[0].dimensions) {
      return Violates(reason::kWrongShape, field, absl::StrCat("in ", dimensions, "D"),
                      absl::StrCat("must be in ", parts_[0].dimensions, "D, as ", parts_[0].field,
                                   " is; a `position` of two numbers puts a body in 2D"));
    }
    particles_ += count;
    RETURN_IF_ERROR(CheckSize(field_, {particles_, dimensions}));
    if (const Range range = schema_.Axis(axis_).range; static_cast<double>(particles_) > range.max)
      return Violates(reason::kTooLarge, field_, absl::StrCat(particles_, " particles"), range.Rule());
    parts_.push_back({field, dimensions, {{axis_, count}}, inputs});
    return absl::OkStatus();
  }

  absl::Status Open(const std::string& field, int dimensions, std::vector<double> positions,
                    const TensorMap& inputs) {
    const int64_t count = std::ssize(positions) / dimensions;
    RETURN_IF_ERROR(Open(field, dimensions, count, inputs));
    parts_.back().derived["x"] = Tensor({count, dimensions}, std::move(positions));
    return absl::OkStatus();
  }

  absl::Status AddFilled(const std::string& field, Body& body) {
    ASSIGN_OR_RETURN(geometry::Filling filling,
                     Fill(field, field + "." + body.key, std::move(body.geometry), Room(), work_));
    RETURN_IF_ERROR(Open(field, filling.dimensions, std::move(filling.positions), body.inputs));
    DeriveVolume(filling.volume);
    return absl::OkStatus();
  }

  absl::Status AddCloud(const std::string& field, Body& body) {
    ASSIGN_OR_RETURN(
        const geometry::Mesh cloud,
        Posed(field, std::get<geometry::Mesh>(std::move(body.geometry.shape)), body.geometry.pose));
    RETURN_IF_ERROR(work_.Reserve(std::ssize(cloud.vertices), sizeof(geometry::Point)));
    RETURN_IF_ERROR(Open(field, cloud.dimensions, CoordinatesOf(cloud), body.inputs));
    const std::optional<double> spacing = body.geometry.spacing;
    if (!spacing) return absl::OkStatus();
    if (body.volume)
      return InvalidValue(field + ".spacing", *spacing, "beside `points` it stands in place of `volume`");
    RETURN_IF_ERROR(geometry::CheckLength(field + ".spacing", *spacing));
    if (IsPerParticle("volume"))
      parts_.back().derived["volume"] = Tensor(std::pow(*spacing, cloud.dimensions));
    return absl::OkStatus();
  }

  // The input's leading axis, if the simulator has it with just one and with these axes of its own.
  const std::string* RowsOf(const char* name, const std::vector<std::string>& own) const {
    const InputSpec* const spec = schema_.FindInput(name);
    return spec != nullptr && spec->leading.size() == 1 && spec->own == own ? spec->leading.data() : nullptr;
  }

  // A user's program takes those of a cloth's inputs that it declares.
  absl::Status DeriveRows(const char* name, int64_t columns, std::vector<double> values) {
    const std::string* const axis = columns == 1 ? RowsOf(name, {}) : RowsOf(name, {absl::StrCat(columns)});
    const int64_t rows = std::ssize(values) / columns;
    if (axis == nullptr || rows == 0) return absl::OkStatus();
    Part& part = parts_.back();
    if (part.counts.emplace(*axis, rows).first->second != rows) {
      return Violates(reason::kWrongShape, part.field, "a cloth",
                      absl::StrCat("its ", name, " does not fit the axis ", *axis, " of ", schema_.name));
    }
    part.derived[name] = Tensor(columns == 1 ? Shape{rows} : Shape{rows, columns}, std::move(values));
    return absl::OkStatus();
  }

  absl::Status AddCloth(const std::string& field, Body& body) {
    ASSIGN_OR_RETURN(
        const geometry::Mesh mesh,
        Posed(field, std::get<geometry::Mesh>(std::move(body.geometry.shape)), body.geometry.pose));
    ASSIGN_OR_RETURN(geometry::Cloth cloth, MakeCloth(field + ".mesh", mesh, particles_, work_));
    RETURN_IF_ERROR(Open(field, mesh.dimensions, CoordinatesOf(cloth.mesh), body.inputs));
    for (const char* name : {"edges", "hinges"}) {
      if (body.inputs.contains(name))
        return Violates(reason::kInvalidValue, field + ".inputs." + name, "given",
                        "a cloth's mesh gives them");
    }
    for (const char* name : {"mass", "volume"}) RETURN_IF_ERROR(DeriveRows(name, 1, cloth.areas));
    RETURN_IF_ERROR(DeriveRows("edges", 2, std::move(cloth.edges)));
    RETURN_IF_ERROR(DeriveRows("rest_length", 1, std::move(cloth.lengths)));
    RETURN_IF_ERROR(DeriveRows("hinges", 4, std::move(cloth.hinges)));
    RETURN_IF_ERROR(DeriveRows("hinge_weights", 3, std::move(cloth.weights)));
    return DeriveRows("rest_bend", 1, std::move(cloth.rest_bends));
  }

  void DeriveVolume(double whole) {
    if (IsPerParticle("volume")) parts_.back().derived["volume"] = Tensor(whole / Count());
  }

  absl::Status ShareOut(const char* name, std::optional<double> total) {
    if (!total) return absl::OkStatus();
    Part& part = parts_.back();
    const std::string field = absl::StrCat(part.field, ".", name);
    if (!(*total > 0 && std::isfinite(*total)))
      return InvalidValue(field, *total, "must be more than 0 and finite");
    if (!IsPerParticle(name))
      return InvalidValue(field, *total, absl::StrCat(schema_.name, " has no per-particle input ", name));
    if (part.given.contains(name))
      return InvalidValue(field, *total, absl::StrCat("the body's `inputs` give ", name, " too"));
    // A cloth's nodes have unequal shares.
    const auto shares = part.derived.find(name);
    if (shares == part.derived.end() || shares->second.shape().empty()) {
      part.given[name] = Tensor(*total / Count());
      return absl::OkStatus();
    }
    std::vector<double> values = shares->second.values();
    const double sum = std::reduce(values.begin(), values.end());
    for (double& value : values) value *= *total / sum;
    part.given[name] = Tensor(shares->second.shape(), std::move(values));
    return absl::OkStatus();
  }

  std::string field_;
  const Schema& schema_;
  std::string axis_;  // Of particles.
  geometry::Work& work_;
  std::vector<Part> parts_;
  int64_t particles_ = 0;
};

bool Has(const Scene& scene, const char* name) {
  return scene.inputs.contains(name) || scene.batch.contains(name);
}

bool IsGiven(const Scene& scene, const std::vector<Part>& parts, const char* name) {
  return Has(scene, name) ||
         std::ranges::any_of(parts, [&](const Part& part) { return part.given.contains(name); });
}

}  // namespace

absl::StatusOr<geometry::Mesh> ToMesh(const std::string& vertices_field, const Tensor& vertices,
                                      const std::string& faces_field, const std::optional<Tensor>& faces,
                                      const geometry::Work& work) {
  const auto check = [](const std::string& field, const Shape& shape, int64_t fewest, const char* form) {
    if (shape.size() == 2 && shape[0] > 0 && (shape[1] == fewest || shape[1] == fewest + 1))
      return absl::OkStatus();
    return Violates(reason::kWrongShape, field, "of shape " + ShapeText(shape),
                    absl::StrCat("must have shape ", form, ", with at least one row"));
  };
  RETURN_IF_ERROR(check(vertices_field, vertices.shape(), 2, "[V, 2] or [V, 3]"));
  if (faces) RETURN_IF_ERROR(check(faces_field, faces->shape(), 3, "[F, 3] or [F, 4]"));
  const Tensor indices = faces.value_or(Tensor({0, 3}, {}));
  // Each number may be widened, and is then copied.
  RETURN_IF_ERROR(work.Reserve(vertices.size() + indices.size(), 3 * sizeof(double)));
  return geometry::MakeMesh(vertices_field, vertices.values(), static_cast<int>(vertices.shape()[1]),
                            faces_field, indices.values(), indices.shape()[1]);
}

absl::Status FillBodies(const Schema& schema, const std::vector<Box>& boxes, std::vector<Body> bodies,
                        Scene& scene, geometry::Work work) {
  if (boxes.empty() && bodies.empty()) return absl::OkStatus();
  const std::string field = bodies.empty() ? "boxes" : "bodies";
  const InputSpec* const x = schema.FindInput("x");
  if (x == nullptr || x->leading.size() != 1 || x->own.size() != 1)
    return Violates(reason::kInvalidValue, field, "given", schema.name + " has no particles");
  PartMaker maker(field, schema, work);
  for (size_t i = 0; i < boxes.size(); ++i)
    RETURN_IF_ERROR(maker.Add(absl::StrCat("boxes[", i, "]"), boxes[i]));
  for (size_t i = 0; i < bodies.size(); ++i)
    RETURN_IF_ERROR(maker.Add(absl::StrCat("bodies[", i, "]"), std::move(bodies[i])));
  std::vector<Part>& parts = maker.parts();

  // Boxes alone give a volume only with a mass, and only if the scene has neither.
  const bool keeps_defaults =
      bodies.empty() &&
      (!maker.IsPerParticle("mass") || IsGiven(scene, parts, "mass") || IsGiven(scene, parts, "volume"));
  // A density of 1, so that the spacing is no part of the material. Real units have no such default.
  const bool mass_is_volume = !keeps_defaults && maker.IsPerParticle("mass") &&
                              maker.IsPerParticle("volume") && !Has(scene, "mass") &&
                              !IsGiven(scene, parts, "density") && !IsGiven(scene, parts, "youngs_modulus");
  const bool needs_own_masses = !bodies.empty() && !Has(scene, "mass") && IsGiven(scene, parts, "mass");
  for (Part& part : parts) {
    if (needs_own_masses && !part.given.contains("mass"))
      return MissingField(part.field + ".inputs.mass", ", since another body has a mass");
    if (keeps_defaults) part.derived.erase("volume");
    if (!keeps_defaults && maker.IsPerParticle("volume") && !Has(scene, "volume") &&
        !part.given.contains("volume") && !part.derived.contains("volume"))
      return MissingField(part.field + ".spacing", ", or else `volume`, to give each point its volume");
  }
  return JoinParts(field, schema, parts, mass_is_volume, scene, work);
}

}  // namespace pullback
