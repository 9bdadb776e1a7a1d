#include "reader/pose_reader.h"

#include <numbers>
#include <vector>

namespace pullback::reader {
namespace {

std::vector<double> ReadVector(const Field& field) {
  std::vector<double> numbers;
  for (const Field& item : field.NonEmptyItems()) numbers.push_back(item.Number());
  return numbers;
}

geometry::Rotation ReadRotation(const Field& field) {
  if (!field.is_map()) field.Expected("a map such as {axis: [0, 1, 0], degrees: 90}, or in 2D {degrees: 90}");
  const Record record = field.AsRecord({"axis", "degrees", "radians"});
  record.RequireOneOf({"degrees", "radians"});
  geometry::Rotation rotation;
  if (const auto axis = record.Find("axis")) rotation.axis = ReadVector(*axis);
  if (const auto degrees = record.Find("degrees"))
    rotation.radians = degrees->Number() / 180 * std::numbers::pi;
  if (const auto radians = record.Find("radians")) rotation.radians = radians->Number();
  return rotation;
}

}  // namespace

geometry::Pose ReadPose(const Record& record) {
  geometry::Pose pose;
  if (const auto centered = record.Find("centered")) pose.centered = centered->Bool();
  if (const auto scale = record.Find("scale"))
    pose.scale = scale->is_list() ? ReadVector(*scale) : std::vector{scale->Number()};
  if (const auto rotation = record.Find("rotation")) pose.rotation = ReadRotation(*rotation);
  if (const auto position = record.Find("position")) pose.position = ReadVector(*position);
  return pose;
}

}  // namespace pullback::reader
