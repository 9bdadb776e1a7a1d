#ifndef PULLBACK_READER_POSE_READER_H_
#define PULLBACK_READER_POSE_READER_H_

#include "core/geometry/pose.h"
#include "reader/field.h"

namespace pullback::reader {

// From a map's keys `centered`, `scale`, `rotation` and `position`.
geometry::Pose ReadPose(const Record& record);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_POSE_READER_H_
