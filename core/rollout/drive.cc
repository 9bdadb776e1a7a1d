#include "core/rollout/drive.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/rollout/step_rows.h"

namespace pullback {
namespace {

absl::Status OutOfOrder(const std::string& field, const std::string& rule) {
  return Error(absl::StatusCode::kFailedPrecondition, reason::kOutOfOrder, field + " is given, but " + rule,
               Violation{field, "given", rule});
}

}  // namespace

absl::StatusOr<Drive> Drive::Start(const Simulation& simulation, const Options& options,
                                   const Runtime& runtime) {
  Drive drive;
  drive.simulation_ = simulation;
  drive.keeps_tape_ = options.keep_tape || !options.wrt.empty();
  drive.request_ = {.wrt = options.wrt, .by_member = options.by_member};
  ASSIGN_OR_RETURN(drive.probes_, MakeProbes(simulation, {.outputs = options.outputs}));
  RETURN_IF_ERROR(CheckVjpRequest(simulation, drive.probes_, drive.request_));
  RETURN_IF_ERROR(simulation.RequireEffect("wrt", drive.request_.wrt));
  RETURN_IF_ERROR(drive.ChooseDriven(options.driven));
  ASSIGN_OR_RETURN(drive.rollout_, Rollout::Start(simulation, drive.probes_, runtime,
                                                  {.keep_tape = drive.keeps_tape_, .driven = drive.driven_}));
  return drive;
}

absl::Status Drive::ChooseDriven(const std::vector<std::string>& names) {
  const auto in_wrt = [&](const std::string& name) { return std::ranges::count(request_.wrt, name) > 0; };
  RETURN_IF_ERROR(simulation_.RequireEffect("driven", names));
  for (const std::string& name : names) {
    RETURN_IF_ERROR(FindStepInput(simulation_, "driven", name).status());
    if (in_wrt(name)) {
      return Violates(reason::kInvalidValue, "wrt", name,
                      "that input is driven, so its gradient comes step by step");
    }
    driven_.insert(name);
  }
  for (const auto& [name, input] : simulation_.inputs) {
    const bool acts = !input.spec->integer && !simulation_.inert.contains(name);
    if (names.empty() && HasStepRows(input) && acts && !in_wrt(name)) driven_.insert(name);
    if (!driven_.contains(name)) continue;
    RETURN_IF_ERROR(
        CheckSize("the driven input " + name + " over all steps", simulation_.WithMembers(input.full_shape)));
  }
  return absl::OkStatus();
}

const std::vector<absl::Status>& Drive::member_statuses() const {
  if (rollout_ != nullptr) return rollout_->member_statuses();
  return vjp_ != nullptr ? vjp_->member_statuses() : final_statuses_;
}

absl::StatusOr<TensorMap> Drive::Read(bool frameless, const YieldCallback& yield) {
  TensorMap outputs;
  for (const Probe& probe : probes_) {
    if (probe.frameless != frameless) continue;
    ASSIGN_OR_RETURN(outputs[probe.key], rollout_->Read(probe, yield));
  }
  return outputs;
}

absl::Status Drive::CheckInput(const std::string& name, const Tensor& values) const {
  const std::string field = "inputs." + name;
  ASSIGN_OR_RETURN(const BoundInput* input, simulation_.FindInput("inputs", name));
  RETURN_IF_ERROR(simulation_.RequireEffect("inputs", {name}));
  if (!driven_.contains(name)) {
    return Violates(reason::kInvalidValue, field, "given",
                    "a step may set only the driven inputs: " +
                        (driven_.empty() ? "there are none" : absl::StrJoin(driven_, ", ")));
  }
  const Shape shape = simulation_.WithMembers(RowShape(*input));
  if (values.shape().size() < input->spec->own.size()) return CheckShape(field, values, shape);
  RETURN_IF_ERROR(CheckRepeats(field, values, shape));
  RETURN_IF_ERROR(CheckFinite(field, values, simulation_.dtype()));
  const Range& range = input->spec->range;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!range.Contains(values[i]))
      return InvalidValue(field + IndexText(values.shape(), i), values[i], range.Rule());
  }
  return absl::OkStatus();
}

// As a stepper takes them: [members, row].
TensorMap Drive::Repeat(const TensorMap& inputs) const {
  TensorMap rows;
  for (const auto& [name, given] : inputs) {
    const Shape shape = Concat({simulation_.members}, RowShape(simulation_.inputs.at(name)));
    std::vector<double> values(ElementCount(shape));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = given[i % given.size()];
    rows[name] = Tensor(shape, std::move(values));
  }
  return rows;
}

absl::Status Drive::Forward(TensorMap inputs, const YieldCallback& yield) {
  if (step_ == simulation_.steps()) {
    return OutOfOrder("forward",
                      absl::StrCat("all ", step_, " steps of the setting `steps` have been taken"));
  }
  if (stopped()) return OutOfOrder("forward", "the forward pass has ended");
  for (const auto& [name, values] : inputs) {
    if (const absl::Status fault = CheckInput(name, values); !fault.ok())
      return Prefixed(fault, absl::StrCat("step ", step_, ": "));
  }
  RETURN_IF_ERROR(rollout_->TakeStep(Repeat(inputs), yield));
  if (keeps_tape_) given_.push_back(std::move(inputs));
  ++step_;
  return absl::OkStatus();
}

absl::StatusOr<Drive::Ending> Drive::Stop() {
  if (stopped()) return OutOfOrder("stop", "the forward pass has ended");
  Ending ending;
  ASSIGN_OR_RETURN(ending.frameless, Read(true, {}));
  ASSIGN_OR_RETURN(ending.report, rollout_->MakeReport());
  final_statuses_ = rollout_->member_statuses();
  if (std::ranges::all_of(final_statuses_, &absl::Status::ok)) {
    ASSIGN_OR_RETURN(ending.state, rollout_->FinalState());
  }
  tape_ = std::exchange(rollout_, nullptr)->tape();
  return ending;
}

absl::Status Drive::CheckBack(const TensorMap& cotangents) const {
  if (!keeps_tape_) return OutOfOrder("back", "the call was opened with neither `keep_tape` nor `wrt`");
  for (const auto& [key, cotangent] : cotangents) {
    const std::string field = "cotangents." + key;
    const auto probe = std::ranges::find(probes_, key, &Probe::key);
    if (probe == probes_.end()) {
      std::vector<std::string> keys(probes_.size());
      std::ranges::transform(probes_, keys.begin(), &Probe::key);
      return UnknownName("cotangents", key, "output of this call", keys);
    }
    if (probe->frameless && vjp_ != nullptr)
      return OutOfOrder(field, "that output has no frame axis, so it goes with the last frame");
    absl::Status fault = CheckShape(field, cotangent, simulation_.WithMembers(probe->pick.shape()));
    fault.Update(CheckFinite(field, cotangent, simulation_.dtype()));
    if (!fault.ok()) return Prefixed(fault, absl::StrCat("frame ", step_, ": "));
  }
  return absl::OkStatus();
}

absl::Status Drive::StartVjp(const YieldCallback& yield) {
  ASSIGN_OR_RETURN(vjp_, Vjp::StartAt(tape_, request_, step_, driven_));
  for (int64_t step = 0; step < step_; ++step) {
    if (yield) RETURN_IF_ERROR(yield());
    RETURN_IF_ERROR(vjp_->SetInputsAt(step, Repeat(given_[step])));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorMap> Drive::Back(TensorMap cotangents, const YieldCallback& yield) {
  RETURN_IF_ERROR(CheckBack(cotangents));
  if (vjp_ == nullptr) RETURN_IF_ERROR(StartVjp(yield));
  RETURN_IF_ERROR(vjp_->StepBack(std::move(cotangents), yield));
  done_ = step_ == 0;
  if (done_) return vjp_->Gradients();
  --step_;
  return vjp_->GradientsAt(step_, given_[step_]);
}

}  // namespace pullback
