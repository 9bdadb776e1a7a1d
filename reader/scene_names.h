#ifndef PULLBACK_READER_SCENE_NAMES_H_
#define PULLBACK_READER_SCENE_NAMES_H_

#include <vector>

#include "absl/status/status.h"
#include "pullback/v1/schema.pb.h"
#include "reader/scene_reader.h"

namespace pullback::reader {

// Gives each name in `file` the letter case that its simulator or its model gives it, since the server takes
// no other. Fails if a name could be several. One that is unknown is left for the server to refuse.
absl::Status RespellNames(const std::vector<v1::Simulator>& simulators, SceneDocument& file,
                          const Budget& budget = NoLimit);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_SCENE_NAMES_H_
