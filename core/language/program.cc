#include "core/language/program.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/errors.h"
#include "core/ir/ir.h"
#include "core/language/lower.h"
#include "core/language/parser.h"
#include "core/scene/control.h"

namespace pullback::language {
namespace {

constexpr size_t kMaxNames = 1024;
constexpr size_t kMaxAxes = 6;

constexpr size_t kTable = Declaration::kOutput + 1;
constexpr size_t kControl = kTable + 1;

// In the order of Declaration::Kind, and then the others.
const std::vector<std::string>& KindNames() {
  static const auto* const kNames = new std::vector<std::string>{
      "State", "Input", "IntInput", "Field", "Output", "Table", "Control", "Setting", "Axis", "Domain"};
  return *kNames;
}

// The right side of a declaration: a default, or about(default, unit=..., ...).
struct Details {
  const Expression* default_value = nullptr;
  Range range;
  std::vector<std::string> choices;
  std::string unit;
  std::string help;
  bool optional = false;
  bool whole = false;
  const Expression* needs = nullptr;
  const Expression* counts = nullptr;
  const Expression* rotations = nullptr;
};

bool IsCallOf(const Expression& expression, const std::string& name) {
  return expression.kind == Expression::kCall && expression.operands[0].kind == Expression::kName &&
         expression.operands[0].text == name;
}

bool IsDocstring(const Statement& statement) {
  return statement.kind == Statement::kExpression && statement.value.kind == Expression::kString;
}

std::string OnOneLine(const std::string& text) {
  return absl::StrJoin(absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty()), " ");
}

// The words that `setting` is compared with.
void FindWords(const Expression& expression, const std::string& setting, std::set<std::string>& words) {
  const auto is_setting = [&](const Expression& operand) {
    return operand.kind == Expression::kName && operand.text == setting;
  };
  const bool compares =
      expression.kind == Expression::kComparison && std::ranges::any_of(expression.operands, is_setting);
  for (const Expression& operand : expression.operands) {
    FindWords(operand, setting, words);
    if (!compares) continue;
    for (const Expression& word :
         operand.kind == Expression::kTuple ? std::span(operand.operands) : std::span(&operand, 1)) {
      if (word.kind == Expression::kString) words.insert(word.text);
    }
  }
}

void FindWords(const std::vector<Statement>& block, const std::string& setting,
               std::set<std::string>& words) {
  for (const Statement& statement : block) {
    FindWords(statement.value, setting, words);
    FindWords(statement.body, setting, words);
    FindWords(statement.otherwise, setting, words);
  }
}

bool Mentions(const Expression& expression, const std::string& name) {
  return (expression.kind == Expression::kName && expression.text == name) ||
         std::ranges::any_of(expression.operands,
                             [&](const Expression& operand) { return Mentions(operand, name); });
}

bool Mentions(const Statement& statement, const std::string& name) {
  const auto does = [&](const auto& part) { return Mentions(part, name); };
  return does(statement.value) || std::ranges::any_of(statement.targets, does) ||
         std::ranges::any_of(statement.body, does) || std::ranges::any_of(statement.otherwise, does);
}

class Reader {
 public:
  explicit Reader(Program& program) : program_(program) {
    for (const SettingSpec& setting : program.settings)
      owners_[setting.name] = "a setting that every program has";
  }

  absl::Status Read(const std::vector<Statement>& statements) {
    if (!statements.empty() && IsDocstring(statements[0]))
      program_.help = OnOneLine(statements[0].value.text);
    for (const Statement& statement : statements) RETURN_IF_ERROR(Name(statement));
    if (!program_.functions.contains("step"))
      std::erase_if(program_.settings,
                    [](const SettingSpec& setting) { return setting.name != "precision"; });
    // Settings and axes come first, since arrays use them.
    for (const bool settings : {true, false}) {
      for (size_t i = 0; i < statements.size(); ++i) {
        const Statement& statement = statements[i];
        if (statement.kind != Statement::kDeclaration) continue;
        ASSIGN_OR_RETURN(const size_t kind, KindOf(statement.targets[0]));
        if ((kind > kControl) != settings) continue;
        ASSIGN_OR_RETURN(Details details, DetailsOf(statement.value));
        if (i + 1 < statements.size() && IsDocstring(statements[i + 1]))
          details.help = OnOneLine(statements[i + 1].value.text);
        RETURN_IF_ERROR(Declare(statement, kind, details));
      }
    }
    for (const auto& [name, value] : program_.constants) {
      if (IsCallOf(value, "linkage") && !owners_.contains("linkage"))
        RETURN_IF_ERROR(AddLinkage(name, value));
    }
    return CheckWhole();
  }

 private:
  absl::Status Fail(size_t offset, const std::string& problem) const {
    return program_.source.ErrorAt(offset, reason::kInvalidValue, problem);
  }

  absl::Status Claim(const std::string& name, size_t offset) {
    if (owners_.size() == kMaxNames)
      return program_.source.ErrorAt(offset, reason::kTooLarge,
                                     absl::StrCat("a program may define at most ", kMaxNames, " names"));
    const auto [entry, is_new] =
        owners_.try_emplace(name, absl::StrCat("defined on line ", program_.source.LineOf(offset)));
    return is_new ? absl::OkStatus()
                  : Fail(offset, absl::StrCat(name, " is already ", entry->second, "; choose another name"));
  }

  absl::Status Name(const Statement& statement) {
    if (IsDocstring(statement)) return absl::OkStatus();
    if (statement.kind == Statement::kFunction) program_.functions[statement.text] = statement;
    if (statement.kind == Statement::kFunction || statement.kind == Statement::kDeclaration)
      return Claim(statement.text, statement.offset);
    if (statement.kind != Statement::kAssignment || statement.targets.size() > 1 ||
        statement.targets[0].kind != Expression::kName)
      return Fail(statement.offset,
                  "outside its functions a program has only declarations, and constants such as `G = 9.81`; "
                  "move this into step()");
    program_.constants[statement.targets[0].text] = statement.value;
    return Claim(statement.targets[0].text, statement.offset);
  }

  absl::StatusOr<size_t> KindOf(const Expression& annotation) const {
    const Expression& name = annotation.kind == Expression::kSubscript ? annotation.operands[0] : annotation;
    const auto found = std::ranges::find(KindNames(), name.text);
    if (found != KindNames().end() && name.kind == Expression::kName) return found - KindNames().begin();
    return program_.source.ErrorAt(name.offset, reason::kUnknownName,
                                   "a declaration is one of " + absl::StrJoin(KindNames(), ", "));
  }

  absl::StatusOr<double> NumberOf(const Expression& expression) const {
    ASSIGN_OR_RETURN(const Constant constant, EvaluateConstant(program_, expression));
    if (constant.values.shape().empty()) return constant.values[0];
    return Fail(expression.offset, "this must be one number");
  }

  absl::StatusOr<Details> DetailsOf(const Expression& value) const {
    if (!IsCallOf(value, "about")) return Details{value.kind == Expression::kNone ? nullptr : &value};
    const size_t first_keyword = value.operands.size() - value.names.size();
    if (first_keyword > 2) return Fail(value.offset, "about takes one default, and the rest by name");
    Details details{first_keyword == 2 ? &value.operands[1] : nullptr};
    for (size_t i = 0; i < value.names.size(); ++i) {
      const std::string& key = value.names[i];
      const Expression& given = value.operands[first_keyword + i];
      if (key == "min" || key == "above" || key == "max") {
        double& bound = key == "max" ? details.range.max : details.range.min;
        ASSIGN_OR_RETURN(bound, NumberOf(given));
        details.range.exclusive_min = details.range.exclusive_min || key == "above";
      } else if (key == "unit" || key == "help") {
        if (given.kind != Expression::kString) return Fail(given.offset, key + " must be a text in quotes");
        (key == "unit" ? details.unit : details.help) = OnOneLine(given.text);
      } else if (key == "optional" || key == "whole") {
        ASSIGN_OR_RETURN(const double truth, NumberOf(given));
        (key == "whole" ? details.whole : details.optional) = truth != 0;
      } else if (key == "needs" || key == "counts") {
        (key == "needs" ? details.needs : details.counts) = &given;
      } else if (key == "rotations") {
        details.rotations = &given;
      } else if (key == "choices") {
        for (const Expression& word : given.operands) details.choices.push_back(word.text);
        if (given.kind != Expression::kTuple ||
            std::ranges::count(given.operands, Expression::kString, &Expression::kind) !=
                std::ssize(given.operands))
          return Fail(given.offset, "choices must be a list of words in quotes");
      } else {
        return program_.source.ErrorAt(
            given.offset, UnknownName(program_.source.field, key, "argument of about",
                                      {"min", "above", "max", "unit", "help", "choices", "optional", "whole",
                                       "needs", "counts", "rotations"}));
      }
    }
    return details;
  }

  absl::Status Declare(const Statement& statement, size_t kind, const Details& details) {
    if (kind == kTable) {
      RETURN_IF_ERROR(Declare(statement, Declaration::kIntInput, details));
      InputSpec& input = program_.inputs.back();
      input.table = true;
      if (!input.leading.empty() && input.leading[0] != "steps") return absl::OkStatus();
      return Fail(statement.offset, "the first axis of a Table must be a name other than steps and D");
    }
    if (kind > kControl && statement.targets[0].kind == Expression::kSubscript)
      return Fail(statement.offset, "a Setting or an Axis has no axes; make it an Input");
    const bool may_be_optional =
        kind == Declaration::kInput || kind == Declaration::kIntInput || kind > kControl;
    if (details.optional && (!may_be_optional || details.default_value != nullptr))
      return Fail(statement.offset,
                  "only an Axis, or a Setting, an Input or an IntInput with no default, can be optional");
    if (details.needs != nullptr && (kind == Declaration::kField || kind >= kControl))
      return Fail(details.needs->offset, "only a State, an input or an Output has `needs`");
    if (details.rotations != nullptr && (KindNames()[kind] != "Axis" || details.rotations->text != "D"))
      return Fail(details.rotations->offset, "only an Axis has `rotations`, which must be D");
    if (details.whole && (KindNames()[kind] != "Setting" || details.default_value != nullptr))
      return Fail(statement.offset,
                  "only a Setting with no default needs `whole`; for an array, use IntInput");
    if (details.counts != nullptr &&
        (kind != Declaration::kIntInput || !program_.named_axes.contains(details.counts->text)))
      return Fail(details.counts->offset, "only an IntInput has `counts`, which must name a declared Axis");
    if (details.range.min > details.range.max) return Fail(statement.offset, "min is more than max");
    if (KindNames()[kind] == "Axis") return AddAxis(statement, details);
    if (KindNames()[kind] == "Setting") return AddSetting(statement, details);
    if (KindNames()[kind] == "Domain") return AddDomain(statement, details);
    if (kind == kControl) return AddControl(statement, details);
    return AddArray(statement, static_cast<Declaration::Kind>(kind), details);
  }

  absl::Status AddAxis(const Statement& statement, const Details& details) {
    if (details.default_value != nullptr)
      return Fail(statement.offset,
                  "an Axis takes its size from the inputs; for a default, make it a Setting");
    program_.named_axes[statement.text] = statement.offset;
    program_.axes.push_back({statement.text, details.range, details.optional ? 0 : 1});
    if (details.rotations != nullptr) program_.axes.back().rotations_of = "D";
    return absl::OkStatus();
  }

  absl::Status AddDomain(const Statement& statement, const Details& details) {
    if (details.default_value != nullptr) return Fail(statement.offset, "a Domain has no default");
    RETURN_IF_ERROR(AddSetting(statement, details));
    program_.settings.back().type = SettingType::kDomain;
    return absl::OkStatus();
  }

  absl::Status AddSetting(const Statement& statement, const Details& details) {
    SettingSpec setting{statement.text,  SettingType::kReal, {},          details.range,
                        details.choices, details.unit,       details.help};
    const Expression* const given = details.default_value;
    if (given != nullptr && given->kind == Expression::kString) {
      setting.default_value.emplace(given->text);
      std::set<std::string> words = {given->text};
      for (const auto& [name, function] : program_.functions) FindWords(function.body, setting.name, words);
      if (setting.choices.empty()) setting.choices.assign(words.begin(), words.end());
    } else if (given != nullptr) {
      ASSIGN_OR_RETURN(const Constant constant, EvaluateConstant(program_, *given));
      if (!constant.values.shape().empty())
        return Fail(given->offset, "a Setting is one number or word; make this an Input");
      setting.type = std::array{SettingType::kReal, SettingType::kInteger,
                                SettingType::kBoolean}[static_cast<int>(constant.type)];
      setting.default_value.emplace(constant.values[0]);
      if (constant.type == ir::Type::kBool) setting.default_value.emplace(constant.values[0] != 0);
    }
    if (details.optional) setting.default_value.emplace();
    if (details.whole) setting.type = SettingType::kInteger;
    if (!setting.choices.empty()) setting.type = SettingType::kChoice;
    if (setting.type == SettingType::kInteger) setting.range = Whole(setting.range);
    program_.settings.push_back(std::move(setting));
    return absl::OkStatus();
  }

  static Range Whole(Range range) {
    range.min = std::max(range.min, -ir::kMaxStoredInt);
    range.max = std::min(range.max, ir::kMaxStoredInt);
    return range;
  }

  // An axis as a schema names it, or nothing if it must be worked out from others.
  absl::StatusOr<std::string> AxisOf(const Expression& axis) {
    if (axis.kind != Expression::kName || program_.constants.contains(axis.text)) {
      const absl::StatusOr<Constant> size = EvaluateConstant(program_, axis);
      if (!size.ok()) return "";
      if (size->type == ir::Type::kInt && size->values.shape().empty() && size->values[0] >= 0 &&
          size->values[0] <= kMaxValues)
        return absl::StrCat(static_cast<int64_t>(size->values[0]));
      return Fail(axis.offset, absl::StrCat("an axis is a name, or a whole number up to ", kMaxValues));
    }
    const auto setting = std::ranges::find(program_.settings, axis.text, &SettingSpec::name);
    if (setting == program_.settings.end()) {
      if (program_.named_axes.try_emplace(axis.text, axis.offset).second)
        RETURN_IF_ERROR(Claim(axis.text, axis.offset));
      return axis.text;
    }
    if (axis.text == "dt" || axis.text == "start_step" || setting->is_optional() ||
        setting->type == SettingType::kDomain ||
        (setting->default_value && setting->type != SettingType::kInteger))
      return Fail(axis.offset, axis.text + " is no whole setting, and so cannot be an axis");
    setting->type = SettingType::kInteger;
    setting->range = Whole(setting->range);
    setting->range.min = std::max(setting->range.min, 0.0);
    return axis.text;
  }

  absl::Status SetDefault(InputSpec& input, const Expression& value) const {
    if (IsCallOf(value, "zeros")) return absl::OkStatus();
    if (const InputSpec* const other =
            value.kind == Expression::kName ? program_.FindInput(value.text) : nullptr) {
      if (other->state && !input.state)
        return Fail(value.offset, absl::StrCat(input.name, " would change with ", other->name,
                                               " whenever a session resumes; make it a State too, or let ",
                                               other->name, " start as it"));
      input.default_kind = Default::kSameAs;
      input.follows = other->name;
      const bool fits = other->leading == input.leading && other->own == input.own && !other->integer &&
                        !input.integer && other->default_kind == Default::kRequired && other->needs.empty() &&
                        !std::isfinite(input.range.min) && !std::isfinite(input.range.max);
      return fits ? absl::OkStatus()
                  : Fail(value.offset,
                         "to start as another, an array needs the same axes, reals and no range, and the "
                         "other must be required");
    }
    if (value.kind == Expression::kName && owners_.contains(value.text) &&
        !program_.constants.contains(value.text))
      return Fail(value.offset,
                  "a name that is a default must be a constant, or an input that is declared before it");
    if (value.kind == Expression::kSubscript && IsCallOf(value.operands[0], "eye") &&
        value.operands.size() == 2 && value.operands[1].number == 1 &&
        input.own == std::vector<std::string>{"D"}) {
      input.default_kind = Default::kUp;
      return absl::OkStatus();
    }
    if (IsCallOf(value, "eye")) {
      input.default_kind = Default::kIdentity;
      const bool square = input.own.size() == 2 && input.own[0] == input.own[1];
      return square ? absl::OkStatus()
                    : Fail(value.offset,
                           input.name +
                               " must end in a square matrix's axes, as [N, D, D] does, to start as eye");
    }
    ASSIGN_OR_RETURN(const Constant constant, EvaluateConstant(program_, value));
    const Tensor& values = constant.values;
    if (!values.shape().empty() && ShapeText(values.shape()) != "[" + absl::StrJoin(input.own, ", ") + "]")
      return Fail(value.offset, absl::StrCat("a default of shape ", ShapeText(values.shape()),
                                             " needs those numbers as the last axes of ", input.name));
    for (const double number : values.values()) {
      if (!std::isfinite(number)) return Fail(value.offset, "the default must be finite");
      if (!input.range.Contains(number)) return Fail(value.offset, "the default " + input.range.Rule());
    }
    if (input.integer && constant.type == ir::Type::kReal)
      return Fail(value.offset, "the default of an IntInput must be whole");
    input.default_number = values[0];
    if (!values.shape().empty()) input.default_elements = values.values();
    return absl::OkStatus();
  }

  absl::Status AddArray(const Statement& statement, Declaration::Kind kind, const Details& details) {
    Declaration array{kind, statement.text, statement.offset};
    const Expression& annotation = statement.targets[0];
    if (annotation.kind == Expression::kSubscript)
      array.axes.assign(annotation.operands.begin() + 1, annotation.operands.end());
    if (array.axes.size() > kMaxAxes)
      return Fail(array.offset, absl::StrCat("an array may have at most ", kMaxAxes, " axes"));
    const bool is_input = kind <= Declaration::kIntInput;
    const InputSpec* const needed =
        details.needs != nullptr ? program_.FindInput(details.needs->text) : nullptr;
    if (details.needs != nullptr && needed == nullptr)
      return Fail(details.needs->offset, "`needs` must name an input that is declared before it");
    if (is_input && needed != nullptr && needed->default_kind != Default::kAbsent)
      return Fail(details.needs->offset, "`needs` must name an input that is optional");
    std::vector<std::string> axes;
    for (const Expression& axis : array.axes) {
      ASSIGN_OR_RETURN(const std::string name, AxisOf(axis));
      if (name.empty() && kind != Declaration::kField)
        return Fail(axis.offset, "an axis is a number or a name; only a Field may compute one");
      const bool is_own = name == "D" || !program_.Axis(name).rotations_of.empty() ||
                          (!name.empty() && absl::ascii_isdigit(name[0]));
      array.own_axes = is_own ? array.own_axes + 1 : 0;
      axes.push_back(name);
    }
    if (is_input) {
      const auto own = axes.end() - array.own_axes;
      const bool whole = kind == Declaration::kIntInput;
      InputSpec input{
          .name = array.name,
          .leading = {axes.begin(), own},
          .own = {own, axes.end()},
          .default_kind = details.default_value != nullptr ? Default::kNumber : Default::kRequired,
          .state = kind == Declaration::kState,
          .integer = whole,
          .counts = details.counts != nullptr ? details.counts->text : "",
          .range = whole ? Whole(details.range) : details.range,
          .unit = details.unit,
          .help = details.help,
          .needs = needed != nullptr ? needed->name : ""};
      if (details.default_value == nullptr && !input.state && !input.leading.empty() &&
          program_.Axis(input.leading[0]).default_size == 0)
        input.default_kind = Default::kRequiredIfAny;
      if (details.optional) input.default_kind = Default::kAbsent;
      if (details.default_value != nullptr) RETURN_IF_ERROR(SetDefault(input, *details.default_value));
      program_.inputs.push_back(std::move(input));
    } else if (const Expression* const start = details.default_value;
               start != nullptr && (start->kind != Expression::kNumber || start->number != 0)) {
      return Fail(start->offset, "a Field or an Output always starts as zero; make this an Input or a State");
    } else if (kind == Declaration::kOutput) {
      program_.further_outputs.push_back({.name = array.name,
                                          .axes = axes,
                                          .unit = details.unit,
                                          .help = details.help,
                                          .needs = needed != nullptr ? needed->name : ""});
    }
    program_.arrays.push_back(std::move(array));
    return absl::OkStatus();
  }

  absl::Status AddControl(const Statement& statement, const Details& details) {
    const std::vector<Expression>& axes = statement.targets[0].operands;
    if (axes.size() != 2 || axes[1].kind != Expression::kName || axes[1].text != "A" ||
        !program_.functions.contains("step") ||
        std::ranges::count(program_.settings, "A", &SettingSpec::name) > 0 ||
        program_.constants.contains("A"))
      return Fail(statement.offset,
                  "write `Control[A]` in a program that has step(); A comes from the inputs, so for one "
                  "value give `actuation` the shape [1]");
    if (!program_.control.empty())
      return Fail(statement.offset, "a program has one Control; give it all the values");
    RETURN_IF_ERROR(AddArray(statement, Declaration::kField, details));
    program_.control = statement.text;
    Schema added;
    AddControlSchema(added);
    std::vector<std::string> names = {"S"};
    for (const SettingSpec& setting : added.settings) names.push_back(setting.name);
    for (const InputSpec& input : added.inputs) {
      for (int layer = 0; layer < (input.numbered() ? kMaxFamilyLength : 1); ++layer)
        names.push_back(absl::StrReplaceAll(input.name, {{"#", absl::StrCat(layer)}}));
    }
    for (const std::string& name : names) {
      if (!owners_.try_emplace(name, "a name that a Control brings").second)
        return Fail(statement.offset,
                    absl::StrCat("a Control brings the name ", name, ", which is already ", owners_[name]));
    }
    AddControlSchema(program_);
    program_.repeats_steps = true;
    return absl::OkStatus();
  }

  absl::Status AddLinkage(const std::string& name, const Expression& call) {
    if (!program_.linkage.empty())
      return Fail(call.offset, "a program has one linkage; give it all the links");
    program_.linkage = name;
    for (const Expression& argument : std::span(call.operands).subspan(1)) {
      const InputSpec* const input =
          argument.kind == Expression::kName ? program_.FindInput(argument.text) : nullptr;
      if (input == nullptr || !input->integer || input->default_kind == Default::kAbsent ||
          !input->needs.empty() || call.operands.size() != 4 || !call.names.empty())
        break;
      program_.linked.push_back(argument.text);
    }
    if (program_.linked.size() == 3) return absl::OkStatus();
    return Fail(call.offset,
                "linkage takes the names of three IntInputs: the links, which of them are joints, and which "
                "bodies are pinned");
  }

  absl::Status CheckWhole() const {
    const auto step = program_.functions.find("step");
    const bool needs_step =
        std::ranges::any_of(program_.inputs, &InputSpec::state) || !program_.functions.contains("observe");
    if (step == program_.functions.end() ? needs_step : step->second.parameters.size() != 2)
      return Fail(step == program_.functions.end() ? 0 : step->second.offset,
                  "a program needs `def step(k, t):`, which takes one step");
    const auto observe = program_.functions.find("observe");
    if (observe != program_.functions.end() && !observe->second.parameters.empty())
      return Fail(observe->second.offset, "observe takes no arguments");
    for (const Declaration& array : program_.arrays) {
      if (array.kind == Declaration::kOutput && observe == program_.functions.end())
        return Fail(array.offset, array.name + " is an Output, but there is no `def observe():` to fill it");
      const auto uses = [&](const auto& function) { return Mentions(function.second, array.name); };
      if (array.kind == Declaration::kOutput && std::ranges::none_of(program_.functions, uses))
        return Fail(array.offset,
                    array.name + " is an Output that nothing fills; see how observe() spells it");
    }
    for (const auto& [axis, offset] : program_.named_axes) {
      const auto has_axis = [&, &axis = axis](const InputSpec& input) {
        return std::ranges::count(input.leading, axis) + std::ranges::count(input.own, axis) > 0;
      };
      if (std::ranges::none_of(program_.inputs, has_axis))
        return Fail(offset, absl::StrCat("no input has the axis ", axis, ", so it has no size; declare `",
                                         axis, ": Setting = 16`"));
    }
    return program_.Outputs().empty() ? Fail(0, "a program needs a State or an Output") : absl::OkStatus();
  }

  Program& program_;
  std::map<std::string, std::string> owners_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Program>> ReadProgram(Source source, const Schema& base) {
  static std::atomic<int64_t> next_id = 0;
  auto program = std::make_shared<Program>(Program{base, std::move(source), next_id++});
  ASSIGN_OR_RETURN(const std::vector<Statement> statements, ParseProgram(program->source));
  RETURN_IF_ERROR(Reader(*program).Read(statements));
  return program;
}

}  // namespace pullback::language
