#ifndef PULLBACK_READER_STUDY_READER_H_
#define PULLBACK_READER_STUDY_READER_H_

// Reads the parts of a scene file that say what to do with the scene.

#include <vector>

#include "pullback/v1/scene.pb.h"
#include "pullback/v1/study.pb.h"
#include "reader/field.h"

namespace pullback::reader {

// The `outputs` and `frames` of a file's top level.
v1::Selection ReadSelection(const Record& file);

// A list of terms, or one expression.
std::vector<v1::Term> ReadObjective(const Field& field);

v1::Optimizer ReadOptimizer(const Field& field);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_STUDY_READER_H_
