#ifndef PULLBACK_TESTS_SUPPORT_SCENE_FIXTURES_H_
#define PULLBACK_TESTS_SUPPORT_SCENE_FIXTURES_H_

// Scenes as text, and short ways to ask about them.

#include <set>
#include <string>

#include "tests/support/fixtures.h"

namespace pullback {

// A scene file's text.
Scene SceneOf(const std::string& yaml);
Scene With(Scene scene, const SceneValues& changes);

// The gradients of one element of an output by every real input, and all outputs at the last frame.
Evaluation GradientOf(const Scene& scene, Device& device, const std::string& output, int64_t element);

std::set<std::string> WarningsOf(const Evaluation& evaluation);

// The whole rollout, and its first `split` steps followed by the rest, have the same state and gradients.
void ExpectSplitChangesNothing(const Scene& scene, Device& device, int64_t split, double tolerance);

void ExpectGradientsPass(const Scene& scene, Device& device, double tolerance,
                         const std::vector<std::string>& wrt = {});

}  // namespace pullback

#endif  // PULLBACK_TESTS_SUPPORT_SCENE_FIXTURES_H_
