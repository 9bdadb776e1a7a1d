#include "core/study/groups.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "core/exec/sizes.h"
#include "core/study/stacking.h"

namespace pullback {
namespace {

// With less than this in a step, threads lose more by meeting than recomputation would cost.
constexpr int64_t kWorkForAThread = 4096;

Simulation MembersOf(const Simulation& batch, int64_t first, int64_t count) {
  Simulation group = batch;
  group.members = count;
  group.member_statuses.assign(batch.member_statuses.begin() + first,
                               batch.member_statuses.begin() + first + count);
  for (auto& [name, input] : group.inputs) {
    if (input.batched) input.values = RowsOf(input.values, first, count);
  }
  return group;
}

absl::Status RequireSound(const std::vector<absl::Status>& statuses) {
  return std::ranges::all_of(statuses, &absl::Status::ok)
             ? absl::OkStatus()
             : absl::FailedPreconditionError("a member has failed");
}

// Gives every gradient by member.
absl::StatusOr<Evaluation> RunGroup(const Simulation& group, const std::vector<Probe>& probes,
                                    VjpRequest request, const Objective* objective, const Runtime& runtime,
                                    const YieldCallback& yield) {
  ASSIGN_OR_RETURN(std::unique_ptr<Rollout> rollout,
                   Rollout::Start(group, probes, runtime, {.keep_tape = true}));
  ASSIGN_OR_RETURN(TensorMap results, CollectResults(*rollout, yield));
  RETURN_IF_ERROR(RequireSound(rollout->member_statuses()));
  if (objective != nullptr) {
    ASSIGN_OR_RETURN(Objective::Value value, objective->Evaluate(group, results, runtime.device(), yield));
    request.cotangents = std::move(value.cotangents);
  }
  request.by_member = true;
  std::shared_ptr<const Tape> tape = std::exchange(rollout, nullptr)->tape();
  ASSIGN_OR_RETURN(Evaluation evaluation, RunVjp(std::move(tape), std::move(request), yield));
  RETURN_IF_ERROR(RequireSound(evaluation.member_statuses));
  evaluation.outputs = std::move(results);
  return evaluation;
}

// The groups' tensors so far, one member after another or added up.
class Gathered {
 public:
  explicit Gathered(int64_t members) : members_(members) {}

  void Add(const std::string& name, const Tensor& group, bool sums) {
    Shape shape(group.shape().begin() + 1, group.shape().end());
    const int64_t each = ElementCount(shape);
    Whole& whole = wholes_[name];
    whole.shape = sums ? shape : Concat({members_}, shape);
    whole.dtype = group.dtype();
    whole.values.reserve(ElementCount(whole.shape));
    if (!sums) {
      whole.values.insert(whole.values.end(), group.values().begin(), group.values().end());
      return;
    }
    whole.values.resize(each);
    for (int64_t first = 0; first < group.size(); first += each) {
      for (int64_t i = 0; i < each; ++i) whole.values[i] += group[first + i];
    }
  }

  TensorMap Take() {
    TensorMap tensors;
    for (auto& [name, whole] : wholes_)
      tensors.try_emplace(name, whole.shape, std::move(whole.values), whole.dtype);
    return tensors;
  }

 private:
  struct Whole {
    Shape shape;
    std::vector<double> values;
    DType dtype = DType::kFloat64;
  };

  const int64_t members_;
  std::map<std::string, Whole> wholes_;
};

}  // namespace

absl::StatusOr<GroupPlan> PlanGroups(const Simulation& batch, const Footprint& footprint,
                                     const Runtime& runtime) {
  // A GPU needs all the members that it can get, and a report is about the whole batch.
  if (runtime.device().traits().kind != "cpu" || footprint.reports) return GroupPlan{};
  const int64_t member_work = std::max<int64_t>(footprint.step_work / batch.members, 1);
  const int64_t members = runtime.device().traits().threads *
                          RoundUp(DivideUp(kWorkForAThread, member_work), footprint.members_at_once);
  if (members >= batch.members) return GroupPlan{};
  ASSIGN_OR_RETURN(const CheckpointPlan whole, PlanTape(batch.steps(), footprint, runtime));
  if (whole.keeps_residuals) return GroupPlan{};
  ASSIGN_OR_RETURN(const Footprint group,
                   batch.simulator->Measure(MembersOf(batch, 0, members), runtime.device()));
  ASSIGN_OR_RETURN(const CheckpointPlan plan, PlanTape(batch.steps(), group, runtime));
  return plan.keeps_residuals ? GroupPlan{members, plan.bytes} : GroupPlan{};
}

absl::StatusOr<Evaluation> RunInGroups(const Simulation& batch, const std::vector<Probe>& probes,
                                       const VjpRequest& request, const Objective* objective,
                                       const Runtime& runtime, const YieldCallback& yield) {
  RETURN_IF_ERROR(RequireSound(batch.member_statuses));
  RETURN_IF_ERROR(CheckResultsFit(batch, probes));
  // The session keeps the whole batch's inputs.
  Runtime own = runtime;
  own.resident = std::make_shared<ResidentArrays>(runtime.device());
  Gathered results(batch.members);
  Gathered gradients(batch.members);
  Gathered norms(batch.members);
  for (int64_t first = 0; first < batch.members; first += runtime.group_members) {
    const int64_t count = std::min(runtime.group_members, batch.members - first);
    VjpRequest asked = request;
    for (auto& [key, cotangent] : asked.cotangents) cotangent = RowsOf(cotangent, first, count);
    const Objective part = objective != nullptr ? objective->OfMembers(batch, first, count) : Objective();
    ASSIGN_OR_RETURN(const Evaluation group,
                     RunGroup(MembersOf(batch, first, count), probes, std::move(asked),
                              objective != nullptr ? &part : nullptr, own, yield));
    for (const auto& [key, result] : group.outputs) results.Add(key, result, false);
    for (const auto& [name, gradient] : group.gradients)
      gradients.Add(name, gradient, !request.by_member && !batch.inputs.at(name).batched);
    if (group.adjoint_norms) norms.Add("", *group.adjoint_norms, false);
  }
  Evaluation evaluation{
      .outputs = results.Take(), .gradients = gradients.Take(), .member_statuses = batch.member_statuses};
  if (request.adjoint_norms) evaluation.adjoint_norms = norms.Take().at("");
  for (const auto& [name, gradient] : evaluation.gradients) {
    if (!gradient.IsFinite(batch.dtype())) return NotFinite("the gradient of " + name);
  }
  return evaluation;
}

}  // namespace pullback
