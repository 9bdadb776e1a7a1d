#ifndef PULLBACK_READER_BODY_READER_H_
#define PULLBACK_READER_BODY_READER_H_

#include "core/geometry/mesh.h"
#include "pullback/v1/scene.pb.h"
#include "reader/field.h"

namespace pullback::reader {

// It has no triangles after a fault, or if the file is yet to come.
geometry::Mesh ReadMeshFile(const Field& name);

// One item of `bodies`. A mesh's file becomes its vertices and triangles.
v1::Body ReadBody(const Field& field);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_BODY_READER_H_
