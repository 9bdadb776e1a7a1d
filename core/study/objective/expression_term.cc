#include "core/study/objective/expression_term.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/autodiff/derivatives.h"
#include "core/base/errors.h"
#include "core/expression/parser.h"
#include "core/study/stacking.h"

namespace pullback {
namespace {

using expression::kLanes;
using expression::Lanes;
using Operand = ExpressionTerm::Operand;

absl::Status CheckKeys(const std::string& field, const Term& term) {
  const std::pair<const char*, bool> keys[] = {{".output", !term.output.empty()},
                                               {".input", !term.input.empty()},
                                               {".elements", !term.elements.empty()},
                                               {".mean", term.mean}};
  for (const auto& [key, given] : keys) {
    if (given)
      return Violates(reason::kInvalidValue, field + key, "given", "an expression names what it reads");
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> OffsetOf(const std::string& what, const Shape& shape,
                                 const std::vector<int64_t>& indices) {
  const auto error = [&](const char* reason, const std::string& consequence) {
    return Error(absl::StatusCode::kInvalidArgument, reason,
                 absl::StrCat(what, " has shape ", ShapeText(shape), ", so ", consequence));
  };
  if (indices.size() != shape.size()) {
    return error(reason::kWrongShape,
                 absl::StrCat("it takes ", shape.size(), shape.size() == 1 ? " index" : " indices", ", not ",
                              indices.size()));
  }
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (indices[axis] >= shape[axis]) {
      return error(reason::kInvalidValue,
                   absl::StrCat("the index ", indices[axis], " on axis ", axis, " is out of range"));
    }
    offset = offset * shape[axis] + indices[axis];
  }
  return offset;
}

// An output's offset is still that in the whole output.
absl::StatusOr<Operand> FindOperand(const Problem& problem, const std::string& field,
                                    const expression::Reference& reference) {
  const bool only_inputs = reference.name.starts_with("inputs.");
  const bool only_outputs = reference.name.starts_with("outputs.");
  const std::string name =
      reference.name.substr(only_inputs || only_outputs ? reference.name.find('.') + 1 : 0);
  if (!only_inputs && problem.outputs.contains(name)) {
    const BoundOutput& output = problem.outputs.at(name);
    ASSIGN_OR_RETURN(const int64_t offset, OffsetOf("the output " + name, output.shape, reference.indices));
    return Operand{true, name, offset, output.dtype == DType::kInt32};
  }
  if (only_outputs) return UnknownName(field, name, "output of this scene", KeysOf(problem.outputs));
  if (!only_inputs && !problem.inputs.contains(name)) {
    std::vector<std::string> known = KeysOf(problem.outputs);
    for (const auto& entry : problem.inputs) {
      if (!problem.outputs.contains(entry.first)) known.push_back(entry.first);
    }
    return UnknownName(field, name, "output or input of this scene", known);
  }
  ASSIGN_OR_RETURN(const BoundInput* input, problem.FindInput(field, name));
  ASSIGN_OR_RETURN(const int64_t offset, OffsetOf("the input " + name, input->full_shape, reference.indices));
  return Operand{false, name, offset, input->spec->integer};
}

// `marks` are by node, and positive for an input whose value is unknown. Returns the greatest mark on which
// any of `outputs` depends, or 0. They do not depend on a branch that is not taken, on a factor of a known 0,
// or on one side of an `and` or an `or` that the other side decides.
autodiff::Sym GreatestMarkRead(autodiff::Graph& graph, std::vector<autodiff::Sym> marks,
                               const std::vector<autodiff::Sym>& outputs) {
  using autodiff::Condition, autodiff::Op, autodiff::Sym;
  const auto greater = [](Sym a, Sym b) { return a.Is(0) ? b : b.Is(0) ? a : Select(a > b, a, b); };
  for (int id = 0; id < std::ssize(marks); ++id) {
    const autodiff::Node node = graph.node(id);
    const auto mark = [&](int i) { return marks[node.operands[i]]; };
    const auto operand = [&](int i) { return graph.At(node.operands[i]); };
    Sym& own = marks[id];
    for (int i = 0; i < Arity(node.op); ++i) own = greater(own, mark(i));
    if (own.Is(0)) continue;
    if (node.op == Op::kSelect) own = greater(mark(0), Select(Condition{operand(0)}, mark(1), mark(2)));
    for (int i = 0; i < 2 && (node.op == Op::kMultiply || node.op == Op::kAnd || node.op == Op::kOr); ++i) {
      const Condition decides = node.op == Op::kMultiply ? Equal(operand(i), 0)
                                : node.op == Op::kAnd    ? !Condition{operand(i)}
                                                         : Condition{operand(i)};
      own = Select(decides && Equal(mark(i), 0), 0, own);
    }
  }
  Sym greatest = 0;
  for (const Sym output : outputs) {
    if (!output.is_constant()) greatest = greater(greatest, marks[output.id()]);
  }
  return greatest;
}

// Where one operand lies in a tensor, and its derivative in a tensor of the same shape.
struct OperandPlace {
  const double* values;
  double* derivatives;
  int64_t member_stride;
  int64_t frame_stride;
};

}  // namespace

absl::StatusOr<ExpressionTerm> ExpressionTerm::Make(const Problem& problem, const std::string& field,
                                                    const Term& term, std::vector<Probe>& probes) {
  RETURN_IF_ERROR(CheckKeys(field, term));
  ExpressionTerm result;
  result.field_ = field;
  std::vector<Operand>& operands = result.operands_;
  autodiff::Graph graph;
  std::vector<autodiff::Sym> inputs;
  bool by_member = false;
  const std::string place = field + ".expression";
  const auto resolve = [&](const expression::Reference& reference) -> absl::StatusOr<autodiff::Sym> {
    ASSIGN_OR_RETURN(const Operand operand, FindOperand(problem, place, reference));
    const auto known = std::ranges::find(operands, operand);
    if (known != operands.end()) return inputs[known - operands.begin()];
    by_member = by_member || (operand.is_output ? problem.batched : problem.inputs.at(operand.name).batched);
    operands.push_back(operand);
    return inputs.emplace_back(graph.NewInput());
  };
  ASSIGN_OR_RETURN(const autodiff::Sym value, expression::Parse(place, term.expression, resolve));
  std::vector<autodiff::Sym> outputs =
      autodiff::Vjp(graph, inputs, {value}, {1}, autodiff::Overflow::kAllowed);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].integer) outputs[i] = 0;
  }
  outputs.push_back(value);
  std::vector<autodiff::Sym> marks(graph.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].is_output) continue;
    ASSIGN_OR_RETURN(const std::optional<EventLog> log,
                     EventLog::Of(problem, field, operands[i].name, probes));
    if (!log) continue;
    result.log_entries_.push_back({*log, operands[i].offset});
    const autodiff::Sym mark = marks[inputs[i].id()] = graph.NewInput();
    inputs.push_back(mark);
  }
  if (!result.log_entries_.empty()) outputs.push_back(GreatestMarkRead(graph, std::move(marks), outputs));
  result.program_ = expression::Program(graph, inputs, outputs);
  RETURN_IF_ERROR(result.ProbeOutputs(problem, term.frames, probes));

  Shape shape;
  if (by_member) shape.push_back(result.members_ = problem.members);
  if (!result.steps_.empty()) shape.push_back(result.frames());
  RETURN_IF_ERROR(CheckRepeats(field + ".weight", term.weight, shape));
  RETURN_IF_ERROR(CheckFinite(field + ".weight", term.weight));
  result.weight_ = term.WeightOver(result.members_);
  return result;
}

absl::Status ExpressionTerm::ProbeOutputs(const Problem& problem, const FrameRequest& request,
                                          std::vector<Probe>& probes) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> steps, ResolveFrames(field_ + ".", request, problem.steps()));
  for (const auto& [name, output] : problem.outputs) {
    const int64_t each = ElementCount(std::span(output.shape).subspan(output.shape.empty() ? 0 : 1));
    std::vector<int64_t> elements;
    const std::string key = PrivateKey(field_ + "." + name);
    for (Operand& operand : operands_) {
      if (!operand.is_output || operand.name != name) continue;
      const int64_t row = std::ranges::find(elements, operand.offset / each) - elements.begin();
      if (row == std::ssize(elements)) elements.push_back(operand.offset / each);
      operand.offset = row * each + operand.offset % each;
      operand.key = key;
    }
    if (elements.empty()) continue;
    if (output.shape.empty()) elements.clear();
    RETURN_IF_ERROR(AddProbe(problem, field_, {name, std::move(elements)}, steps, probes));
    probes.back().key = key;
    if (!output.frameless) steps_ = steps;
  }
  if (steps_.empty() && (request.every != 0 || !request.steps.empty())) {
    return Violates(reason::kInvalidValue, field_ + ".frames", "given",
                    "the expression reads no output that has frames");
  }
  return absl::OkStatus();
}

ExpressionTerm ExpressionTerm::OfMembers(int64_t first, int64_t count) const {
  ExpressionTerm part = *this;
  if (members_ == 1) return part;
  part.members_ = count;
  if (weight_.shape().size() == (steps_.empty() ? 1U : 2U)) part.weight_ = RowsOf(weight_, first, count);
  return part;
}

absl::Status ExpressionTerm::NotFinite(const std::string& what, int64_t point) const {
  std::string message = absl::StrCat(field_, ": ", what, " is not finite");
  if (!steps_.empty()) absl::StrAppend(&message, " at step ", steps_[point % frames()]);
  if (members_ > 1) absl::StrAppend(&message, " for member ", point / frames());
  return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite, message,
               Violation{field_, "", "must be finite"});
}

bool ExpressionTerm::Reads(const std::string& input) const {
  return std::ranges::any_of(operands_,
                             [&](const Operand& one) { return !one.is_output && one.name == input; });
}

absl::Status ExpressionTerm::Add(const Problem& problem, const TensorMap& results, const Device& device,
                                 const YieldCallback& yield, Objective::Value& total) const {
  ASSIGN_OR_RETURN(const expression::Routine routine, program_.Compile(device, yield));
  std::map<std::string, std::vector<double>> cotangents;
  std::map<std::string, std::vector<double>> gradients;
  std::vector<OperandPlace> accesses;
  for (const Operand& operand : operands_) {
    if (operand.is_output) {
      const Tensor& result = results.at(operand.key);
      std::vector<double>& cotangent = cotangents.try_emplace(operand.key, result.size()).first->second;
      const int64_t each = result.size() / members_;
      accesses.push_back({&result.values()[operand.offset], &cotangent[operand.offset], each,
                          problem.outputs.at(operand.name).frameless ? 0 : each / frames()});
    } else {
      // An input repeats along the leading axes that it leaves out, so remainders undo them.
      const BoundInput& input = problem.inputs.at(operand.name);
      std::vector<double>& gradient =
          gradients.try_emplace(operand.name, ElementCount(input.GivenShape())).first->second;
      const int64_t each = ElementCount(input.shape);
      const std::span<const double> first = input.OfMember(0);
      accesses.push_back({&first[operand.offset % first.size()], &gradient[operand.offset % each],
                          input.batched ? each : 0, 0});
    }
  }

  // A point is one frame of one member.
  const int64_t points = members_ * frames();
  std::vector<Lanes> in(operands_.size() + log_entries_.size());
  std::vector<Lanes> out(operands_.size() + 2);
  std::vector<Lanes> scratch(program_.registers());
  for (int64_t first = 0; first < points; first += kLanes) {
    const int active = static_cast<int>(std::min<int64_t>(kLanes, points - first));
    const auto for_each_operand = [&](int lane, const auto& action) {
      const auto [member, frame] = std::div(first + lane, frames());
      for (size_t i = 0; i < accesses.size(); ++i) {
        action(i, member * accesses[i].member_stride + frame * accesses[i].frame_stride);
      }
    };
    for (int lane = 0; lane < active; ++lane) {
      for_each_operand(lane, [&](size_t i, int64_t at) { in[i].at[lane] = accesses[i].values[at]; });
      for (size_t i = 0; i < log_entries_.size(); ++i) {
        const auto& [log, offset] = log_entries_[i];
        const bool held = log.Holds(problem, results, (first + lane) / frames(), offset);
        in[operands_.size() + i].at[lane] = held ? 0 : static_cast<double>(i + 1);
      }
    }
    routine.Run(in.data(), out.data(), scratch.data(), active);
    for (int lane = 0; lane < active; ++lane) {
      const double weight = weight_[(first + lane) % weight_.size()];
      if (const auto missing = log_entries_.empty() ? 0 : static_cast<size_t>(out.back().at[lane]);
          missing > 0) {
        if (weight == 0) continue;
        const auto& [log, offset] = log_entries_[missing - 1];
        return log.Missing(problem, results, (first + lane) / frames(), offset, field_,
                           "test that count with if()");
      }
      const double value = weight * out[operands_.size()].at[lane];
      if (!std::isfinite(value)) return NotFinite("the expression", first + lane);
      total.loss += value;
      total.magnitude += std::abs(value);
      for (size_t i = 0; i < operands_.size(); ++i)
        total.magnitude += std::abs(weight * out[i].at[lane] * in[i].at[lane]);
      const Operand* culprit = nullptr;
      for_each_operand(lane, [&](size_t i, int64_t at) {
        const double derivative = weight * out[i].at[lane];
        accesses[i].derivatives[at] += derivative;
        // That by an input may not be wanted, so it is checked where it joins the gradient.
        if (std::isfinite(derivative)) {
          total.magnitude += std::abs(derivative * in[i].at[lane]);
        } else if (operands_[i].is_output) {
          culprit = &operands_[i];
        }
      });
      if (culprit != nullptr)
        return NotFinite("the expression's derivative by " + culprit->name, first + lane);
    }
  }

  for (auto& [key, values] : cotangents)
    total.cotangents[key] = Tensor(results.at(key).shape(), std::move(values));
  for (auto& [name, values] : gradients) {
    total.AddInputGradient(name, Tensor(problem.inputs.at(name).GivenShape(), std::move(values)));
  }
  return absl::OkStatus();
}

}  // namespace pullback
