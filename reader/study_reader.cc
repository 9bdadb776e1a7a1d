#include "reader/study_reader.h"

#include "absl/strings/match.h"
#include "reader/tensor_reader.h"

namespace pullback::reader {
namespace {

template <class Message>
void ReadFrames(const Record& record, Message& message) {
  const std::optional<Field> frames = record.Find("frames");
  if (!frames) return;
  if (frames->is_list()) {
    for (const Field& step : frames->NonEmptyItems()) message.add_frames(step.Integer());
  } else if (frames->is_map()) {
    message.set_every(frames->AsRecord({"every"}).Require("every").Integer(1));
  } else if (absl::EqualsIgnoreCase(frames->node().text, "all")) {
    message.set_every(1);
  } else {
    frames->Expected("a list of steps, `all` or {every: N}");
  }
}

template <class Message>
void ReadElementIndices(const Record& record, Message& message) {
  if (const auto elements = record.Find("elements")) {
    for (const Field& index : elements->NonEmptyItems()) message.add_elements(index.Integer());
  }
}

v1::Output ReadOutput(const Field& field) {
  v1::Output output;
  if (!field.is_map()) {
    output.set_name(field.Name());
    return output;
  }
  const Record record = field.AsRecord({"name", "elements", "mean", "label"});
  output.set_name(record.Require("name").Name());
  ReadElementIndices(record, output);
  if (const auto mean = record.Find("mean")) output.set_mean(mean->Bool());
  if (const auto label = record.Find("label")) output.set_label(label->Name());
  return output;
}

v1::Variable ReadVariable(const Field& field) {
  v1::Variable variable;
  if (!field.is_map()) {
    variable.set_input(field.Name());
    return variable;
  }
  const Record record = field.AsRecord({"input", "elements", "lower", "upper", "scale"});
  variable.set_input(record.Require("input").Name());
  ReadElementIndices(record, variable);
  if (const auto lower = record.Find("lower")) *variable.mutable_lower() = ReadTensor(*lower);
  if (const auto upper = record.Find("upper")) *variable.mutable_upper() = ReadTensor(*upper);
  if (const auto scale = record.Find("scale"))
    variable.set_scale(scale->Choice({"linear", "log"}) == 0 ? v1::SCALE_LINEAR : v1::SCALE_LOG);
  return variable;
}

bool IsText(const Field& field) {
  return !field.node().text.empty() && !field.TryNumber() && !field.TryBool();
}

std::string ReadExpression(const Field& field) {
  if (!IsText(field)) field.Expected("an expression");
  return field.node().text;
}

v1::TermKind ReadKind(const Record& term) {
  constexpr v1::TermKind kKinds[] = {v1::TERM_KIND_LINEAR, v1::TERM_KIND_SQUARED_DISTANCE,
                                     v1::TERM_KIND_EXPRESSION, v1::TERM_KIND_CHAMFER,
                                     v1::TERM_KIND_GRID_MASS};
  if (term.Find("expression") && !term.Find("kind")) return v1::TERM_KIND_EXPRESSION;
  return kKinds[term.Require("kind").Choice(
      {"linear", "squared_distance", "expression", "chamfer", "grid_mass"})];
}

void ReadShapeKeys(const Record& record, v1::Term& term) {
  constexpr v1::ChamferDirection kDirections[] = {v1::CHAMFER_DIRECTION_BOTH, v1::CHAMFER_DIRECTION_TO_TARGET,
                                                  v1::CHAMFER_DIRECTION_FROM_TARGET};
  if (const auto targets = record.Find("targets")) {
    for (const Field& target : targets->NonEmptyItems()) *term.add_targets() = ReadTensor(target);
  }
  if (const auto direction = record.Find("direction"))
    term.set_direction(kDirections[direction->Choice({"both", "to_target", "from_target"})]);
  if (const auto size = record.Find("cell_size")) term.set_cell_size(size->Number());
}

v1::Term ReadTerm(const Field& field) {
  v1::Term term;
  if (!field.is_map()) {
    if (!IsText(field)) field.Expected("an expression, or a map of keys and values");
    term.set_kind(v1::TERM_KIND_EXPRESSION);
    term.set_expression(field.node().text);
    return term;
  }
  const Record record =
      field.AsRecord({"kind", "expression", "output", "input", "elements", "mean", "frames", "weight",
                      "target", "target_input", "target_column", "targets", "direction", "cell_size"});
  term.set_kind(ReadKind(record));
  if (term.kind() == v1::TERM_KIND_EXPRESSION) {
    term.set_expression(ReadExpression(record.Require("expression")));
    for (const char* key : {"output", "input", "elements", "mean", "target", "target_input", "target_column",
                            "targets", "direction", "cell_size"}) {
      if (const auto entry = record.Find(key)) entry->Fail("does not go with an expression");
    }
  } else {
    if (const auto expression = record.Find("expression"))
      expression->Fail("goes only with the kind `expression`");
    record.RequireOneOf({"output", "input"});
  }
  if (const auto output = record.Find("output")) term.set_output(output->Name());
  if (const auto input = record.Find("input")) term.set_input(input->Name());
  ReadElementIndices(record, term);
  if (const auto mean = record.Find("mean")) term.set_mean(mean->Bool());
  ReadFrames(record, term);
  if (const auto weight = record.Find("weight")) *term.mutable_weight() = ReadTensor(*weight);
  if (const auto target = record.Find("target")) *term.mutable_target() = ReadTensor(*target);
  if (const auto input = record.Find("target_input")) term.set_target_input(input->Name());
  if (const auto column = record.Find("target_column")) term.set_target_column(column->Integer(0));
  ReadShapeKeys(record, term);
  return term;
}

}  // namespace

v1::Selection ReadSelection(const Record& file) {
  v1::Selection selection;
  if (const auto outputs = file.Find("outputs")) {
    for (const Field& output : outputs->NonEmptyItems()) *selection.add_outputs() = ReadOutput(output);
  }
  ReadFrames(file, selection);
  return selection;
}

std::vector<v1::Term> ReadObjective(const Field& field) {
  if (IsText(field)) return {ReadTerm(field)};
  std::vector<v1::Term> terms;
  for (const Field& term : field.Items()) terms.push_back(ReadTerm(term));
  return terms;
}

v1::Optimizer ReadOptimizer(const Field& field) {
  constexpr v1::Method kMethods[] = {v1::METHOD_ADAM, v1::METHOD_GRADIENT_DESCENT, v1::METHOD_LBFGS};
  const Record record = field.AsRecord({"method", "variables", "iterations", "learning_rate", "clip_norm",
                                        "tolerance", "beta1", "beta2", "resample"});
  v1::Optimizer optimizer;
  if (const auto method = record.Find("method")) {
    optimizer.set_method(kMethods[method->Choice({"adam", "gradient_descent", "lbfgs"})]);
  }
  if (const auto variables = record.Find("variables")) {
    for (const Field& variable : variables->NonEmptyItems())
      *optimizer.add_variables() = ReadVariable(variable);
  }
  if (const auto iterations = record.Find("iterations")) optimizer.set_iterations(iterations->Integer(0));
  if (const auto rate = record.Find("learning_rate")) optimizer.set_learning_rate(rate->Number());
  if (const auto clip_norm = record.Find("clip_norm")) optimizer.set_clip_norm(clip_norm->Number());
  if (const auto tolerance = record.Find("tolerance")) optimizer.set_tolerance(tolerance->Number());
  if (const auto beta1 = record.Find("beta1")) optimizer.set_beta1(beta1->Number());
  if (const auto beta2 = record.Find("beta2")) optimizer.set_beta2(beta2->Number());
  if (const auto resample = record.Find("resample")) {
    for (const Field& input : resample->Items()) optimizer.add_resample(input.Name());
  }
  return optimizer;
}

}  // namespace pullback::reader
