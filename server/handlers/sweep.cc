// The call that runs many designs of one scene.

#include "core/study/sweep.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "server/handlers/handlers.h"
#include "server/handlers/wire.h"

namespace pullback {
namespace {

constexpr int64_t kMostInResponse = 1024;  // Their statuses must fit in one message.
constexpr int64_t kMostInPack = 4096;
// Packs grow until they take this long. Then they keep one size, and so reuse their memory.
constexpr std::chrono::milliseconds kPackTime(5);
constexpr double kDesignBytes = 4096;  // Its maps, shapes and statuses.

absl::StatusOr<SweepTask> ReadTask(const v1::SweepOpen& open, Scene scene, wire::RequestReader& reader) {
  const v1::EvaluateRequest& request = open.request();
  for (const auto& [field, given] :
       {std::pair{"session_id", !request.session_id().empty()}, std::pair{"changes", request.has_changes()},
        std::pair{"no_outputs", request.no_outputs()}}) {
    if (given) return Violates(reason::kInvalidValue, field, "given", "a sweep's request has none");
  }
  SweepTask task{std::move(scene),
                 {open.columns().begin(), open.columns().end()},
                 wire::ReadSelection(request.selection())};
  ASSIGN_OR_RETURN(task.vjp, reader.ReadVjp(request));
  ASSIGN_OR_RETURN(task.objective, reader.ReadObjective(request.objective(), request.batch_mean()));
  if (!open.has_optimizer()) return task;
  ASSIGN_OR_RETURN(task.optimization, reader.ReadOptimizer(open.optimizer()));
  task.optimization->truncate = request.truncate();
  task.optimization->draws = reader.draws();
  return task;
}

// The host memory that one design takes from its row to its reply, apart from its runs.
double BytesOfDesign(const Sweep& sweep, const SweepTask& task) {
  const Problem& outline = sweep.outline();
  VjpRequest changed = task.optimization ? VjpOf(*task.optimization) : VjpRequest{};
  for (const std::string& column : task.columns) changed.wrt.push_back(InputOfColumn(column));
  double held = 0;
  if (task.optimization) {
    std::ranges::copy(task.optimization->resample, std::back_inserter(changed.wrt));
    held = OptimizerNumbers(outline, *task.optimization);
  }
  const double numbers = ResultNumbers(outline, sweep.probes()) + GradientNumbers(outline, task.vjp) +
                         GradientNumbers(outline, changed);
  return kDesignBytes + numbers * (kReplyBytesPerNumber + sizeof(double)) + held * sizeof(double);
}

struct Packing {
  int64_t least;  // That keeps the device busy.
  int64_t most;
};

Packing PackingOf(const Problem& outline, const Device::Traits& device, double design_bytes) {
  if (outline.batched) return {1, 1};
  // A thread is busy with two groups of SIMD lanes, or with the elements of one large state.
  constexpr int64_t kMembersOfAThread = 16;
  constexpr int64_t kNumbersOfAThread = 8192;
  constexpr int64_t kThreadsOfAGpu = kMostInPack / kMembersOfAThread;
  constexpr double kBytesOfAThread = 16 << 20;
  int64_t state = 1;
  for (const auto& [name, input] : outline.inputs)
    state += input.spec->state ? ElementCount(input.full_shape) : 0;
  const int64_t threads = device.kind == "cpu" ? device.threads : kThreadsOfAGpu;
  const auto fit = static_cast<int64_t>(kBytesOfAThread * static_cast<double>(threads) / design_bytes);
  const int64_t most = std::clamp<int64_t>(fit, 1, kMostInPack);
  const int64_t least = std::clamp<int64_t>(
      std::min(kNumbersOfAThread * threads / state, kMembersOfAThread * threads), 1, most);
  return {least, most / least * least};
}

template <class Part, class Read>
auto StackOf(std::span<const DesignResult> results, const Read& read) {
  std::vector<const Part*> parts;
  for (const DesignResult& result : results)
    parts.push_back(result.evaluation.ok() ? &read(result) : nullptr);
  return Stack(parts);
}

v1::SweepResponse Write(std::span<const DesignResult> results) {
  v1::SweepResponse response;
  const DesignResult* sound = nullptr;
  std::set<std::string> told;
  for (const DesignResult& result : results) {
    v1::DesignResult& design = *response.add_designs();
    if (!result.evaluation.ok()) {
      *design.mutable_status() = wire::Write(result.evaluation.status());
      continue;
    }
    sound = &result;
    if (result.evaluation->objective) design.set_loss(result.evaluation->objective->loss);
    design.set_iterations(result.iterations);
    design.set_stop_reason(wire::Write(result.stop));
    for (const Warning& warning : result.evaluation->report.warnings) {
      if (!warning.members.empty()) {
        design.add_warnings(warning.reason);
      } else if (told.insert(warning.reason).second) {
        *response.add_warnings() = wire::Write(warning);
      }
    }
  }
  if (sound == nullptr) return response;
  const auto write = [&](const auto& read, wire::Tensors& out) {
    wire::Write(StackOf<TensorMap>(results, read), out);
  };
  write([](const DesignResult& result) -> auto& { return result.evaluation->outputs; },
        *response.mutable_outputs());
  write([](const DesignResult& result) -> auto& { return result.evaluation->gradients; },
        *response.mutable_gradients());
  if (sound->evaluation->adjoint_norms) {
    *response.mutable_adjoint_norms() = wire::Write(StackOf<Tensor>(
        results, [](const DesignResult& result) -> auto& { return *result.evaluation->adjoint_norms; }));
  }
  if (sound->stop == Stop::kNotYet) return response;
  write([](const DesignResult& result) -> auto& { return result.best.inputs; },
        *response.mutable_best_inputs());
  write([](const DesignResult& result) -> auto& { return result.best.batch; },
        *response.mutable_best_batch());
  return response;
}

// Between its packs a call holds no memory for a simulation.
class SweepCall {
 public:
  SweepCall(Dialogue<v1::SweepRequest, v1::SweepResponse>& call, const Users& users, Runtime runtime)
      : call_(call), caller_(call.caller), users_(users), runtime_(std::move(runtime)) {}

  absl::Status Open(const SweepTask& task) {
    const RunHost host{std::bind_front(&SweepCall::BindRun, this),
                       std::bind_front(&SweepCall::AdmitRun, this), call_.yield};
    ASSIGN_OR_RETURN(sweep_, Sweep::Start(task, caller_.NumbersOf("the scene"), host));
    RETURN_IF_ERROR(caller_.Reserve("the objective's targets", sweep_->cost().lasting_bytes));
    const Device::Traits& device = runtime_.device().traits();
    design_bytes_ = BytesOfDesign(*sweep_, task);
    packing_ = PackingOf(sweep_->outline(), device, design_bytes_);
    pack_ = packing_.least;
    v1::SweepResponse response;
    v1::SweepHeader& header = *response.mutable_header();
    header.set_version(PULLBACK_VERSION);
    // What follows the comma, such as the threads, changes no result.
    header.set_device(device.kind + " (" + device.description.substr(0, device.description.find(',')) + ")");
    header.set_pack(packing_.least);
    wire::Write(sweep_->columns().Starts(), *header.mutable_inputs());
    return call_.send(std::move(response));
  }

  absl::Status Serve(const v1::SweepRequest& request) {
    if (!request.has_designs()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Tensor designs, NewReader(caller_).ReadTensor("designs", request.designs()));
    const Shape& shape = designs.shape();
    const int64_t columns = sweep_->columns().size();
    RETURN_IF_ERROR(CheckShape("designs", designs, {shape.empty() ? 1 : shape[0], columns}));
    const Bytes before = caller_.held();
    for (std::span<const double> rows = designs.values(); !rows.empty();) {
      // A sweep never finishes within the grace, and its client has other servers.
      if (users_.closed()) return ShuttingDown();
      const auto fit = static_cast<int64_t>(std::min(caller_.Room().host / 4 / design_bytes_, 1e9));
      const int64_t count = std::min({std::ssize(rows) / columns, pack_, std::max<int64_t>(fit, 1)});
      RETURN_IF_ERROR(RunPack(rows.first(count * columns), count));
      rows = rows.subspan(count * columns);
      caller_.KeepOnly(before);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status RunPack(std::span<const double> rows, int64_t count) {
    RETURN_IF_ERROR(caller_.Reserve("the designs", static_cast<double>(count) * design_bytes_));
    before_run_ = caller_.held();
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(const std::vector<DesignResult> results, sweep_->Run(rows));
    if (count == pack_ && std::chrono::steady_clock::now() - start < kPackTime)
      pack_ = std::min(2 * pack_, packing_.most);
    caller_.KeepOnly(before_run_);
    for (int64_t first = 0; first < count; first += kMostInResponse)
      RETURN_IF_ERROR(
          call_.send(Write(std::span(results).subspan(first, std::min(kMostInResponse, count - first)))));
    return absl::OkStatus();
  }

  absl::StatusOr<Simulation> BindRun(const Scene& scene) {
    caller_.KeepOnly(before_run_);
    return BindFor(caller_, scene);
  }

  absl::StatusOr<Runtime> AdmitRun(const Simulation& simulation, const std::vector<Probe>& probes,
                                   const VjpRequest& vjp) {
    Demand demand = DemandOfEvaluation(simulation, probes, vjp);
    const ShapeCost cost = sweep_->cost();
    const int64_t designs = simulation.members / sweep_->outline().members;
    demand.shape_losses = {.passing_bytes = cost.passing_bytes,
                           .work = static_cast<double>(designs) * cost.work};
    return Admit(caller_, simulation, demand, runtime_, users_.limits().max_work);
  }

  Dialogue<v1::SweepRequest, v1::SweepResponse>& call_;
  Caller& caller_;
  const Users& users_;
  const Runtime runtime_;
  std::unique_ptr<Sweep> sweep_;
  double design_bytes_ = 0;
  Packing packing_{};
  int64_t pack_ = 1;
  Bytes before_run_;
};

}  // namespace

absl::Status Handlers::Handle(const v1::SweepRequest& first,
                              Dialogue<v1::SweepRequest, v1::SweepResponse>& call) {
  if (!first.has_open()) return MissingField("open", " in the first request");
  wire::RequestReader reader = NewReader(call.caller);
  ASSIGN_OR_RETURN(PlacedScene placed, SceneOf(call.caller, &first.open().request().scene(), "", reader));
  ASSIGN_OR_RETURN(const SweepTask task, ReadTask(first.open(), std::move(placed.scene()), reader));
  // No design's bytes may depend on the size of its pack.
  SweepCall sweep(call, users_, placed.placement.ForAnySize(call.caller.device()));
  RETURN_IF_ERROR(sweep.Open(task));
  const Bytes opened = call.caller.held();
  RETURN_IF_ERROR(sweep.Serve(first));
  while (true) {
    call.caller.KeepOnly(opened);
    v1::SweepRequest next;
    ASSIGN_OR_RETURN(const bool received, call.receive(next));
    if (!received) return absl::OkStatus();
    if (next.has_open())
      return Violates(reason::kOutOfOrder, "open", "given again", "only the first request has it");
    RETURN_IF_ERROR(sweep.Serve(next));
  }
}

}  // namespace pullback
