#include "core/scene/boxes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

std::string FieldOf(size_t box) { return absl::StrCat("boxes[", box, "]"); }

// The number of particles along each axis.
absl::StatusOr<Shape> Lattice(const Box& box, const std::string& field, int64_t dimensions) {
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
  Shape lattice = box.count;
  for (int64_t axis = 0; axis < dimensions; ++axis) {
    if (size[axis] <= 0)
      return InvalidValue(absl::StrCat(field, ".size[", axis, "]"), size[axis], kPositive.Rule());
    if (box.count.empty()) lattice.push_back(std::llround(std::clamp(size[axis] / box.spacing, 1.0, 1e15)));
    if (lattice[axis] < 1) {
      return Violates(reason::kInvalidValue, field + ".count", ShapeText(lattice), "must be at least 1");
    }
  }
  RETURN_IF_ERROR(CheckSize(field, Concat(lattice, Shape{dimensions})));
  return lattice;
}

void AppendPoints(const Box& box, const Shape& lattice, std::vector<double>& points) {
  for (int64_t particle = 0; particle < ElementCount(lattice); ++particle) {
    for (size_t axis = 0; axis < lattice.size(); ++axis) {
      const int64_t cell = particle / ElementCount(std::span(lattice).subspan(axis + 1)) % lattice[axis];
      const double fraction = (static_cast<double>(cell) + 0.5) / static_cast<double>(lattice[axis]);
      points.push_back(box.corner[axis] + fraction * box.size[axis]);
    }
  }
}

// Repeats `tensor` over the `particles` from `first` on.
absl::Status Repeat(const std::string& field, const Tensor& tensor, int64_t first, int64_t particles,
                    const Shape& own, std::vector<double>& values) {
  if (tensor.shape() != own) RETURN_IF_ERROR(CheckShape(field, tensor, Concat({particles}, own)));
  const int64_t each = ElementCount(own);
  for (int64_t i = 0; i < particles * each; ++i) values[first * each + i] = tensor[i % tensor.size()];
  return absl::OkStatus();
}

Shape OwnShape(const InputSpec& spec, int64_t dimensions) {
  Shape own;
  for (const std::string& axis : spec.own) {
    int64_t size = 0;
    own.push_back(absl::SimpleAtoi(axis, &size) ? size : dimensions);
  }
  return own;
}

// `starts` has each box's first particle, and then the number of particles.
absl::Status FillInput(const InputSpec& spec, const std::vector<Box>& boxes, const Shape& starts,
                       Scene& scene) {
  if (scene.batch.contains(spec.name)) {
    return Violates(reason::kInvalidValue, "batch." + spec.name, "set by a box too", "must be given once");
  }
  const Shape own = OwnShape(spec, std::ssize(boxes[0].corner));
  const Shape shape = Concat({starts.back()}, own);
  std::vector<double> values(ElementCount(shape));
  const bool has_default = scene.inputs.contains(spec.name) || spec.default_kind == Default::kNumber ||
                           spec.default_kind == Default::kIdentity || spec.default_kind == Default::kUp;
  const Tensor others = scene.inputs.contains(spec.name) ? scene.inputs[spec.name] : spec.DefaultValue(own);
  RETURN_IF_ERROR(Repeat("inputs." + spec.name, others, 0, starts.back(), own, values));
  for (size_t i = 0; i < boxes.size(); ++i) {
    const auto found = boxes[i].inputs.find(spec.name);
    if (found == boxes[i].inputs.end() && !has_default)
      return MissingField(FieldOf(i) + ".inputs." + spec.name, ", since another box gives it");
    if (found == boxes[i].inputs.end()) continue;
    RETURN_IF_ERROR(Repeat(FieldOf(i) + ".inputs." + spec.name, found->second, starts[i],
                           starts[i + 1] - starts[i], own, values));
  }
  scene.inputs[spec.name] = Tensor(shape, std::move(values));
  return absl::OkStatus();
}

// Gives each particle the volume of its cell and a density of 1, so that the spacing is no part of the
// material.
void FillVolumes(const std::vector<Box>& boxes, const Shape& starts, Scene& scene) {
  const auto cell = [&](size_t i) {
    const double whole = std::reduce(boxes[i].size.begin(), boxes[i].size.end(), 1.0, std::multiplies());
    return whole / static_cast<double>(starts[i + 1] - starts[i]);
  };
  if (boxes.size() == 1) {
    scene.inputs["mass"] = scene.inputs["volume"] = Tensor(cell(0));
    return;
  }
  std::vector<double> volumes;
  volumes.reserve(starts.back());
  for (size_t i = 0; i < boxes.size(); ++i) volumes.resize(starts[i + 1], cell(i));
  scene.inputs["mass"] = scene.inputs["volume"] = Tensor({starts.back()}, std::move(volumes));
}

}  // namespace

absl::Status FillBoxes(const Schema& schema, const std::vector<Box>& boxes, Scene& scene,
                       const AdmitNumbers& admit) {
  if (boxes.empty()) return absl::OkStatus();
  const InputSpec* const x = schema.FindInput("x");
  if (x == nullptr || x->leading.size() != 1) {
    return Violates(reason::kInvalidValue, "boxes", "given", schema.name + " has no particles");
  }
  std::vector<std::string> per_particle;
  for (const InputSpec& spec : schema.inputs) {
    if (&spec != x && spec.leading == x->leading) per_particle.push_back(spec.name);
  }

  const int64_t dimensions = std::ssize(boxes[0].corner);
  std::vector<Shape> lattices;
  Shape starts = {0};
  std::set<std::string> names;
  for (size_t i = 0; i < boxes.size(); ++i) {
    ASSIGN_OR_RETURN(const Shape lattice, Lattice(boxes[i], FieldOf(i), dimensions));
    starts.push_back(starts.back() + ElementCount(lattice));
    RETURN_IF_ERROR(CheckSize("boxes", {starts.back(), dimensions}));
    const auto particles = static_cast<double>(starts.back());
    if (const Range range = schema.Axis(x->leading[0]).range; !range.Contains(particles)) {
      return Violates(reason::kTooLarge, "boxes", NumberText(particles) + " particles", range.Rule());
    }
    lattices.push_back(lattice);
    for (const std::string& name : KeysOf(boxes[i].inputs)) {
      if (std::ranges::count(per_particle, name) == 0) {
        return UnknownName(FieldOf(i) + ".inputs", name, "per-particle input of " + schema.name,
                           per_particle);
      }
      names.insert(name);
    }
  }

  const bool takes_volumes = std::ranges::all_of(std::array{"mass", "volume"}, [&](const char* name) {
    return std::ranges::count(per_particle, name) > 0 && !names.contains(name) &&
           !scene.inputs.contains(name) && !scene.batch.contains(name);
  });
  int64_t each = dimensions + (takes_volumes && boxes.size() > 1 ? 1 : 0);
  for (const std::string& name : names) each += ElementCount(OwnShape(*schema.FindInput(name), dimensions));
  RETURN_IF_ERROR(CheckSize("boxes", {starts.back(), each}));
  if (admit) RETURN_IF_ERROR(admit(starts.back() * each));
  const Shape shape = {starts.back(), dimensions};
  std::vector<double> points;
  points.reserve(ElementCount(shape));
  for (size_t i = 0; i < boxes.size(); ++i) AppendPoints(boxes[i], lattices[i], points);
  if (!scene.batch.contains("x")) scene.inputs.try_emplace("x", shape, std::move(points));
  const Shape& given = (scene.batch.contains("x") ? scene.batch : scene.inputs)["x"].shape();
  if (!IsSuffix(shape, given)) {
    return Violates(reason::kWrongShape, "inputs.x", "of shape " + ShapeText(given),
                    "beside `boxes` it replaces their positions, so must have shape " + ShapeText(shape));
  }
  for (const std::string& name : names)
    RETURN_IF_ERROR(FillInput(*schema.FindInput(name), boxes, starts, scene));
  if (takes_volumes) FillVolumes(boxes, starts, scene);
  return absl::OkStatus();
}

}  // namespace pullback
