#ifndef PULLBACK_CLIENTS_CLI_FORMATS_SAVED_INPUTS_H_
#define PULLBACK_CLIENTS_CLI_FORMATS_SAVED_INPUTS_H_

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "clients/cli/formats/scene_file.h"
#include "proto/array.h"
#include "reader/field.h"

namespace pullback::cli {

// The file that `optimize --out` writes and `--inputs` reads; docs/scenes.md gives the format.
struct SavedInputs {
  int64_t iteration = 0;
  double loss = HUGE_VAL;  // If there is none.
  client::Arrays inputs;
  client::Arrays batch;
  reader::Locations locations;
};

std::string FormatSavedInputs(const SavedInputs& saved);

absl::StatusOr<SavedInputs> ParseSavedInputs(std::string text, const std::string& file_name);

absl::StatusOr<SavedInputs> ReadSavedInputs(const std::string& path);

// Replaces whatever the scene, its batch, its boxes or its bodies say of each saved input.
void ApplySavedInputs(const SavedInputs& saved, SceneFile& file);

}  // namespace pullback::cli

#endif  // PULLBACK_CLIENTS_CLI_FORMATS_SAVED_INPUTS_H_
