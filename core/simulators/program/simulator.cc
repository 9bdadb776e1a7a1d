#include "core/program/simulator.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/random.h"
#include "core/program/compiler.h"

namespace pullback::program {
namespace {

constexpr size_t kMaxNameBytes = 256;

constexpr char kSample[] = R"(
x: State[N, D]
v: State[N, D] = 0
ends: IntInput[S, 2]
stiffness: Input[S]
actuation: Input[steps, S] = 0
force: Field[N, D]
stored: Output


def energy(span, k, length):
    return k / 2 * (sqrt(dot(span, span) + 0.1) - length) ** 2


def step(k, t):
    for s in parallel(S):
        a, b = ends[s]
        pull = grad(energy)(x[b] - x[a], stiffness[s], 0.5 + actuation[k, s] * cos(t))
        force[a] += pull
        force[b] -= pull
    for i in parallel(N):
        v[i] += dt * force[i]
        while norm(v[i]) > 1:
            v[i] *= 0.9
        x[i] += dt * v[i]


def observe():
    for s in parallel(S):
        stored += energy(x[ends[s, 1]] - x[ends[s, 0]], stiffness[s], 0.5)
)";

absl::StatusOr<language::Source> SourceOf(const ValueMap& model) {
  language::Source source{language::Dialect::kProgram, "model.source"};
  if (model.contains("file"))
    return Violates(reason::kInvalidValue, "model.file", "given",
                    "the server reads no files; send the file's text as model.source");
  if (!model.contains("source"))
    return MissingField("model.source",
                        ": the program's text, which a scene file gives as `model: {file: NAME.py}`");
  for (const auto& [key, value] : model) {
    if (key != "source" && key != "name")
      return UnknownName("model", key, "part of a program's model", {"source", "name"});
    const auto* const text = std::get_if<std::string>(&value);
    if (text == nullptr) return Violates(reason::kInvalidValue, "model." + key, "no text", "must be one");
    (key == "source" ? source.text : source.file) = *text;
  }
  if (source.file.size() <= kMaxNameBytes) return source;
  return Violates(reason::kInvalidValue, "model.name", "too long",
                  "may have at most " + std::to_string(kMaxNameBytes) + " bytes");
}

// Has the sizes and settings of a small scene, and no values.
Problem SmallProblem(const std::shared_ptr<const Schema>& schema, int64_t dimensions, int64_t small) {
  Problem problem{schema};
  for (const SettingSpec& setting : schema->settings) {
    Value& value = problem.settings[setting.name];
    value.emplace<double>(
        std::max(std::min(static_cast<double>(small), setting.range.max), setting.range.min));
    if (!setting.choices.empty()) value.emplace<std::string>(setting.choices[0]);
    if (setting.type == SettingType::kDomain) {
      const auto corner = [&](double at) { return std::vector<Value>(dimensions, at); };
      value = ValueMap{{"low", corner(0)}, {"high", corner(static_cast<double>(small))}, {"cell", 1.0}};
    }
    if (setting.default_value && !setting.is_optional()) value = *setting.default_value;
  }
  const auto size_of = [&](const std::string& axis) {
    if (int64_t size = 0; absl::SimpleAtoi(axis, &size)) return size;
    if (problem.settings.contains(axis)) return problem.Count(axis);
    const Range range = schema->Axis(axis).range;
    const int64_t other = schema->Axis(axis).rotations_of.empty() ? small : dimensions * (dimensions - 1) / 2;
    const auto usual = static_cast<double>(axis == "D" ? dimensions : other);
    return problem.sizes[axis] =
               static_cast<int64_t>(std::clamp(std::max(std::min(usual, range.max), range.min), 0.0, 1e9));
  };
  for (const InputSpec& spec : schema->inputs) {
    if (spec.numbered()) continue;
    BoundInput& input = problem.inputs[spec.name] = {&spec};
    for (const auto* axes : {&spec.leading, &spec.own})
      std::ranges::transform(*axes, std::back_inserter(input.shape), size_of);
    input.full_shape = input.shape;
  }
  for (const OutputSpec& output : schema->further_outputs) problem.outputs[output.name] = {};
  return problem;
}

class UsersProgram : public ProgramSimulator {
 public:
  UsersProgram() : ProgramSimulator(OwnSchema()) {}

  absl::StatusOr<std::shared_ptr<const Schema>> SchemaOf(const Scene& scene) const override {
    ASSIGN_OR_RETURN(language::Source source, SourceOf(scene.model));
    return Compiler::Shared().Read(std::move(source), schema());
  }

  // It may be written for either number of dimensions alone. An error that changes with the other sizes may
  // be theirs, and is left for a scene to show.
  absl::StatusOr<std::shared_ptr<const Schema>> DescribeModel(const ValueMap& model) const override {
    ASSIGN_OR_RETURN(std::shared_ptr<const Schema> schema, SchemaOf({.model = model}));
    const auto check = [&](int64_t dimensions, int64_t size) {
      return Compiler::Shared().Specialize(SmallProblem(schema, dimensions, size), {}).status();
    };
    absl::Status status = check(3, 8);
    if (status.ok() || check(2, 8).ok() || (ReasonOf(status) == reason::kWrongShape && check(3, 9) != status))
      return schema;
    return status;
  }

  // The lanes of the first span members, and those of the second elements.
  std::vector<Scene> SampleScenes() const override {
    std::vector<Scene> scenes;
    for (const int64_t nodes : {5, 51}) {
      Random random(7);
      std::vector<double> ends;
      for (int64_t node = 0; node < nodes; ++node)
        ends.insert(ends.end(), {static_cast<double>(node), static_cast<double>((2 * node + 1) % nodes)});
      Scene& scene = scenes.emplace_back();
      scene.simulator = "program";
      scene.model = {{"source", std::string(kSample)}};
      scene.settings = {{"dt", 0.05}, {"steps", 9.0}};
      scene.inputs = {{"x", random.Uniform({nodes, 2}, 0, 1)},
                      {"v", random.Normal({nodes, 2}, 0, 0.6)},
                      {"ends", Tensor({nodes, 2}, ends)},
                      {"stiffness", random.Uniform({nodes}, 2, 4)},
                      {"actuation", random.Normal({9, nodes}, 0, 0.1)}};
    }
    return scenes;
  }

 private:
  static Schema OwnSchema() {
    Schema schema = BaseSchema("program");
    schema.help = "Your own simulator, in a subset of Python that the server compiles.";
    schema.takes_model = true;
    return schema;
  }
};

}  // namespace

const Simulator& Get() {
  static const auto* const kSimulator = new UsersProgram;
  return *kSimulator;
}

}  // namespace pullback::program
