#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "core/base/memo.h"
#include "core/events/event_simulator.h"
#include "core/exec/sizes.h"
#include "core/expression/parser.h"
#include "core/simulators/hybrid/schema.h"
#include "core/simulators/hybrid/task.h"

namespace pullback::hybrid {
namespace {

using events::EventPlan;

constexpr size_t kMaxParameters = 1024;
constexpr size_t kMaxNameBytes = 64;
// Up to this much goes to keeping the solver's steps, which a VJP would otherwise search for again.
constexpr int64_t kResidualBytes = int64_t{64} << 20;

// The inputs are those of MakeSchema(), then the model's states, and then its parameters.
struct ModelSchema : Schema {
  std::shared_ptr<const Model> model;
};

// All that a model depends on, which is no input's value.
std::string KeyOf(const Description& description, const std::vector<std::string>& parameters) {
  std::string key = absl::StrCat(absl::StrJoin(description.states, ","), ";", absl::StrJoin(parameters, ","));
  const auto add = [&](const Formulas& formulas) {
    for (const auto& [name, formula] : formulas)
      absl::StrAppend(&key, ";", formula.field, " ", formula.text.size(), " ", formula.text);
  };
  add(description.lets);
  add(description.flow);
  for (const EventDescription& event : description.events) {
    add({{"", event.when}});
    add(event.resets);
    absl::StrAppend(&key, ";", static_cast<int>(event.direction), static_cast<int>(event.on_reset),
                    event.stops ? "s" : "");
  }
  return key;
}

int64_t BytesOf(const Model& model) {
  int64_t operations = 0;
  for (const expression::Program& program : model.programs) operations += program.size();
  return int64_t{sizeof(Model)} + 2 * operations * int64_t{sizeof(codegen::Operation)};
}

Mode ModeOf(int program) {
  return program >= kFlowVjp ? Mode::kVjp : program >= kGuardJvp ? Mode::kJvp : Mode::kValue;
}

// Keeps every name of a model apart from the others, and from the simulator's own.
class Names {
 public:
  explicit Names(const Schema& schema) {
    for (const SettingSpec& setting : schema.settings) owners_[setting.name] = "a setting";
    for (const OutputSpec& output : schema.Outputs()) owners_[output.name] = "an output of hybrid";
  }

  absl::Status Claim(const std::string& field, const std::string& name, const std::string& owner) {
    const auto refuse = [&](const std::string& rule) {
      return Violates(reason::kInvalidValue, field, "called \"" + name + '"', rule);
    };
    if (!expression::IsName(name) || expression::IsReserved(name) || name.size() > kMaxNameBytes) {
      return refuse(
          absl::StrCat("a name is up to ", kMaxNameBytes,
                       " letters, digits and underscores, starts with no digit, and is no keyword"));
    }
    const auto [entry, is_new] = owners_.try_emplace(name, owner);
    return is_new ? absl::OkStatus() : refuse("that is the name of " + entry->second);
  }

 private:
  std::map<std::string, std::string> owners_{{"t", "the time"}};
};

// Whether `name` looks like a start that was meant for `state`, as y0, Y and initial_y do for y.
bool Resembles(const std::string& name, const std::string& state) {
  const auto stem = [](const std::string& text) {
    std::string letters = absl::StrReplaceAll(
        absl::AsciiStrToLower(text), {{"initial", ""}, {"init", ""}, {"start", ""}, {"_", ""}, {"0", ""}});
    letters.erase(std::unique(letters.begin(), letters.end()), letters.end());
    return letters;
  };
  return EditDistance(stem(name), stem(state)) <= state.size() / 4;
}

class Hybrid : public events::EventSimulator {
 public:
  Hybrid() : EventSimulator(MakeSchema()) {}

  std::vector<Scene> SampleScenes() const override { return MakeSampleScenes(); }
  absl::Status Check(Problem& /*problem*/) const override { return absl::OkStatus(); }

  // An objective may read a parameter that the model does not.
  InertInputs FindInertInputs(const Problem& problem) const override {
    InertInputs inert;
    for (const std::string& name :
         static_cast<const ModelSchema&>(*problem.schema).model->unused_parameters) {
      inert[name] = {"the model does not read it", InertInput::kNever};
      for (const auto& [state, input] : problem.inputs) {
        if (!input.given && !input.spec->integer && Resembles(name, state))
          inert[name] = {
              absl::StrCat("the model does not read it; give the start of ", state, " as inputs.", state)};
      }
    }
    return inert;
  }

  absl::StatusOr<std::shared_ptr<const Schema>> SchemaOf(const Scene& scene) const override {
    ASSIGN_OR_RETURN(const Description description, ReadDescription(scene.model));
    auto schema = std::make_shared<ModelSchema>(ModelSchema{this->schema()});
    Names names(this->schema());
    for (size_t i = 0; i < description.states.size(); ++i) {
      RETURN_IF_ERROR(names.Claim(absl::StrCat("model.state[", i, "]"), description.states[i], "a state"));
      schema->inputs.push_back({.name = description.states[i], .state = true});
    }
    for (const auto& [name, formula] : description.lets)
      RETURN_IF_ERROR(names.Claim(formula.field, name, "a `let`"));
    if (const size_t count = scene.inputs.size() + scene.batch.size(); count > kMaxParameters) {
      return Violates(reason::kTooLarge, "inputs", absl::StrCat(count, " long"),
                      absl::StrCat("may be at most ", kMaxParameters));
    }
    // In the order of their names, whether shared or in the batch, so that the order of sums is the same.
    std::map<std::string, std::string> fields;
    for (const auto& entry : scene.inputs) fields[entry.first] = "inputs." + entry.first;
    for (const auto& entry : scene.batch) fields[entry.first] = "batch." + entry.first;
    std::vector<std::string> parameters;
    for (const auto& [name, field] : fields) {
      if (schema->FindInput(name) != nullptr) continue;
      RETURN_IF_ERROR(names.Claim(field, name, "a parameter"));
      schema->inputs.push_back({.name = parameters.emplace_back(name)});
    }
    const auto derive = [&]() -> absl::StatusOr<Memo<Model>::Made> {
      ASSIGN_OR_RETURN(Model model, Compile(description, parameters));
      const int64_t bytes = BytesOf(model);
      return Memo<Model>::Made{std::make_shared<Model>(std::move(model)), bytes};
    };
    ASSIGN_OR_RETURN(schema->model, models_.Get(KeyOf(description, parameters), derive));
    return schema;
  }

 private:
  EventPlan Plan(const Problem& problem) const override {
    const Model& model = *static_cast<const ModelSchema&>(*problem.schema).model;
    const auto routines = std::make_shared<std::array<expression::Routine, kPrograms>>();
    const std::string& solver = problem.Choice("solver");
    const Settings settings{&model,
                            routines->data(),
                            solver == "heun"    ? events::Heun()
                            : solver == "bosh3" ? events::Bosh3()
                                                : events::Tsit5(),
                            problem.Number("tolerance"),
                            problem.Number("absolute_tolerance"),
                            problem.Count("max_events"),
                            problem.Count("logged_events")};
    const int64_t segment_bytes = DivideUp(problem.members, kLanes) *
                                  (events::kSegmentSize + settings.width()) * int64_t{sizeof(Lanes)};
    EventPlan plan{
        .host_tasks = {StepGroups<Mode::kValue>, StepGroups<Mode::kJvp>, StepGroups<Mode::kVjp>},
        .state = {{"events", settings.events_slot()}, {"status", settings.status_slot()}},
        .lanes = kLanes,
        .stored_size = settings.time_slot(),
        .width = settings.width(),
        .work_size = WorkSize(settings),
        .usual_segments = std::clamp(kResidualBytes / segment_bytes, int64_t{64}, 256 + 4 * problem.steps()),
        .body_work = 64 + 8 * int64_t{model.programs[kFlow].size()}};
    const std::span own = std::span(problem.schema->inputs).subspan(schema().inputs.size());
    for (int i = 0; i < model.states; ++i) plan.state.push_back({own[i].name, i});
    for (const InputSpec& parameter : own.subspan(model.states)) plan.arrays.push_back({parameter.name});
    plan.SetArray(settings.time_log(), {"event_time", EventPlan::Array::kLog});
    plan.SetArray(settings.index_log(), {"event_index", EventPlan::Array::kLog});
    if (!model.unused_parameters.empty()) {
      plan.warnings.push_back({"UNUSED_INPUT", "the model reads no input called " +
                                                   absl::StrJoin(model.unused_parameters, " or ")});
    }
    // The errors of many steps add up.
    plan.accuracy = 100 * settings.tolerance;
    plan.SetSettings(settings);
    plan.compile = [&model, routines](const Device& device, Mode mode,
                                      const YieldCallback& yield) -> absl::Status {
      for (int i = 0; i < kPrograms; ++i) {
        if (ModeOf(i) != Mode::kValue && ModeOf(i) != mode) continue;
        ASSIGN_OR_RETURN((*routines)[i], model.programs[i].Compile(device, yield));
      }
      return absl::OkStatus();
    };
    return plan;
  }

  mutable Memo<Model> models_{int64_t{64} << 20};
};

}  // namespace

const Simulator& Get() {
  static const auto* const kSimulator = new Hybrid;
  return *kSimulator;
}

}  // namespace pullback::hybrid
