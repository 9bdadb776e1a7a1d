#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_DESCRIPTION_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_DESCRIPTION_H_

// A scene's `model`, with its structure checked and its expressions still text.

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scene/scene.h"

namespace pullback::hybrid {

struct Formula {
  std::string field;  // Such as "model.flow.v".
  std::string text;
};
using Formulas = std::map<std::string, Formula>;

enum class Direction { kRising, kFalling, kEither };
// What an event does when another's reset carries its guard across zero.
enum class OnReset { kFire, kIgnore, kWarn };

struct EventDescription {
  Formula when;
  Direction direction = Direction::kEither;
  OnReset on_reset = OnReset::kWarn;
  Formulas resets;
  bool stops = false;
};

struct Description {
  std::vector<std::string> states;
  Formulas lets;
  Formulas flow;
  std::vector<EventDescription> events;
};

absl::StatusOr<Description> ReadDescription(const ValueMap& model);

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_DESCRIPTION_H_
