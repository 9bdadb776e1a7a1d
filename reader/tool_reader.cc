#include "reader/tool_reader.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/geometry/body.h"
#include "core/geometry/signed_distance.h"
#include "reader/body_reader.h"
#include "reader/pose_reader.h"

namespace pullback::reader {
namespace {

using Numbers = std::vector<double>;

enum Shape { kSphere, kCapsule, kBox, kCylinder, kPlane, kFirstMesh };

constexpr size_t kMaxTools = 64;
constexpr double kCellsAlongAMesh = 48;
constexpr double kCellsAcrossAMesh = 4;
// Beyond a mesh, for the splines and for points that are about to touch it.
constexpr double kMarginCells = 4;
constexpr double kMostThinShare = 0.1;
constexpr double kMaxSamples = 1 << 23;

Numbers ReadVector(const Field& field, size_t length) {
  Numbers numbers;
  if (length == 1 && !field.is_list()) return {field.Number()};
  for (const Field& item : field.Items()) numbers.push_back(item.Number());
  if (numbers.size() != length)
    field.Expected(length == 1 ? "a number" : absl::StrCat("a list of ", length, " numbers"));
  numbers.resize(length);
  return numbers;
}

double ReadLength(const Field& field) {
  const double length = field.Number();
  if (!(length > 0)) field.Expected("more than 0");
  return length;
}

// The share of the surface that has no sample half a cell deep near it. The splines would lose those parts.
double ThinShare(const geometry::Mesh& mesh, const geometry::Lattice& lattice, const Numbers& distances,
                 double cell) {
  double all = 0;
  double thin = 0;
  for (const geometry::Triangle& triangle : mesh.triangles) {
    const geometry::Point centre =
        1.0 / 3 * (mesh.vertices[triangle[0]] + mesh.vertices[triangle[1]] + mesh.vertices[triangle[2]]);
    bool is_thick = false;
    for (int near = 0; near < 1 << 2 * lattice.dimensions && !is_thick; ++near) {
      int64_t index = 0;
      for (int axis = 0; axis < lattice.dimensions; ++axis)
        index =
            index * lattice.count[axis] + lattice.CellsBelow(axis, centre[axis]) - 2 + (near >> 2 * axis) % 4;
      is_thick = distances[index] < -cell / 2;
    }
    const double area = Norm(mesh.Normal(triangle));
    all += area;
    thin += is_thick ? 0 : area;
  }
  return thin / all;
}

class ToolReader {
 public:
  explicit ToolReader(size_t count) : count_(count) {}

  void Add(const Field& field, size_t tool) {
    const Record record =
        field.AsRecord({"sphere", "capsule", "box", "cylinder", "plane", "mesh", "scale", "centered",
                        "spacing", "position", "rotation", "friction", "velocity", "spin", "path", "turn"});
    record.RequireOneOf({"sphere", "capsule", "box", "cylinder", "plane", "mesh"});
    const Field position = record.Require("position");
    if (tool == 0) dimensions_ = position.node().children.size() == 2 ? 2 : 3;
    const size_t turns = dimensions_ == 2 ? 1 : 3;
    Put("tool_position", tool, ReadVector(position, dimensions_));
    const geometry::Pose pose = ReadPose(record);
    AddShape(record, pose, tool);
    if (pose.rotation) Put("tool_rotation", tool, RotationVector(record.Require("rotation"), *pose.rotation));
    if (const auto velocity = record.Find("velocity"))
      Put("tool_velocity", tool, ReadVector(*velocity, dimensions_));
    if (const auto spin = record.Find("spin")) Put("tool_spin", tool, ReadVector(*spin, turns));
    if (const auto path = record.Find("path")) AddPath("tool_path", tool, *path, dimensions_);
    if (const auto turn = record.Find("turn")) AddPath("tool_turn", tool, *turn, turns);
    if (const auto friction = record.Find("friction")) {
      if (friction->Number() < 0) friction->Expected("at least 0");
      Put("tool_friction", tool, {friction->Number()});
      arrays_["tool_friction"].shape.resize(1);
    }
  }

  client::Tensors Finish(const Field& field) && {
    if (!field.source().status.ok() || !field.source().wanted_files.empty()) return {};
    if (!meshes_.empty()) SampleMeshes(field);
    arrays_["tool_shape"].shape.resize(1);
    client::Tensors tensors;
    for (const auto& [name, array] : arrays_) tensors[name] = client::ToTensor(array);
    return tensors;
  }

 private:
  struct Sampled {
    Field field;
    geometry::Mesh mesh;
    double cell;
  };

  // Other tools' rows stay 0, which is each input's default.
  void Put(const std::string& name, size_t tool, const Numbers& row) {
    client::Array& array = arrays_[name];
    array.shape = {static_cast<int64_t>(count_), std::ssize(row)};
    array.values.resize(count_ * row.size());
    std::ranges::copy(row, &array.values[tool * row.size()]);
  }

  void AddPath(const std::string& name, size_t tool, const Field& field, size_t length) {
    const std::vector<Field> points = field.NonEmptyItems();
    if (points_ == 0) points_ = points.size();
    if (points.size() != points_)
      return field.Expected(absl::StrCat("a list of ", points_, ", as each `path` and `turn` before it is"));
    if (!field.Reserve(static_cast<double>(2 * sizeof(double) * points_ * count_ * length), 0).ok()) return;
    client::Array& array = arrays_[name];
    array.shape = {std::ssize(points), static_cast<int64_t>(count_), static_cast<int64_t>(length)};
    array.values.resize(points_ * count_ * length);
    for (size_t i = 0; i < points_; ++i)
      std::ranges::copy(ReadVector(points[i], length), &array.values[(i * count_ + tool) * length]);
  }

  Numbers RotationVector(const Field& field, const geometry::Rotation& rotation) const {
    Numbers axis = rotation.axis;
    if (dimensions_ == 2) {
      if (!axis.empty()) field.Fail("has only an angle in 2D");
      return {rotation.radians};
    }
    const double length = axis.size() == 3 ? std::hypot(axis[0], axis[1], axis[2]) : 0;
    if (!(length > 0)) field.Fail("needs an `axis` of 3 numbers that are not all 0");
    axis.resize(3);
    for (double& component : axis) component *= rotation.radians / length;
    return axis;
  }

  void AddShape(const Record& record, const geometry::Pose& pose, size_t tool) {
    size_t shape = kPlane;
    Numbers size(dimensions_);
    if (const auto plane = record.Find("plane")) plane->AsRecord({});
    if (const auto sphere = record.Find("sphere")) {
      shape = kSphere;
      size[0] = ReadLength(sphere->AsRecord({"radius"}).Require("radius"));
    }
    for (const auto& [key, kind] : {std::pair{"capsule", kCapsule}, {"cylinder", kCylinder}}) {
      if (!record.Find(key)) continue;
      const Record rod = record.Require(key).AsRecord({"radius", "height"});
      shape = kind;
      size[0] = ReadLength(rod.Require("radius"));
      size[1] = ReadLength(rod.Require("height")) / 2;
    }
    if (const auto box = record.Find("box")) {
      const Field sides = box->AsRecord({"size"}).Require("size");
      shape = kBox;
      size = ReadVector(sides, dimensions_);
      if (!(std::ranges::min(size) > 0)) sides.Fail("must all be more than 0");
      for (double& side : size) side /= 2;
    }
    if (record.Find("mesh")) {
      shape = kFirstMesh + meshes_.size();
      size[0] = AddMesh(record, pose);
    } else {
      for (const char* key : {"scale", "centered", "spacing"}) {
        if (const auto other = record.Find(key)) other->Fail("is for a tool that is a `mesh`");
      }
    }
    Put("tool_shape", tool, {static_cast<double>(shape)});
    Put("tool_size", tool, size);
  }

  // Returns the size of its cells.
  double AddMesh(const Record& record, const geometry::Pose& pose) {
    const Field field = record.Require("mesh");
    geometry::Mesh read = ReadMeshFile(field.is_map() ? field.AsRecord({"file"}).Require("file") : field);
    if (read.triangles.empty()) return 0;
    absl::StatusOr<geometry::Mesh> mesh =
        Posed(field.path(), std::move(read), {pose.centered, pose.scale, std::nullopt, Numbers(dimensions_)});
    if (!mesh.ok()) return field.Fail(std::string(mesh.status().message())), 0;
    const geometry::Point size = geometry::BoundsOf(mesh->vertices).Size();
    const auto spacing = record.Find("spacing");
    const auto [shortest, longest] = std::minmax({size[0], size[1], size[mesh->dimensions - 1]});
    const double cell =
        spacing ? ReadLength(*spacing) : std::min(longest / kCellsAlongAMesh, shortest / kCellsAcrossAMesh);
    meshes_.push_back({field, *std::move(mesh), cell});
    return cell;
  }

  // All meshes have one shape of grid, which is centred on each one's origin.
  void SampleMeshes(const Field& tools) {
    Numbers counts(3, 1);
    for (const auto& [field, mesh, cell] : meshes_) {
      const geometry::Bounds bounds = geometry::BoundsOf(mesh.vertices);
      for (int axis = 0; axis < mesh.dimensions; ++axis)
        counts[axis] =
            std::max(2 * std::ceil(std::max(-bounds.low[axis], bounds.high[axis]) / cell + kMarginCells),
                     counts[axis]);
      if (cell > 0 && counts[0] * counts[1] * counts[2] * static_cast<double>(meshes_.size()) <= kMaxSamples)
        continue;
      return field.Fail(
          absl::StrCat(
              "its distances would take more than ", kMaxSamples,
              " samples; give a larger `spacing`, or `centered: true` if it lies far from its origin"),
          reason::kTooLarge);
    }
    geometry::Lattice lattice{static_cast<int>(dimensions_)};
    for (int axis = 0; axis < 3; ++axis) lattice.count[axis] = static_cast<int64_t>(counts[axis]);
    const auto [x, y, z] = lattice.count;
    client::Array& array = arrays_["tool_distance"];
    array.shape = dimensions_ == 3 ? std::vector{std::ssize(meshes_), x, y, z}
                                   : std::vector<int64_t>{std::ssize(meshes_), 1, x, y};
    geometry::Work work([&](double bytes) { return tools.Reserve(3 * bytes, 0); },
                        [&] { return tools.Reserve(0, 0); });
    for (const auto& [field, mesh, cell] : meshes_) {
      for (int axis = 0; axis < lattice.dimensions; ++axis) {
        lattice.size[axis] = counts[axis] * cell;
        lattice.corner[axis] = -lattice.size[axis] / 2;
      }
      const absl::StatusOr<Numbers> distances = SignedDistances(field.path(), mesh, lattice, work);
      if (!distances.ok()) return field.Fail(std::string(distances.status().message()));
      if (ThinShare(mesh, lattice, *distances, cell) > kMostThinShare)
        return field.Fail(absl::StrCat("it is too thin for distances that are ", cell,
                                       " apart; give a `spacing` of a third of its thickness"));
      for (const double distance : *distances) array.values.push_back(distance / cell);
    }
  }

  const size_t count_;
  size_t dimensions_ = 3;
  size_t points_ = 0;  // Of each path.
  std::map<std::string, client::Array> arrays_;
  std::vector<Sampled> meshes_;
};

}  // namespace

client::Tensors ReadTools(const Field& field) {
  const std::vector<Field> tools = field.Items();
  if (tools.size() > kMaxTools) field.Fail(absl::StrCat("must be at most ", kMaxTools), reason::kTooLarge);
  if (tools.empty() || tools.size() > kMaxTools) return {};
  ToolReader reader(tools.size());
  for (size_t tool = 0; tool < tools.size(); ++tool) reader.Add(tools[tool], tool);
  return std::move(reader).Finish(field);
}

}  // namespace pullback::reader
