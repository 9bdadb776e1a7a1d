#include "server/quota/admission.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/errors.h"
#include "core/study/groups.h"
#include "server/devices/devices.h"

namespace pullback {
namespace {

constexpr double kNumber = sizeof(double);
constexpr double kFixedBytes = 64 << 10;
constexpr double kMemberBytes = 256;  // Its statuses.
constexpr double kVisitBytes = 64;    // Its place in the lists of frames.
// A slice's readings as messages, where each is a few numbers in a map of its own.
constexpr double kSliceBytes = 8 << 20;
constexpr double kFrameBytes = 512;
// A step of this many element updates outlasts the quick lane.
constexpr int64_t kLongStepWork = int64_t{1} << 22;

// More than this is never made: the core refuses it, or repeats a smaller array.
double Numbers(const Shape& shape) {
  const int64_t count = ElementCount(shape);
  return count > kMaxValues ? 0 : static_cast<double>(count);
}

// Inputs are spelt out and packed on their way to the device, and the state comes back whole.
double InputBytes(const Problem& problem) {
  double bytes = 0;
  for (const auto& [name, input] : problem.inputs) {
    const bool state = input.spec->state;
    bytes += Numbers(state || input.batched ? problem.WithMembers(input.full_shape) : input.full_shape) *
             kNumber * (state ? 3 : 2);
  }
  return bytes;
}

double ResultBytes(const Problem& problem, const Demand& demand) {
  double visits = 0;
  double frame = 0;
  double widest = 0;
  double all = 0;
  for (const std::span<const Probe> probes : demand.probes) {
    all += ResultNumbers(problem, probes);
    for (const Probe& probe : probes) {
      visits += static_cast<double>(probe.frames.size());
      frame += Numbers(problem.WithMembers(probe.pick.shape()));
      widest = std::max(widest, Numbers(problem.WithMembers(problem.outputs.at(probe.output).shape)));
    }
  }
  const double reading = visits * kVisitBytes + 2 * widest * kNumber;
  if (!demand.streams) return reading + (all > kMaxValues ? 0 : all * kReplyBytesPerNumber);
  return reading + std::min(all * kReplyBytesPerNumber + visits * kFrameBytes,
                            frame * kReplyBytesPerNumber + kSliceBytes);
}

absl::Status CheckWork(double work, double limit) {
  if (work <= limit) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, reason::kTooLarge,
               absl::StrFormat("the simulation needs %.3g element updates, but a call may take %.3g "
                               "(--max-work); take fewer steps, elements or members",
                               work, limit));
}

// Others may yet free or take some, so this only spares the host the work for what can never fit.
absl::Status CheckFitsDevice(double bytes, Device& device) {
  const auto limit = static_cast<double>(device.memory().limit());
  if (bytes <= limit) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, reason::kOutOfMemory,
               absl::StrFormat("the simulation needs %.0f bytes of device memory, but a device may hold %.0f "
                               "(--device-memory)",
                               bytes, limit));
}

}  // namespace

double ResultNumbers(const Problem& problem, std::span<const Probe> probes) {
  double numbers = 0;
  for (const Probe& probe : probes) numbers += static_cast<double>(ElementCount(probe.ResultShape(problem)));
  return numbers;
}

double GradientNumbers(const Problem& problem, const VjpRequest& request) {
  double numbers = request.adjoint_norms ? Numbers({problem.members, problem.steps() + 1}) : 0;
  for (const auto& [name, input] : problem.inputs) {
    if (std::ranges::count(request.wrt, name) == 0) continue;
    numbers += Numbers(request.by_member ? problem.WithMembers(input.shape) : input.GivenShape());
  }
  return numbers;
}

double OptimizerNumbers(const Problem& problem, const Optimization& optimization) {
  constexpr double kLbfgsVectors = 90;
  constexpr double kFirstOrderVectors = 20;
  return std::min<double>(GradientNumbers(problem, VjpOf(optimization)), kMaxVariables) *
         (optimization.options.method == Method::kLbfgs ? kLbfgsVectors : kFirstOrderVectors);
}

Demand DemandOfEvaluation(const Problem& problem, std::span<const Probe> probes, const VjpRequest& request) {
  return {.probes = {probes},
          .records = !request.wrt.empty(),
          .moving = request.wrt,
          .passes = request.wrt.empty() ? 1.0 : 2.0,
          .reply_numbers = GradientNumbers(problem, request)};
}

Need NeedOf(const Problem& problem, const Footprint& footprint, const Demand& demand) {
  double moving = 0;
  for (const auto& [name, input] : problem.inputs) {
    if (std::ranges::count(demand.moving, name) > 0) moving += Numbers(problem.WithMembers(input.full_shape));
  }
  const auto state = static_cast<double>(footprint.state_bytes);
  const double step = state + static_cast<double>(footprint.residual_bytes);
  Need need;
  need.bytes.host = kFixedBytes + static_cast<double>(problem.members) * kMemberBytes + InputBytes(problem) +
                    ResultBytes(problem, demand) + (2 * moving + demand.further_numbers) * kNumber +
                    demand.reply_numbers * kReplyBytesPerNumber + demand.shape_losses.lasting_bytes +
                    demand.shape_losses.passing_bytes;
  // Inputs that are on the device already count again: another call may replace them while this one runs.
  need.bytes.device = static_cast<double>(footprint.fixed_bytes) + state + step;
  if (!demand.moving.empty())
    need.bytes.device += step + moving * static_cast<double>(BytesOf(problem.dtype()));
  if (const Tape* const tape = demand.reverses)
    need.bytes.device += static_cast<double>(std::max<int64_t>(tape->plan.bytes - tape->store.bytes(), 0));
  need.work = demand.passes * static_cast<double>(std::max<int64_t>(problem.steps(), 1)) *
                  static_cast<double>(footprint.step_work) +
              demand.shape_losses.work;
  return need;
}

absl::StatusOr<Runtime> Admit(Caller& caller, const Simulation& simulation, const Demand& demand,
                              Runtime runtime, double max_work) {
  Device& device = runtime.device();
  RETURN_IF_ERROR(CheckSound(device));
  ASSIGN_OR_RETURN(const Footprint footprint, demand.reverses != nullptr
                                                  ? demand.reverses->store.footprint()
                                                  : simulation.simulator->Measure(simulation, device));
  Need need = NeedOf(simulation, footprint, demand);
  RETURN_IF_ERROR(CheckWork(need.work, max_work));
  RETURN_IF_ERROR(
      CheckFitsDevice(static_cast<double>(footprint.fixed_bytes + footprint.state_bytes), device));
  if (demand.records) {
    // As on a full device, the tape shrinks and leaves room for its VJP.
    const double half = (caller.Room().device - need.bytes.device) / 2;
    if (half < static_cast<double>(runtime.tape_memory)) {
      const int64_t least = LeastTapeBytes(simulation.steps(), footprint);
      runtime.tape_memory = std::min(runtime.tape_memory, std::max(static_cast<int64_t>(half), least));
    }
    ASSIGN_OR_RETURN(const CheckpointPlan plan,
                     PlanCheckpoints(simulation.steps(), footprint, runtime.tape_memory));
    GroupPlan groups;
    if (demand.evaluates) {
      ASSIGN_OR_RETURN(groups, PlanGroups(simulation, footprint, runtime));
    }
    runtime.group_members = groups.members;
    need.bytes.device += static_cast<double>(std::max(plan.bytes, groups.tape_bytes));
  }
  RETURN_IF_ERROR(caller.ReserveRun(need.bytes));
  if (footprint.step_work > kLongStepWork) caller.turn().MarkLong();
  RETURN_IF_ERROR(caller.yield()());
  return runtime;
}

}  // namespace pullback
