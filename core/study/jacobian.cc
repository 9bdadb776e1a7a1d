#include "core/study/jacobian.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/study/stacking.h"

namespace pullback {
namespace {

using Statuses = std::vector<absl::Status>;

void MergeStatuses(const Statuses& latest, Statuses& statuses) {
  statuses.resize(latest.size());
  for (size_t member = 0; member < latest.size(); ++member) statuses[member].Update(latest[member]);
}

// `values` is [outer, member, ...].
void ZeroFailed(const Statuses& statuses, int64_t outer, std::vector<double>& values) {
  const int64_t members = std::ssize(statuses);
  const int64_t each = std::ssize(values) / (outer * members);
  for (int64_t part = 0; part < outer * members; ++part) {
    if (!statuses[part % members].ok()) std::fill_n(values.begin() + part * each, each, 0);
  }
}

absl::Status CheckTotal(const std::string& field, const std::string& what, int64_t numbers) {
  if (numbers <= kMaxValues) return absl::OkStatus();
  return Violates(reason::kTooLarge, field, absl::StrCat(what, " with ", numbers, " numbers or more"),
                  absl::StrCat("a reply may hold at most ", kMaxValues));
}

absl::Status CheckSeeds(const std::string& field, const TensorMap& seeds, int64_t directions) {
  if (directions < 1 || directions > kMaxDirections) {
    return InvalidValue("directions", static_cast<double>(directions),
                        absl::StrCat("must be from 0 to ", kMaxDirections));
  }
  for (const auto& [name, seed] : seeds) {
    const std::string place = absl::StrCat(field, ".", name);
    if (seed.shape().empty() || seed.shape()[0] != directions) {
      return Violates(reason::kWrongShape, place, "of shape " + ShapeText(seed.shape()),
                      absl::StrCat("must have a first axis of ", directions, " directions"));
    }
    RETURN_IF_ERROR(CheckFinite(place, seed));
  }
  return absl::OkStatus();
}

// One result of every pass, along a new first axis.
class Pile {
 public:
  Pile(const Tensor& first, int64_t directions)
      : shape_(Concat({directions}, first.shape())), dtype_(first.dtype()) {}

  void Add(const Tensor& row) { values_.insert(values_.end(), row.values().begin(), row.values().end()); }
  Tensor Finish(const Statuses& statuses) && {
    // A sum over members has no member axis, but is an error if one of them fails.
    if (!std::ranges::all_of(statuses, &absl::Status::ok)) ZeroFailed(statuses, shape_[0], values_);
    return {std::move(shape_), std::move(values_), dtype_};
  }

 private:
  Shape shape_;
  DType dtype_;
  std::vector<double> values_;
};

absl::StatusOr<Evaluation> StackPasses(const std::string& field, const TensorMap& seeds, int64_t directions,
                                       TensorMap Evaluation::* results,
                                       const std::function<absl::StatusOr<Evaluation>(TensorMap)>& pass) {
  RETURN_IF_ERROR(CheckSeeds(field, seeds, directions));
  Evaluation stacked;
  std::map<std::string, Pile> piles;
  std::optional<Pile> norms;
  for (int64_t direction = 0; direction < directions; ++direction) {
    ASSIGN_OR_RETURN(const Evaluation one, pass(PartOf(seeds, direction)));
    int64_t numbers = one.adjoint_norms ? one.adjoint_norms->size() : 0;
    for (const auto& entry : one.*results) numbers += entry.second.size();
    RETURN_IF_ERROR(CheckTotal("directions", absl::StrCat(directions), numbers * directions));
    MergeStatuses(one.member_statuses, stacked.member_statuses);
    for (const auto& [name, row] : one.*results)
      piles.try_emplace(name, row, directions).first->second.Add(row);
    if (!one.adjoint_norms) continue;
    if (!norms) norms.emplace(*one.adjoint_norms, directions);
    norms->Add(*one.adjoint_norms);
  }
  for (auto& [name, pile] : piles) (stacked.*results)[name] = std::move(pile).Finish(stacked.member_statuses);
  if (norms) stacked.adjoint_norms = std::move(*norms).Finish({});
  return stacked;
}

// 1 at `index` in each of the `parts` that fill `shape`.
Tensor Unit(Shape shape, int64_t parts, int64_t index) {
  std::vector<double> values(ElementCount(shape));
  for (int64_t part = 0; part < parts; ++part) values[part * (std::ssize(values) / parts) + index] = 1;
  return {std::move(shape), std::move(values)};
}

// Members do not affect each other, so one pass gives a row or a column for all of them.
class JacobianBuilder {
 public:
  JacobianBuilder(const Simulation& simulation, const std::vector<Probe>& probes) : simulation_(simulation) {
    for (const Probe& probe : probes) {
      if (probe.dtype != DType::kInt32) results_[probe.key] = probe.ResultShape(simulation);
    }
  }

  absl::Status Allocate(const std::vector<std::string>& wrt) {
    if (wrt.empty()) return MissingField("wrt");
    RETURN_IF_ERROR(simulation_.RequireEffect("wrt", wrt));
    for (const std::string& name : wrt) {
      ASSIGN_OR_RETURN(inputs_[name], simulation_.FindRealInput("wrt", name));
    }
    RETURN_IF_ERROR(
        CheckTotal("wrt", "a Jacobian", ElementCount(Shape{simulation_.members, Rows(), Columns()})));
    for (const auto& [key, shape] : results_) {
      for (const auto& [name, input] : inputs_)
        blocks_[key][name].resize(ElementCount(Concat(shape, input->shape)));
    }
    return absl::OkStatus();
  }

  int64_t Rows() const {
    int64_t rows = 0;
    for (const auto& entry : results_) rows += ElementCount(entry.second) / simulation_.members;
    return rows;
  }

  int64_t Columns() const {
    int64_t columns = 0;
    for (const auto& entry : inputs_) columns += ElementCount(entry.second->shape);
    return columns;
  }

  absl::Status FillColumns(const std::vector<Probe>& probes, const Runtime& runtime,
                           const YieldCallback& yield, Statuses& statuses) {
    for (const auto& [name, input] : inputs_) {
      const int64_t columns = ElementCount(input->shape);
      for (int64_t column = 0; column < columns; ++column) {
        const Tensor unit = Unit(input->GivenShape(), input->batched ? simulation_.members : 1, column);
        ASSIGN_OR_RETURN(const Evaluation jvp, RunJvp(simulation_, probes, {{name, unit}}, runtime, yield));
        MergeStatuses(jvp.member_statuses, statuses);
        for (auto& [key, by_input] : blocks_) {
          const Tensor& tangent = jvp.outputs.at(key);
          std::vector<double>& block = by_input.at(name);
          for (int64_t row = 0; row < tangent.size(); ++row) block[row * columns + column] = tangent[row];
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status FillRows(const std::shared_ptr<const Tape>& tape, const YieldCallback& yield,
                        Statuses& statuses) {
    const int64_t members = simulation_.members;
    for (const auto& [key, shape] : results_) {
      const int64_t rows = ElementCount(shape) / members;
      for (int64_t row = 0; row < rows; ++row) {
        VjpRequest request{{{key, Unit(shape, members, row)}}, KeysOf(inputs_), true};
        ASSIGN_OR_RETURN(const Evaluation vjp, RunVjp(tape, std::move(request), yield));
        MergeStatuses(vjp.member_statuses, statuses);
        for (auto& [name, block] : blocks_.at(key)) {
          const std::vector<double>& gradient = vjp.gradients.at(name).values();
          const int64_t columns = std::ssize(gradient) / members;
          for (int64_t member = 0; member < members; ++member) {
            std::copy_n(gradient.begin() + member * columns, columns,
                        block.begin() + (member * rows + row) * columns);
          }
        }
      }
    }
    return absl::OkStatus();
  }

  std::map<std::string, TensorMap> Finish(const Statuses& statuses) && {
    std::map<std::string, TensorMap> blocks;
    for (auto& [key, by_input] : blocks_) {
      for (auto& [name, block] : by_input) {
        ZeroFailed(statuses, 1, block);
        blocks[key][name] =
            Tensor(Concat(results_.at(key), inputs_.at(name)->shape), std::move(block), simulation_.dtype());
      }
    }
    return blocks;
  }

 private:
  const Simulation& simulation_;
  std::map<std::string, Shape> results_;
  std::map<std::string, const BoundInput*> inputs_;
  std::map<std::string, std::map<std::string, std::vector<double>>> blocks_;
};

}  // namespace

absl::StatusOr<Evaluation> RunVjps(const std::shared_ptr<const Tape>& tape, const VjpRequest& request,
                                   int64_t directions, const YieldCallback& yield) {
  return StackPasses("cotangents", request.cotangents, directions, &Evaluation::gradients,
                     [&](TensorMap row) {
                       VjpRequest one = request;
                       one.cotangents = std::move(row);
                       return RunVjp(tape, std::move(one), yield);
                     });
}

absl::StatusOr<Evaluation> RunJvps(const Tape& tape, const TensorMap& tangents, int64_t directions,
                                   const YieldCallback& yield) {
  return StackPasses("tangents", tangents, directions, &Evaluation::outputs, [&](const TensorMap& row) {
    return RunJvp(tape.simulation, tape.probes, row, tape.runtime, yield);
  });
}

absl::StatusOr<Jacobians> RunJacobians(const Simulation& simulation, const std::vector<Probe>& probes,
                                       const std::vector<std::string>& wrt, JacobianMode mode,
                                       const Runtime& runtime, const YieldCallback& yield) {
  JacobianBuilder builder(simulation, probes);
  RETURN_IF_ERROR(builder.Allocate(wrt));
  const bool reverse = mode == JacobianMode::kFewestPasses ? builder.Rows() <= builder.Columns()
                                                           : mode == JacobianMode::kReverse;
  ASSIGN_OR_RETURN(std::unique_ptr<Rollout> rollout,
                   Rollout::Start(simulation, probes, runtime, {.keep_tape = reverse}));
  Jacobians result;
  ASSIGN_OR_RETURN(result.rollout.outputs, CollectResults(*rollout, yield));
  ASSIGN_OR_RETURN(result.rollout.report, rollout->MakeReport());
  Statuses& statuses = result.rollout.member_statuses = rollout->member_statuses();
  const std::shared_ptr<const Tape> tape = std::exchange(rollout, nullptr)->tape();
  RETURN_IF_ERROR(reverse ? builder.FillRows(tape, yield, statuses)
                          : builder.FillColumns(probes, runtime, yield, statuses));
  result.blocks = std::move(builder).Finish(statuses);
  return result;
}

}  // namespace pullback
