#ifndef PULLBACK_TESTS_SUPPORT_PROGRAM_SCENE_H_
#define PULLBACK_TESTS_SUPPORT_PROGRAM_SCENE_H_

#include <string>
#include <vector>

#include "tests/support/fixtures.h"

namespace pullback {

inline Scene SceneOf(const std::string& source, const TensorMap& inputs, double steps = 1) {
  Scene scene;
  scene.simulator = "program";
  scene.model = {{"source", source}, {"name", std::string("own.py")}};
  scene.settings = {{"steps", steps}, {"dt", 0.1}};
  scene.inputs = inputs;
  return scene;
}

inline Tensor Vector(const std::vector<double>& values) { return {{std::ssize(values)}, values}; }

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_PROGRAM_SCENE_H_
