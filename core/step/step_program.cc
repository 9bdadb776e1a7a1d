#include "core/step/step_program.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "core/base/errors.h"
#include "core/exec/sizes.h"
#include "core/step/particle_order.h"

namespace pullback {
namespace {

using Kind = StepArray::Kind;

// Enough elements to be worth a thread, and enough chunks for many threads.
constexpr int64_t kChunkElements = 512;
constexpr int64_t kMostChunks = 64;

int64_t Take(int64_t& used, int64_t bytes) { return std::exchange(used, used + RoundUp(bytes, 256)); }

// A power of two, which most thread counts divide.
int32_t ChunksFor(int64_t elements) {
  return static_cast<int32_t>(
      std::bit_floor<uint64_t>(std::max<int64_t>(std::min(elements / kChunkElements, kMostChunks), 1)));
}

class Compiler {
 public:
  Compiler(const StepPlan& plan, ScatterStyle style, const Derivatives& derivatives)
      : plan_(plan), mode_(derivatives.mode), tiled_(style == ScatterStyle::kPrivateTiles) {
    PlaceValues();
    PlaceScatter();
    if (mode_ != Mode::kValue) PlaceDerivatives(derivatives.inputs);
    for (const Stage& stage : plan.stages) program_.forward.push_back(MakeLaunch(stage, Mode::kValue));
    if (mode_ == Mode::kJvp) AddDerivativeLaunches(plan.stages, program_.forward);
    if (mode_ == Mode::kVjp) AddDerivativeLaunches(plan.stages | std::views::reverse, program_.backward);
    program_.footprint.fixed_bytes += program_.workspace_bytes + program_.grids_bytes;
  }

  StepProgram Finish() && { return std::move(program_); }

 private:
  int64_t Workspace(int64_t bytes) { return Take(program_.workspace_bytes, bytes); }

  // With private tiles a trace has only the occupied part of the scattered grid, and none of the other.
  bool IsSparse(const StepArray& array) const {
    return tiled_ && (array.kind == Kind::kScattered || array.kind == Kind::kGathered);
  }
  int64_t WholeGrid(const StepArray& array) {
    return Take(program_.grids_bytes, array.layout.bytes() * plan_.members);
  }

  void PlaceValues() {
    Footprint& footprint = program_.footprint;
    for (const StepArray& array : plan_.arrays) {
      if (IsSparse(array)) {
        program_.offsets.push_back(array.kind == Kind::kGathered ? WholeGrid(array) : -1);
        continue;
      }
      const bool constant = array.kind == Kind::kInput || array.kind == Kind::kTable;
      int64_t& used = constant ? footprint.fixed_bytes
                               : (array.kind == Kind::kState ? footprint.state_bytes : footprint.trace_bytes);
      const int64_t offset = Take(used, array.layout.bytes() * (constant ? array.parts : plan_.members));
      program_.offsets.push_back(constant ? 0 : offset);
      // Large weights are work too, though they belong to no element.
      if (array.kind == Kind::kInput) footprint.step_work += array.layout.count() * plan_.members / 64;
    }
    for (const Stage& stage : plan_.stages) {
      // A step visits only the nodes near its elements.
      if (stage.domain != Domain::kNodes) footprint.step_work += stage.elements * plan_.members;
    }
    if (!tiled_) footprint.step_work += plan_.grid.nodes * plan_.members / 16;
    if (!plan_.sorted_by.empty()) {
      const int64_t words = ParticleOrder::MostStoredWords(plan_.members, plan_.scattering_elements);
      program_.order_offset = Take(footprint.state_bytes, words * int64_t{sizeof(int32_t)});
    }
    program_.derivative_offsets.assign(plan_.arrays.size(), -1);
    program_.faults = Workspace(plan_.members * int64_t{sizeof(uint64_t)});
  }

  void PlaceScatter() {
    const auto grid = std::ranges::find(plan_.arrays, Kind::kScattered, &StepArray::kind);
    if (grid == plan_.arrays.end()) return;
    if (tiled_) {
      const BlockGrid::Sizes& sizes = program_.blocks.emplace(BlockGrid::Sizes{
          plan_.grid, plan_.members, plan_.scattering_elements, ChunksFor(plan_.scattering_elements),
          grid->layout.components, grid->layout.number_bytes()});
      program_.blocks_offset = Take(program_.footprint.trace_bytes, sizes.TraceBytes() * plan_.members);
      // Tiles are taken as they are needed. This is what a dense body takes.
      program_.footprint.fixed_bytes += (sizes.elements / 64 + 4) * sizes.TileBytes() * plan_.members;
      return;
    }
    scatter_bytes_ = int64_t{plan_.grid.nodes} * kNodeComponents * kFixedPointBytes;
    scatter_ = Workspace(scatter_bytes_ * plan_.members);
    program_.marks_bytes = plan_.grid.nodes / kSegment;
    for (int64_t& offset : program_.marks) offset = Workspace(program_.marks_bytes * plan_.members);
  }

  bool ReadsActive(const Stage& stage) const {
    return std::ranges::any_of(
        stage.ports, [&](const StagePort& port) { return !IsWrite(port.access) && active_[port.array]; });
  }

  // An array is active if it depends on the state or on a wanted input. Only those have derivatives.
  void PlaceDerivatives(const std::set<std::string>& wanted) {
    for (const StepArray& array : plan_.arrays) {
      active_.push_back(array.kind == Kind::kState ||
                        (array.kind == Kind::kInput && wanted.contains(array.name)));
    }
    for (const Stage& stage : plan_.stages) {
      for (const StagePort& port : stage.ports) {
        if (IsWrite(port.access) && ReadsActive(stage)) active_[port.array] = true;
      }
    }
    int64_t largest_inactive = 0;
    for (size_t i = 0; i < plan_.arrays.size(); ++i) {
      const int64_t bytes = plan_.arrays[i].layout.bytes();
      if (!active_[i]) largest_inactive = std::max(largest_inactive, bytes);
      if (!active_[i] || plan_.arrays[i].kind == Kind::kState) continue;
      if (!IsSparse(plan_.arrays[i])) {
        program_.derivative_offsets[i] = Workspace(bytes * plan_.members);
      } else if (plan_.arrays[i].kind == (mode_ == Mode::kVjp ? Kind::kScattered : Kind::kGathered)) {
        program_.derivative_offsets[i] = WholeGrid(plan_.arrays[i]);
      }
    }
    for (int64_t& offset : program_.state_derivatives) offset = Workspace(program_.footprint.state_bytes);
    if (mode_ == Mode::kJvp) zeros_ = Workspace(largest_inactive);
  }

  template <class Stages>
  void AddDerivativeLaunches(const Stages& stages, std::vector<StepProgram::Launch>& launches) {
    written_.clear();
    for (const Stage& stage : stages) {
      if (ReadsActive(stage)) launches.push_back(MakeLaunch(stage, mode_));
    }
  }

  static void Point(StepProgram::Launch& launch, Span& span, int block, int64_t offset, int64_t member_stride,
                    int64_t step_stride = 0) {
    span.member_stride = member_stride;
    const size_t position = reinterpret_cast<std::byte*>(&span) - reinterpret_cast<std::byte*>(&launch.args);
    launch.pointers.push_back({position, block, offset, step_stride});
  }

  void PointAtValues(StepProgram::Launch& launch, Span& span, const StagePort& port) const {
    const StepArray& array = plan_.arrays[port.array];
    const bool constant = array.kind == Kind::kInput || array.kind == Kind::kTable;
    int block = constant ? StepProgram::kFirstResident + port.array : StepProgram::kTrace;
    if (array.kind == Kind::kState) block = IsWrite(port.access) ? StepProgram::kTo : StepProgram::kFrom;
    if (IsSparse(array)) block = StepProgram::kGrids;
    if (program_.offsets[port.array] < 0) return;
    const int64_t number = array.layout.number_bytes();
    Point(launch, span, block, program_.offsets[port.array] + port.offset * number,
          constant && array.parts == 1 ? 0 : array.layout.bytes(), port.step_stride * number);
  }

  void PointAtDerivatives(StepProgram::Launch& launch, Span& span, const Stage& stage,
                          const StagePort& port) {
    const StepArray& array = plan_.arrays[port.array];
    const int64_t number = array.layout.number_bytes();
    if (!active_[port.array]) {
      if (mode_ == Mode::kJvp) Point(launch, span, StepProgram::kWorkspace, zeros_, 0);
    } else if (array.kind == Kind::kState) {
      Point(launch, span, IsWrite(port.access) ? StepProgram::kToDerivative : StepProgram::kFromDerivative,
            program_.offsets[port.array], array.layout.bytes());
    } else if (IsSparse(array)) {
      const int64_t offset = program_.derivative_offsets[port.array];
      if (offset >= 0) Point(launch, span, StepProgram::kGrids, offset, array.layout.bytes());
    } else if (mode_ == Mode::kVjp && port.access == Access::kShared) {
      const bool by_chunk = tiled_ && stage.domain == Domain::kNodes;
      const FieldLayout layout{by_chunk ? int64_t{launch.args.chunks} * kFieldBlock : stage.elements,
                               port.components, plan_.dtype};
      program_.accumulators.push_back({port.array, layout, Workspace(layout.bytes() * plan_.members)});
      Point(launch, span, StepProgram::kWorkspace, program_.accumulators.back().offset, layout.bytes());
    } else {
      Point(launch, span, StepProgram::kWorkspace,
            program_.derivative_offsets[port.array] + port.offset * number, array.layout.bytes(),
            port.step_stride * number);
    }
  }

  // The first launch of a step to write an array sets it, which saves clearing it. An input's adjoint sums
  // over all steps.
  bool Accumulates(const StagePort& port) {
    return plan_.arrays[port.array].kind == Kind::kInput || !written_.emplace(port.array, port.offset).second;
  }

  void AddChecks(const Stage& stage, Mode mode, KernelArgs& args) {
    if (stage.domain == Domain::kScalar) return;
    std::vector<StepProgram::Check>& checks = program_.checks;
    args.first_fault = uint64_t{checks.size()} << kFaultElementBits;
    const size_t first_port = checks.size() + kMaxRequirements;
    const bool sorted = stage.domain == Domain::kElements && stage.elements == plan_.scattering_elements;
    for (const std::string& message : stage.requirements) {
      checks.push_back({reason::kSimulationFailed, stage.element_name, " " + message, false, sorted});
    }
    checks.resize(first_port);
    const char* const prefix =
        mode == Mode::kValue ? "" : (mode == Mode::kJvp ? "the tangent of " : "the gradient of ");
    for (const StagePort& port : stage.ports) {
      const char* const verb =
          port.access == Access::kScatter ? " is out of range at " : " is not finite at ";
      checks.push_back({reason::kNotFinite,
                        prefix + plan_.arrays[port.array].name + verb + stage.element_name,
                        mode == Mode::kValue ? "; try a smaller dt" : "", mode == Mode::kVjp, sorted});
    }
  }

  StepProgram::Launch MakeLaunch(const Stage& stage, Mode mode) {
    StepProgram::Launch launch{stage.kernel, mode, stage.domain, KernelArgs{}};
    KernelArgs& args = launch.args;
    args.members = static_cast<int32_t>(plan_.members);
    args.elements = static_cast<int32_t>(mode == Mode::kVjp ? stage.vjp_elements : stage.elements);
    args.chunks = ChunksFor(stage.domain == Domain::kNodes ? plan_.scattering_elements / 2 : args.elements);
    args.is_over_nodes = stage.domain == Domain::kNodes ? 1 : 0;
    std::ranges::copy(stage.constants, args.constants);
    for (size_t i = 0; i < stage.ports.size(); ++i) {
      const StagePort& port = stage.ports[i];
      PointAtValues(launch, args.values[i], port);
      if (mode != Mode::kValue) PointAtDerivatives(launch, args.derivatives[i], stage, port);
      if (IsWrite(port.access) != (mode == Mode::kVjp) && Accumulates(port)) args.accumulate |= 1U << i;
    }
    Point(launch, args.faults, StepProgram::kWorkspace, program_.faults, sizeof(uint64_t));
    if (std::ranges::any_of(stage.ports, IsGrid, &StagePort::access)) {
      args.grid = plan_.grid;
      if (!tiled_) Point(launch, args.scatter, StepProgram::kWorkspace, scatter_, scatter_bytes_);
      PointAtValues(launch, args.scatter_scales, {plan_.scatter_scales, Access::kField});
    }
    AddChecks(stage, mode, args);
    return launch;
  }

  const StepPlan& plan_;
  const Mode mode_;
  const bool tiled_;
  StepProgram program_;
  std::vector<bool> active_;                   // By array.
  std::set<std::pair<int, int64_t>> written_;  // Arrays and offsets, in the pass that is being compiled.
  int64_t zeros_ = 0;                          // The tangent of every inactive array.
  int64_t scatter_ = 0;
  int64_t scatter_bytes_ = 0;  // For each member.
};

}  // namespace

StepProgram StepProgram::Compile(const StepPlan& plan, ScatterStyle style, const Derivatives& derivatives) {
  return Compiler(plan, style, derivatives).Finish();
}

}  // namespace pullback
