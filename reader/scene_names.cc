#include "reader/scene_names.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "reader/spelling.h"

namespace pullback::reader {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

// Far more than a model may have, and the server says so.
constexpr size_t kMostNames = 4096;

std::string ItemPath(const std::string& list, int index) { return absl::StrCat(list, "[", index, "]"); }

template <class Map>
Names KeysOf(const Map& map) {
  Names keys;
  for (const auto& entry : map) keys.insert(entry.first);
  return keys;
}

// Null if there is no such key.
Value* Find(Struct& map, const std::string& key) {
  return map.fields().contains(key) ? &map.mutable_fields()->at(key) : nullptr;
}

// A name in an expression, with any `inputs.` or `outputs.` before it.
struct Word {
  size_t offset;
  std::string text;
  bool is_function;
};

std::vector<Word> WordsOf(const std::string& expression) {
  const auto is_part = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  std::vector<Word> words;
  for (size_t start = 0, end = 0; start < expression.size(); start = end + 1) {
    for (end = start; is_part(expression[end]);) ++end;
    if (!absl::ascii_isalpha(expression[start]) && expression[start] != '_') continue;
    const size_t next = expression.find_first_not_of(" \t\n", end);
    words.push_back(
        {start, expression.substr(start, end - start), next != std::string::npos && expression[next] == '('});
  }
  return words;
}

// Adds the variables that `value` reads, if it is an expression or a map of them.
void AddVariables(const Value* value, Names& names) {
  if (value == nullptr) return;
  for (const auto& entry : value->struct_value().fields()) AddVariables(&entry.second, names);
  for (const Word& word : WordsOf(value->string_value())) {
    if (!word.is_function) names.insert(word.text);
  }
}

class Speller {
 public:
  Speller(SceneDocument& file, const Budget& budget)
      : file_(file), scene_(*file.request.mutable_scene()), budget_(budget) {}

  absl::Status Run(const std::vector<v1::Simulator>& simulators) && {
    Respell(*scene_.mutable_simulator(), NamesOf(simulators), "simulator");
    const auto simulator = std::ranges::find(simulators, scene_.simulator(), &v1::Simulator::name);
    // A program's names are Python's, in which letter case counts.
    if (simulator == simulators.end() || IsProgram(simulator->name())) return status_;
    inputs_ = NamesOf(simulator->inputs());
    outputs_ = NamesOf(simulator->outputs());
    if (scene_.has_settings()) RespellSettings(*simulator);
    if (simulator->takes_model() && scene_.has_model()) RespellModel(*scene_.mutable_model());
    RespellInputs();
    RespellResults();
    RespellObjective();
    if (file_.optimizer) RespellOptimizer(*file_.optimizer);
    file_.input_names = inputs_;
    return status_;
  }

 private:
  void Fail(const std::string& path, const std::string& fault) {
    const auto place = FindEnclosing(file_.locations, path);
    status_.Update(FaultAt(place == file_.locations.end() ? "" : place->second, path, fault));
  }

  // A search takes as long as there are names, so the budget may stop the reading at each.
  Names Search(const std::string& name, const Names& known) {
    if (status_.ok() && !known.contains(name)) status_ = budget_(0, 0);
    return status_.ok() && known.size() <= kMostNames ? Matches(name, known) : Names();
  }

  void Respell(std::string& name, const Names& known, const std::string& path) {
    const Names matches = Search(name, known);
    if (matches.size() > 1) Fail(path, DescribeAmbiguity(name, matches));
    if (matches.size() == 1) name = *matches.begin();
  }

  void RespellChoice(Value* value, const Names& choices, const std::string& path) {
    if (value != nullptr && value->has_string_value()) Respell(*value->mutable_string_value(), choices, path);
  }

  void RespellEach(google::protobuf::RepeatedPtrField<std::string>& names, const std::string& path) {
    for (int i = 0; i < names.size(); ++i) Respell(names[i], inputs_, ItemPath(path, i));
  }

  template <class Map>
  void RespellKeys(Map& map, const Names& known, const std::string& path) {
    for (const std::string& key : KeysOf(map)) {
      const std::string key_path = absl::StrCat(path, ".", key);
      std::string name = key;
      Respell(name, known, key_path);
      if (name == key) continue;
      if (map.contains(name)) return Fail(key_path, "is given twice, in different letter cases");
      auto value = std::move(map.at(key));
      map.erase(key);
      map[name] = std::move(value);
      MovePath(key_path, absl::StrCat(path, ".", name));
    }
  }

  void MovePath(const std::string& from, const std::string& to) {
    for (const auto& [path, place] : ExtractLocations(file_.locations, from)) {
      const std::string moved = to + path.substr(from.size());
      file_.locations[moved] = place;
      if (file_.pictures.erase(path) > 0) file_.pictures.insert(moved);
    }
  }

  void RespellSettings(const v1::Simulator& simulator) {
    Struct& settings = *scene_.mutable_settings();
    RespellKeys(*settings.mutable_fields(), NamesOf(simulator.settings()), "settings");
    for (const v1::SettingSchema& setting : simulator.settings()) {
      RespellChoice(Find(settings, setting.name()), {setting.choices().begin(), setting.choices().end()},
                    "settings." + setting.name());
    }
  }

  // The equations define the user's own names, and stay as they are: M may be an input that was forgotten,
  // and not m.
  void RespellModel(Struct& model) {
    RespellKeys(*model.mutable_fields(), {"state", "let", "flow", "events"}, "model");
    Names states;
    if (const Value* list = Find(model, "state")) {
      for (const Value& state : list->list_value().values()) states.insert(state.string_value());
    }
    Names variables = states;
    RespellStates(Find(model, "flow"), states, "model.flow");
    AddVariables(Find(model, "flow"), variables);
    Value* events = Find(model, "events");
    for (int i = 0; events != nullptr && i < events->list_value().values_size(); ++i) {
      if (!events->list_value().values(i).has_struct_value()) continue;
      Struct& event = *events->mutable_list_value()->mutable_values(i)->mutable_struct_value();
      const std::string path = ItemPath("model.events", i);
      RespellKeys(*event.mutable_fields(), {"when", "direction", "on_reset", "set", "stop"}, path);
      RespellChoice(Find(event, "on_reset"), {"fire", "ignore"}, path + ".on_reset");
      RespellChoice(Find(event, "direction"), {"rising", "falling", "either"}, path + ".direction");
      RespellStates(Find(event, "set"), states, path + ".set");
      AddVariables(Find(event, "when"), variables);
      AddVariables(Find(event, "set"), variables);
    }
    if (const Value* lets = Find(model, "let")) {
      AddVariables(lets, variables);
      for (const auto& let : lets->struct_value().fields()) variables.erase(let.first);
    }
    for (const char* word : {"t", "pi", "and", "or", "not"}) variables.erase(word);
    inputs_.merge(variables);
    outputs_.merge(states);
    AddUnreadInputs();
  }

  void RespellStates(Value* formulas, const Names& states, const std::string& path) {
    if (formulas == nullptr || !formulas->has_struct_value()) return;
    RespellKeys(*formulas->mutable_struct_value()->mutable_fields(), states, path);
  }

  // A model may have inputs that its equations do not read, such as an M beside their m.
  void AddUnreadInputs() {
    Names given = KeysOf(scene_.inputs());
    given.merge(KeysOf(scene_.batch()));
    Names unread;
    for (const std::string& name : given) {
      if (std::ranges::all_of(Search(name, inputs_),
                              [&](const auto& match) { return given.contains(match); }))
        unread.insert(name);
    }
    inputs_.merge(unread);
  }

  void RespellInputs() {
    RespellKeys(*scene_.mutable_inputs(), inputs_, "inputs");
    RespellKeys(*scene_.mutable_batch(), inputs_, "batch");
    for (int i = 0; i < scene_.boxes_size(); ++i) {
      RespellKeys(*scene_.mutable_boxes(i)->mutable_inputs(), inputs_, ItemPath("boxes", i) + ".inputs");
    }
    for (int i = 0; i < scene_.bodies_size(); ++i) {
      RespellKeys(*scene_.mutable_bodies(i)->mutable_inputs(), inputs_, ItemPath("bodies", i) + ".inputs");
    }
    RespellEach(*file_.request.mutable_wrt(), "wrt");
  }

  void RespellResults() {
    auto& selected = *file_.request.mutable_selection()->mutable_outputs();
    Names results = selected.empty() ? outputs_ : Names();
    for (int i = 0; i < selected.size(); ++i) {
      Respell(*selected[i].mutable_name(), outputs_, ItemPath("outputs", i));
      results.insert(selected[i].label().empty() ? selected[i].name() : selected[i].label());
    }
    RespellKeys(*file_.request.mutable_cotangents(), results, "cotangents");
  }

  void RespellObjective() {
    Names words = {"pi", "and", "or", "not"};
    for (const std::string& input : inputs_) words.insert({input, "inputs." + input});
    for (const std::string& output : outputs_) words.insert({output, "outputs." + output});
    for (int i = 0; i < file_.request.objective_size(); ++i) {
      v1::Term& term = *file_.request.mutable_objective(i);
      const std::string path = ItemPath("objective", i);
      Respell(*term.mutable_output(), outputs_, path + ".output");
      Respell(*term.mutable_input(), inputs_, path + ".input");
      Respell(*term.mutable_target_input(), inputs_, path + ".target_input");
      for (Word& word : WordsOf(term.expression())) {
        word.is_function ? absl::AsciiStrToLower(&word.text)
                         : Respell(word.text, words, path + ".expression");
        term.mutable_expression()->replace(word.offset, word.text.size(), word.text);
      }
    }
  }

  void RespellOptimizer(v1::Optimizer& optimizer) {
    for (int i = 0; i < optimizer.variables_size(); ++i) {
      Respell(*optimizer.mutable_variables(i)->mutable_input(), inputs_, ItemPath("optimizer.variables", i));
    }
    RespellEach(*optimizer.mutable_resample(), "optimizer.resample");
  }

  SceneDocument& file_;
  v1::Scene& scene_;
  const Budget& budget_;
  Names inputs_;
  Names outputs_;
  absl::Status status_;  // The first fault.
};

}  // namespace

absl::Status RespellNames(const std::vector<v1::Simulator>& simulators, SceneDocument& file,
                          const Budget& budget) {
  return Speller(file, budget).Run(simulators);
}

}  // namespace pullback::reader
