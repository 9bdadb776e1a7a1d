#include "reader/tensor_reader.h"

#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "reader/tensor_file.h"

namespace pullback::reader {
namespace {

void AppendValues(const Field& field, size_t axis, client::Array& array) {
  if (axis == array.shape.size()) {
    if (field.is_list()) return field.Expected("a number like the first item (the lists are ragged)");
    array.values.push_back(field.Number());
    return;
  }
  const size_t size = field.node().children.size();
  if (!field.is_list() || std::cmp_not_equal(size, array.shape[axis])) {
    return field.Expected(
        absl::StrCat("a list of ", array.shape[axis], " like the first item (the lists are ragged)"));
  }
  for (size_t i = 0; i < size && field.source().status.ok(); ++i) {
    AppendValues(field.Item(i), axis + 1, array);
  }
}

bool IsTensor(const Field& field) { return field.is_list() || field.is_map(); }

v1::Normal ReadNormal(const Field& field) {
  const Record record = field.AsRecord({"mean", "std", "seed"});
  v1::Normal normal;
  if (const auto mean = record.Find("mean")) {
    IsTensor(*mean) ? normal.mutable_mean_tensor()->CopyFrom(ReadTensor(*mean))
                    : normal.set_mean(mean->Number());
  }
  if (const auto deviation = record.Find("std")) {
    IsTensor(*deviation) ? normal.mutable_std_tensor()->CopyFrom(ReadTensor(*deviation))
                         : normal.set_std(deviation->Number());
  }
  if (const auto seed = record.Find("seed")) normal.set_seed(seed->Unsigned());
  return normal;
}

v1::Uniform ReadUniform(const Field& field) {
  const Record record = field.AsRecord({"low", "high", "seed"});
  v1::Uniform uniform;
  if (const auto low = record.Find("low")) {
    IsTensor(*low) ? uniform.mutable_low_tensor()->CopyFrom(ReadTensor(*low))
                   : uniform.set_low(low->Number());
  }
  if (const auto high = record.Find("high")) {
    IsTensor(*high) ? uniform.mutable_high_tensor()->CopyFrom(ReadTensor(*high))
                    : uniform.set_high(high->Number());
  }
  if (const auto seed = record.Find("seed")) uniform.set_seed(seed->Unsigned());
  return uniform;
}

v1::Path ReadPath(const Field& field) {
  const Record record = field.AsRecord({"low", "high", "seed", "waypoints", "start", "velocity_dt"});
  v1::Path path;
  if (const auto low = record.Find("low")) *path.mutable_low() = ReadTensor(*low);
  if (const auto high = record.Find("high")) *path.mutable_high() = ReadTensor(*high);
  if (const auto seed = record.Find("seed")) path.set_seed(seed->Unsigned());
  if (const auto waypoints = record.Find("waypoints")) path.set_waypoints(waypoints->Integer(1));
  if (const auto start = record.Find("start")) *path.mutable_start() = ReadTensor(*start);
  if (const auto dt = record.Find("velocity_dt")) path.set_velocity_dt(dt->Number());
  return path;
}

}  // namespace

client::Array ReadArray(const Field& field) {
  client::Array array;
  // The first items give the shape, and the others are held to it.
  for (const DocumentNode* node = &field.node(); node->kind == DocumentNode::Kind::kList;
       node = node->children[0].get()) {
    array.shape.push_back(static_cast<int64_t>(node->children.size()));
    if (node->children.empty()) break;
  }
  AppendValues(field, 0, array);
  return array;
}

v1::Tensor ReadTensor(const Field& field) {
  if (!field.is_map()) return client::ToTensor(ReadArray(field));
  if (field.source().is_from_program() && IsKeptArray(field.node())) {
    v1::Tensor kept;
    kept.set_array_index(field.AsRecord({"$array"}).Require("$array").Unsigned());
    return kept;
  }
  const Record record =
      field.AsRecord({"file", "files", "array", "color", "size", "range", "spacing", "scale", "rotation",
                      "position", "centered", "shape", "fill", "normal", "uniform", "path"});
  if (record.Find("file") || record.Find("files")) {
    for (const char* key : {"shape", "fill", "normal", "uniform", "path"}) {
      if (const auto entry = record.Find(key)) {
        entry->Fail(
            "does not go with a file, which takes only `array`, `color`, `size` and `range`, or for a mesh "
            "`spacing` and a pose");
      }
    }
    return client::ToTensor(ReadTensorFiles(field, record));
  }
  if (const auto path = record.Find("path"); path && !path->is_map() && !record.Find("shape"))
    path->Fail("is a random path; give a file's name as `file`");
  for (const char* key :
       {"array", "color", "size", "range", "spacing", "scale", "rotation", "position", "centered"}) {
    if (const auto entry = record.Find(key)) entry->Fail("goes only with `file` or `files`");
  }
  record.RequireOneOf({"normal", "uniform", "path", "fill"});
  v1::Tensor tensor;
  for (const Field& size : record.Require("shape").Items()) tensor.add_shape(size.Integer(0));
  if (const auto normal = record.Find("normal")) *tensor.mutable_normal() = ReadNormal(*normal);
  if (const auto uniform = record.Find("uniform")) *tensor.mutable_uniform() = ReadUniform(*uniform);
  if (const auto path = record.Find("path")) *tensor.mutable_path() = ReadPath(*path);
  // As a draw with no spread, it is not sent number by number.
  if (const auto fill = record.Find("fill")) {
    if (!std::isfinite(fill->Number())) fill->Expected("a finite number");
    tensor.mutable_uniform()->set_low(fill->Number());
    tensor.mutable_uniform()->set_high(fill->Number());
  }
  return tensor;
}

client::Tensors ReadTensors(const Field& field) {
  client::Tensors tensors;
  for (const auto& [name, entry] : field.Entries()) tensors[name] = ReadTensor(entry);
  return tensors;
}

}  // namespace pullback::reader
