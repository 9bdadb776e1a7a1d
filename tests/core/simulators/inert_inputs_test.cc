// An input that cannot act is an error, and so is a derivative by it.

#include "tests/support/scene_fixtures.h"

namespace pullback {
namespace {

using std::string;

constexpr char kSprings[] =
    "springs, inputs: {x: [[0, 1], [1, 1]], edges: [0, 1], rest_length: 1, stiffness: 1, ";
constexpr char kBoxes[] = "rigid, inputs: {x: [[0, 1], [1, 1]], half_size: [0.5, 0.1], ";
constexpr char kParticle[] = "mpm, inputs: {x: [[0.5, 0.5]], ";
constexpr char kBall[] = "balls, inputs: {x: [[0, 1]], radius: 0.1, ";

Scene Make(const string& body, const string& input, const string& settings = "") {
  return SceneOf("{simulator: " + body + input + "}, settings: {steps: 2, dt: 0.001, " + settings + "}}");
}

TEST(InertInputs, GivingOneOrAskingForItsDerivativeNamesTheCure) {
  const auto device = OpenDevice("cpu");
  for (const auto& [body, settings, name, cure] : std::vector<std::array<string, 4>>{
           {kSprings, "", "ground_height", "settings.ground"},
           {kSprings, "", "friction", "settings.ground"},
           {kSprings, "ground: sticky", "friction", "settings.ground"},
           {string(kSprings) + "ground_stiffness: 1, ", "ground: soft", "restitution", "settings.ground"},
           {kSprings, "ground: coulomb", "ground_stiffness", "settings.ground"},
           {kSprings, "", "actuation", "actuation_gain"},
           {kBoxes, "", "restitution", "settings.ground"},
           {string(kBoxes) + "links: [0, 1], ", "", "actuation", "actuation_gain"},
           {string(kBoxes) + "links: [0, 1], is_joint: 1, ", "", "actuation", "motor_torque"},
           {string(kBoxes) + "links: [0, 1], is_joint: 1, ", "", "actuation_gain", "motor_torque"},
           {string(kBoxes) + "links: [0, 1], ", "", "motor_torque", "is_joint"},
           {kParticle, "grid: 8, walls: sticky", "friction", "settings.walls"},
           {kParticle, "grid: 8", "actuation", "actuator"},
           {kParticle, "grid: 8", "muscle_strength", "actuator"},
           {kBall, "", "contact_stiffness", "settings.contact"},
           {string(kBall) + "kappa: 1e-3, ", "contact: relaxed", "friction", "settings.contact"},
           {string(kBall) + "contact_stiffness: 1, ", "contact: soft", "restitution", "settings.contact"}}) {
    SCOPED_TRACE(testing::Message() << body << name);
    ExpectError(Bind(Make(body, name + ": 0.5", settings)).status(), reason::kInvalidValue, cure);
    const Scene without = Make(body, "", settings);
    VjpRequest request = AskForEverything(without);
    request.wrt = {name};
    ExpectError(RunScene(without, On(*device), request).status(), reason::kInvalidValue, cure);
    ExpectError(RunJvp(Must(Bind(without)), {}, {{name, Tensor(1)}}, On(*device), {}).status(),
                reason::kInvalidValue, cure);
  }
}

TEST(InertInputs, ADefaultMeansNothingButAGroundsHeightDoes) {
  EXPECT_EQ(Bind(Make(kSprings, "friction: 0, actuation: 0")).status(), absl::OkStatus());
  ExpectError(Bind(Make(kSprings, "ground_height: 0")).status(), reason::kInvalidValue,
              "inputs.ground_height");
}

TEST(InertInputs, ActuationOnAJointAloneNeedsAMotor) {
  const string mixed =
      string(kBoxes) + "links: [[0, 1], [0, 1]], is_joint: [0, 1], stiffness: 1, actuation_gain: 1, ";
  EXPECT_EQ(Bind(Make(mixed, "actuation: [1, 0]")).status(), absl::OkStatus());
  ExpectError(Bind(Make(mixed, "actuation: [0, 1]")).status(), reason::kInvalidValue, "motor_torque");
}

TEST(InertInputs, ASessionsInputMayLoseItsEffectButMayNotBeGivenAgain) {
  Scene scene = Make(kSprings, "friction: 0.5", "ground: coulomb");
  scene.AcceptInputs();
  scene.Apply({{{"ground", string("none")}}});
  EXPECT_EQ(Bind(scene).status(), absl::OkStatus());
  scene.Apply({.inputs = {{"friction", Tensor(0.6)}}});
  ExpectError(Bind(scene).status(), reason::kInvalidValue, "inputs.friction");
}

TEST(InertInputs, AnObjectiveMayReadAParameterThatTheModelDoesNot) {
  const auto device = OpenDevice("cpu");
  const string model = "hybrid, model: {state: [y], flow: {y: 1}}, inputs: {";
  ExpectError(Bind(Make(model, "y0: 2")).status(), reason::kInvalidValue, "inputs.y");
  const Simulation simulation = Must(Bind(Make(model, "goal: 2")));
  const auto gradient = [&](const string& expression) {
    const Objective objective = Must(Objective::Make(simulation, {{.expression = expression}}));
    return Evaluate(simulation, {}, {.wrt = {"goal"}}, &objective, On(*device), {});
  };
  EXPECT_EQ(Must(gradient("y - 3 * goal")).gradients.at("goal")[0], -3);
  ExpectError(gradient("y").status(), reason::kInvalidValue, "the model does not read it");
}

}  // namespace
}  // namespace pullback
