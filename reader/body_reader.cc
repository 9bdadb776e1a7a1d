#include "reader/body_reader.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/geometry/body.h"
#include "reader/meshes/mesh_file.h"
#include "reader/pose_reader.h"
#include "reader/tensor_file.h"
#include "reader/tensor_reader.h"

namespace pullback::reader {
namespace {

v1::Mesh ToMessage(const geometry::Mesh& mesh) {
  client::Array faces{{std::ssize(mesh.triangles), 3}, {}, v1::D_TYPE_INT32};
  faces.values.reserve(3 * mesh.triangles.size());
  for (const geometry::Triangle& triangle : mesh.triangles)
    faces.values.insert(faces.values.end(), triangle.begin(), triangle.end());
  v1::Mesh message;
  *message.mutable_vertices() = client::ToTensor({{std::ssize(mesh.vertices), 3}, CoordinatesOf(mesh)});
  *message.mutable_faces() = client::ToTensor(faces);
  return message;
}

v1::Mesh ReadMesh(const Field& field) {
  if (field.is_list()) field.Expected("a file's name, or a map of `vertices` and `faces`");
  if (!field.is_map()) return ToMessage(ReadMeshFile(field));
  const Record record = field.AsRecord({"file", "vertices", "faces"});
  record.RequireOneOf({"file", "vertices"});
  record.RequireOneOf({"file", "faces"});
  if (const auto file = record.Find("file")) return ToMessage(ReadMeshFile(*file));
  v1::Mesh mesh;
  *mesh.mutable_vertices() = ReadTensor(record.Require("vertices"));
  *mesh.mutable_faces() = ReadTensor(record.Require("faces"));
  return mesh;
}

v1::Cylinder ReadCylinder(const Field& field) {
  const Record record = field.AsRecord({"radius", "height"});
  v1::Cylinder cylinder;
  cylinder.set_radius(record.Require("radius").Number());
  cylinder.set_height(record.Require("height").Number());
  return cylinder;
}

void ReadShape(const Record& record, v1::Body& body) {
  record.RequireOneOf({"mesh", "points", "sphere", "box", "cylinder", "capsule"});
  if (const auto mesh = record.Find("mesh")) *body.mutable_mesh() = ReadMesh(*mesh);
  if (const auto points = record.Find("points")) {
    *body.mutable_points() = points->is_list() || points->is_map()
                                 ? ReadTensor(*points)
                                 : client::ToTensor(ReadTensorFile(*points));
  }
  if (const auto sphere = record.Find("sphere"))
    body.mutable_sphere()->set_radius(sphere->AsRecord({"radius"}).Require("radius").Number());
  if (const auto box = record.Find("box")) {
    for (const Field& extent : box->AsRecord({"size"}).Require("size").NonEmptyItems())
      body.mutable_box()->add_size(extent.Number());
  }
  if (const auto cylinder = record.Find("cylinder")) *body.mutable_cylinder() = ReadCylinder(*cylinder);
  if (const auto capsule = record.Find("capsule")) *body.mutable_capsule() = ReadCylinder(*capsule);
}

}  // namespace

geometry::Mesh ReadMeshFile(const Field& name) {
  std::optional<File> file = name.Open();
  if (!file) return {};
  absl::StatusOr<geometry::Mesh> mesh =
      ParseMesh(std::move(file->bytes), std::bind_front(&Field::Reserve, &name));
  if (!mesh.ok()) {
    name.Fail(absl::StrCat("cannot read ", file->path, ": ", mesh.status().message()), reason::kBadFile);
    return {};
  }
  if (mesh->triangles.empty())
    name.Fail(absl::StrCat(file->path, " has no faces; give a point cloud as `points`"), reason::kBadFile);
  return *std::move(mesh);
}

v1::Body ReadBody(const Field& field) {
  const Record record =
      field.AsRecord({"mesh", "points", "sphere", "box", "cylinder", "capsule", "scale", "rotation",
                      "position", "centered", "spacing", "volume", "mass", "inputs"});
  v1::Body body;
  ReadShape(record, body);
  const geometry::Pose pose = ReadPose(record);
  body.set_centered(pose.centered);
  body.mutable_scale()->Add(pose.scale.begin(), pose.scale.end());
  body.mutable_position()->Add(pose.position.begin(), pose.position.end());
  if (pose.rotation) {
    body.mutable_rotation()->mutable_axis()->Add(pose.rotation->axis.begin(), pose.rotation->axis.end());
    body.mutable_rotation()->set_radians(pose.rotation->radians);
  }
  if (const auto spacing = record.Find("spacing")) body.set_spacing(spacing->Number());
  if (const auto volume = record.Find("volume")) body.set_volume(volume->Number());
  if (const auto mass = record.Find("mass")) body.set_mass(mass->Number());
  if (const auto inputs = record.Find("inputs")) *body.mutable_inputs() = ReadTensors(*inputs);
  return body;
}

}  // namespace pullback::reader
