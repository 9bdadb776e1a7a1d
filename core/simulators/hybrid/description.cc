#include "core/simulators/hybrid/description.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"

namespace pullback::hybrid {
namespace {

constexpr size_t kMaxStates = 256;
constexpr size_t kMaxLets = 1024;
constexpr size_t kMaxEvents = 32;

absl::Status WrongKind(const std::string& field, const Value& value, const std::string& kind) {
  constexpr std::array kKinds = {"empty", "true or false", "a number", "text", "a list", "a map"};
  return Violates(reason::kInvalidValue, field, kKinds.at(value.index()), "must be " + kind);
}

absl::Status CheckKeys(const std::string& field, const ValueMap& map, const std::vector<std::string>& known) {
  for (const std::string& key : KeysOf(map)) {
    if (std::ranges::count(known, key) == 0) return UnknownName(field, key, "key there", known);
  }
  return absl::OkStatus();
}

// The list or map at `key`, which is empty if there is none.
template <class T>
absl::StatusOr<T> ReadGroup(const std::string& field, const ValueMap& map, const std::string& key,
                            size_t most, const std::string& kind) {
  const auto found = map.find(key);
  if (found == map.end() || std::holds_alternative<std::monostate>(found->second)) return T{};
  const T* const group = std::get_if<T>(&found->second);
  if (group == nullptr) return WrongKind(field + "." + key, found->second, kind);
  if (group->size() <= most) return *group;
  return Violates(reason::kTooLarge, field + "." + key, absl::StrCat(group->size(), " long"),
                  absl::StrCat("may be at most ", most));
}

absl::StatusOr<Formula> ReadFormula(const std::string& field, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return Formula{field, *text};
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return WrongKind(field, value, "an expression or a number");
  if (!std::isfinite(*number)) return InvalidValue(field, *number, "must be finite");
  return Formula{field, NumberText(*number)};
}

// Their names must be among `states`, if those are given.
absl::StatusOr<Formulas> ReadFormulas(const std::string& field, const ValueMap& map, const std::string& key,
                                      const std::vector<std::string>* states) {
  ASSIGN_OR_RETURN(const ValueMap given,
                   ReadGroup<ValueMap>(field, map, key, kMaxLets, "a map of names to expressions"));
  const std::string group = field + "." + key;
  Formulas formulas;
  for (const auto& [name, value] : given) {
    if (states != nullptr && std::ranges::count(*states, name) == 0)
      return UnknownName(group, name, "state of this model", *states);
    ASSIGN_OR_RETURN(formulas[name], ReadFormula(absl::StrCat(group, ".", name), value));
  }
  return formulas;
}

// Leaves `choice` as it is if there is no such key. The names are in the order of its values.
template <class Choice>
absl::Status ReadChoice(const std::string& field, const ValueMap& map, const std::string& key,
                        const std::vector<std::string>& names, Choice& choice) {
  const auto found = map.find(key);
  if (found == map.end()) return absl::OkStatus();
  const std::string all =
      absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "), " or ", names.back());
  const auto* const name = std::get_if<std::string>(&found->second);
  if (name == nullptr) return WrongKind(field + "." + key, found->second, all);
  const auto place = std::ranges::find(names, *name);
  if (place == names.end())
    return Violates(reason::kInvalidValue, field + "." + key, '"' + *name + '"', "must be " + all);
  choice = static_cast<Choice>(place - names.begin());
  return absl::OkStatus();
}

absl::StatusOr<EventDescription> ReadEvent(const std::string& field, const Value& value,
                                           const std::vector<std::string>& states) {
  const auto* const map = std::get_if<ValueMap>(&value);
  if (map == nullptr) return WrongKind(field, value, "a map with `when`");
  RETURN_IF_ERROR(CheckKeys(field, *map, {"when", "direction", "on_reset", "set", "stop"}));
  if (!map->contains("when")) return MissingField(field + ".when");
  EventDescription event;
  ASSIGN_OR_RETURN(event.when, ReadFormula(field + ".when", map->at("when")));
  ASSIGN_OR_RETURN(event.resets, ReadFormulas(field, *map, "set", &states));
  RETURN_IF_ERROR(ReadChoice(field, *map, "direction", {"rising", "falling", "either"}, event.direction));
  RETURN_IF_ERROR(ReadChoice(field, *map, "on_reset", {"fire", "ignore"}, event.on_reset));
  if (const auto found = map->find("stop"); found != map->end()) {
    if (!std::holds_alternative<bool>(found->second))
      return WrongKind(field + ".stop", found->second, "true or false");
    event.stops = std::get<bool>(found->second);
  }
  return event;
}

}  // namespace

absl::StatusOr<Description> ReadDescription(const ValueMap& model) {
  using List = std::vector<Value>;
  if (model.empty()) return MissingField("model", ", with `state` and `flow`");
  RETURN_IF_ERROR(CheckKeys("model", model, {"state", "let", "flow", "events"}));
  Description description;
  ASSIGN_OR_RETURN(const List states,
                   ReadGroup<List>("model", model, "state", kMaxStates, "a list of names"));
  if (states.empty()) return MissingField("model.state");
  for (const Value& state : states) {
    const auto* const name = std::get_if<std::string>(&state);
    if (name == nullptr)
      return WrongKind(absl::StrCat("model.state[", description.states.size(), "]"), state, "a name");
    description.states.push_back(*name);
  }
  ASSIGN_OR_RETURN(description.lets, ReadFormulas("model", model, "let", nullptr));
  ASSIGN_OR_RETURN(description.flow, ReadFormulas("model", model, "flow", &description.states));
  ASSIGN_OR_RETURN(const List events, ReadGroup<List>("model", model, "events", kMaxEvents, "a list"));
  for (const Value& value : events) {
    ASSIGN_OR_RETURN(
        EventDescription event,
        ReadEvent(absl::StrCat("model.events[", description.events.size(), "]"), value, description.states));
    description.events.push_back(std::move(event));
  }
  return description;
}

}  // namespace pullback::hybrid
