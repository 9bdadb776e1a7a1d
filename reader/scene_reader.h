#ifndef PULLBACK_READER_SCENE_READER_H_
#define PULLBACK_READER_SCENE_READER_H_

// What a scene's text means; docs/scenes.md gives the format. It is written here alone: the server reads
// scenes for the clients that do not link this.

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "pullback/v1/service.pb.h"
#include "reader/field.h"
#include "reader/sweep_plan.h"

namespace pullback::reader {

// The names and shapes of its settings and inputs are checked when it is run.
struct SceneDocument {
  v1::EvaluateRequest request;  // Everything but the next two.
  std::optional<v1::Optimizer> optimizer;
  SweepPlan sweep;
  Locations locations;
  std::set<std::string> input_names;  // Of its simulator and model, once RespellNames has run.
  std::set<std::string> pictures;     // The paths of the tensors that were read from pictures.
};

// For the message of an error about the shape of a picture's tensor.
inline constexpr char kPictureAdvice[] =
    "; beside a picture's `file`, `color: grey` gives [H, W], `color: rgb` gives [H, W, 3], and "
    "`size: [H, W]` resamples it";

// What goes before and after the message of an error from running a scene.
struct Whereabouts {
  std::string place;
  std::string advice;
};

// Empty unless the field at fault, or one that encloses it, was written in the scene.
std::optional<Whereabouts> Locate(const SceneDocument& scene, const std::string& cause,
                                  const Violation& violation);

// Reads JSON or YAML. The result is whole only if it leaves `source.wanted_files` empty.
absl::StatusOr<SceneDocument> ReadScene(std::string text, Source& source);

inline constexpr char kProgramSimulator[] = "program";

// In any letter case.
bool IsProgram(const std::string& simulator);

// The model {source: TEXT, name: NAME.py}. The name has no folder, so a sweep is the same wherever it lies.
absl::StatusOr<google::protobuf::Struct> ProgramModel(File file);

}  // namespace pullback::reader

#endif  // PULLBACK_READER_SCENE_READER_H_
