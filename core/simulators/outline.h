#ifndef PULLBACK_CORE_SIMULATORS_OUTLINE_H_
#define PULLBACK_CORE_SIMULATORS_OUTLINE_H_

// The shapes of a scene that lacks some of its values, as when a client traces a program.

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "core/scene/problem.h"

namespace pullback {

struct UnknownInputs {
  std::map<std::string, Shape> inputs;
  std::map<std::string, Shape> batch;
};

// The result's sizes are right, but it must not be run: its simulator's own rules are not checked.
absl::StatusOr<Problem> BindOutline(Scene scene, const UnknownInputs& unknown,
                                    const AdmitNumbers& admit = nullptr);

}  // namespace pullback

#endif  // PULLBACK_CORE_SIMULATORS_OUTLINE_H_
