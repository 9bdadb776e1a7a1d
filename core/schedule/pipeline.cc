#include "core/schedule/pipeline.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/base/errors.h"
#include "core/derivatives/jvp.h"
#include "core/derivatives/vjp.h"
#include "core/ir/builder.h"
#include "core/ir/dead_code.h"
#include "core/ir/rewriter.h"
#include "core/ir/verifier.h"
#include "core/schedule/launches.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Function;
using ir::Op;
using ir::Role;

constexpr int64_t kMaxShortLoop = 48;
// If lanes over elements gain this much, a member alone gains more by them than a batch loses.
constexpr double kLeastGain = 4;
constexpr int kUsualLanes = 16;
// Each lane of a batch then has a copy.
constexpr int64_t kMaxSmallArray = 4096;
// A step that is nearly all serial loops gains only by lanes over members, so it may be larger.
constexpr double kMostGainOfSerialCode = 1.1;
constexpr int64_t kMaxSerialArray = int64_t{1} << 16;
constexpr int64_t kMaxSerialLoop = 1024;
constexpr int64_t kMaxSmallInput = int64_t{1} << 22;
// Each sum and each decision of a solver takes a GPU several barriers, and only the CPU has routines for it.
constexpr double kDepthOfASolve = 16;
constexpr double kMaxCost = 1e12;
// To write a number to a tape and to read it back, in instructions on each lane.
constexpr double kCostOfKeeping = 50;

bool RunsInAllLanes(const Function& function, const ir::Block& block, const ir::Instruction& wanted) {
  return std::ranges::any_of(block.body, [&](const ir::Instruction& instruction) {
    return &instruction == &wanted ||
           (instruction.op == Op::kLoop && function.IsConstant(instruction.operands[0]) &&
            function.Is(instruction.blocks[0].yields[0], 1) &&
            RunsInAllLanes(function, instruction.blocks[0], wanted));
  });
}

// Whether the lanes may span members, with a copy of each array for each of them.
bool IsSmall(const Function& function, int64_t most_numbers, int64_t most_iterations) {
  bool small = std::ranges::all_of(function.arrays, [&](const ir::Array& array) {
    return ElementCount(array.shape) <= (array.role == Role::kInput ? kMaxSmallInput : most_numbers);
  });
  // A solve zeroes and copies whole arrays, which no mask protects.
  Walk(function.body, [&](const ir::Instruction& instruction) {
    if ((instruction.op == Op::kFindRoot &&
         !(instruction.has_method() && RunsInAllLanes(function, function.body, instruction))) ||
        (instruction.op == Op::kParallel && ElementCount(function.ExtentsOf(instruction)) > most_iterations))
      small = false;
  });
  return small;
}

// The arrays in `given` are read from the tape.
void ReverseAndTrim(Function& function, const std::set<int>& reached, const std::set<int>& given,
                    bool has_routines = true) {
  derivatives::Reverse(function, reached);
  derivatives::AddNewtonProducts(function);
  FoldAfterDerivatives(function, has_routines);
  RemoveDeadCode(function, {.results = {Role::kDerivative}, .faults = false, .given = given});
}

// Those of `given` that the VJP by `reached` reads.
std::set<int> ResidualsOf(const Function& step, const std::set<int>& reached, const std::set<int>& given) {
  Function reversed = step;
  ReverseAndTrim(reversed, reached, given);
  std::set<int> residuals = ir::Effects(reversed.body).reads;
  std::erase_if(residuals, [&](int array) {
    return !given.contains(array) || step.arrays[array].role != Role::kScratch;
  });
  return residuals;
}

// The arrays that cost less to compute again, from what their loops read, than to keep.
std::set<int> CheapArrays(const Function& step) {
  std::set<int> cheap;
  std::set<int> dear;
  for (const ir::Instruction& instruction : step.body.body) {
    double stores = 0;
    for (const ir::Block& body : instruction.blocks)
      stores += static_cast<double>(std::ranges::count(body.body, Op::kStore, &ir::Instruction::op));
    const bool is_cheap =
        instruction.op == Op::kZero || instruction.support > 0 ||
        (instruction.op == Op::kParallel && !Contains(instruction.blocks[0], Op::kAccumulate) &&
         LikelyCost(step, instruction.blocks[0]) <= kCostOfKeeping * stores);
    (is_cheap ? cheap : dear).merge(ir::Effects(instruction).writes);
  }
  std::erase_if(cheap,
                [&](int array) { return dear.contains(array) || step.arrays[array].role != Role::kScratch; });
  return cheap;
}

// Those of `arrays` that a solve finds.
std::set<int> Unknowns(const Function& step, const std::set<int>& arrays) {
  std::set<int> unknowns;
  Walk(step.body, [&](const ir::Instruction& root) {
    if (root.op == Op::kFindRoot && arrays.contains(root.arrays[0])) unknowns.insert(root.arrays[0]);
  });
  return unknowns;
}

std::set<int> ChooseResiduals(const Function& step, const std::set<int>& reached, std::set<int> settled) {
  std::set<int> plain = ResidualsOf(step, reached, settled);
  const std::set<int> cheap = CheapArrays(step);
  const auto is_cheap = [&](int array) { return cheap.contains(array); };
  if (std::ranges::none_of(plain, is_cheap)) return plain;
  std::erase_if(settled, is_cheap);
  const auto size_of = [&](const std::set<int>& residuals) {
    int64_t size = 0;
    for (const int array : residuals) size += Layout(step.arrays[array]).size;
    return size;
  };
  return std::ranges::min(plain, ResidualsOf(step, reached, settled), {}, size_of);
}

// On the CPU residuals hold sparse arrays packed. Returns the copies into them.
std::vector<ir::Instruction> PackResiduals(Function& function) {
  std::vector<ir::Instruction> copies;
  const ir::Effects effects(function.body);
  for (int id = 0; id < std::ssize(function.arrays); ++id) {
    if (!function.arrays[id].is_sparse() || function.arrays[id].role != Role::kResiduals) continue;
    function.arrays[id].role = Role::kScratch;
    if (effects.Touches(id))
      copies.push_back({.op = Op::kCopy, .arrays = {function.AddArray(PackedLike(function.arrays[id])), id}});
  }
  return copies;
}

// Starts a VJP by unpacking them, or by computing them again from `step` if they did not fit.
void UnpackResiduals(Function& function, const ir::Block& step, ir::Needs& needs, bool has_routines) {
  const std::vector<ir::Instruction> copies = PackResiduals(function);
  if (copies.empty()) return;
  ir::Block reversed = std::exchange(function.body, step);
  for (const ir::Instruction& copy : copies) {
    needs.given.erase(copy.arrays[1]);
    function.arrays[copy.arrays[1]].role = Role::kOutput;
  }
  derivatives::AddNewtonProducts(function);
  FoldAfterDerivatives(function, has_routines);
  RemoveDeadCode(function, {.results = {Role::kOutput}, .faults = false, .given = needs.given});
  ir::Builder builder(function);
  ir::Block again{.body = std::move(function.body.body)};
  function.body = builder.Build([&] {
    ir::Value fit = builder.Bool(true);
    ir::Block unpack;
    for (const ir::Instruction& copy : copies) {
      function.arrays[copy.arrays[1]].role = Role::kScratch;
      const ir::Value count = builder.Load(copy.arrays[0], {builder.Int(0)});
      fit = builder.Pure(Op::kAnd, fit, builder.Pure(Op::kLessEqual, builder.Real(0), count));
      unpack.body.push_back({.op = Op::kCopy, .arrays = {copy.arrays[1], copy.arrays[0]}});
    }
    builder.If(fit, std::move(unpack), std::move(again));
    builder.Splice(std::move(reversed));
  });
  function.body.parameters = step.parameters;
}

std::set<int> OutputsOf(const Function& function, std::span<const ir::Instruction> code) {
  ir::Effects effects;
  for (const ir::Instruction& instruction : code) {
    if (instruction.op != Op::kZero) effects.Add(instruction);
  }
  std::erase_if(effects.writes, [&](int array) { return function.arrays[array].role != Role::kOutput; });
  return effects.writes;
}

// The number of instructions of kObserveEarly, or 0 if there is no solve.
size_t EarlyPart(const Function& observe) {
  const std::span code = observe.body.body;
  size_t early = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    if (Contains(ir::Block{.body = {code[i]}}, Op::kFindRoot)) return early;
    if (!OutputsOf(observe, code.subspan(i, 1)).empty()) early = i + 1;
  }
  return 0;
}

}  // namespace

Pipeline::Pipeline(Function step, Function observe, DType dtype)
    : step_(std::move(step)), observe_(std::move(observe)), dtype_(dtype) {
  for (Function* function : {&step_, &observe_}) {
    PromoteElements(*function);
    RemoveDeadCode(*function, {.results = {Role::kState, Role::kOutput}});
    // In float64, values are rounded as Python rounds them.
    if (dtype == DType::kFloat32) FuseMultiplyAdds(*function);
  }
  const double gain =
      LikelyCost(step_, step_.body) / std::max(LikelyCost(step_, step_.body, kUsualLanes), 1.0);
  // As a robot does, which stays in lanes over members with a policy of any usual size.
  const bool walks_tables =
      std::ranges::any_of(step_.arrays, [](const ir::Array& array) { return array.table != nullptr; });
  const auto is_small = [&](const Function& function) {
    return (gain <= kMostGainOfSerialCode || walks_tables) && Contains(step_.body, Op::kLoop)
               ? IsSmall(function, kMaxSerialArray, kMaxSerialLoop)
               : IsSmall(function, kMaxSmallArray, kMaxShortLoop);
  };
  lanes_span_members_ = gain <= kLeastGain && is_small(step_) && is_small(observe_);
  if (!lanes_span_members_) ChooseLayouts(step_, observe_);
  VersionArrays(step_);
  RemoveDeadCode(step_, {.results = {Role::kNextState}});
  dense_step_cost_ = StepCost();
  if (!lanes_span_members_) {
    for (Function* function : {&step_, &observe_}) ChooseSparseFields(*function);
  }
  const std::span<const ir::Instruction> observed = observe_.body.body;
  early_outputs_ = OutputsOf(observe_, observed.first(EarlyPart(observe_)));
  for (const int output : OutputsOf(observe_, observed.subspan(EarlyPart(observe_))))
    early_outputs_.erase(output);
  written_ = ir::Effects(step_.body).writes;
  for (const int array : ir::Effects(observe_.body).writes)
    written_.insert(std::max(observe_.arrays[array].declared, 0));

  // A tape serves any VJP, so it keeps what the one by all inputs reads.
  std::set<int> everything;
  for (const ir::Array& array : step_.arrays) {
    if (array.type == ir::Type::kReal && (array.role == Role::kInput || array.role == Role::kState))
      everything.insert(array.declared);
  }
  std::set<int> settled = SettledArrays(step_);
  // A table has room for all that might act, such as contacts, of which a step computes only a few.
  if (walks_tables && lanes_span_members_) settled = Unknowns(step_, settled);
  for (const int array : ChooseResiduals(step_, everything, settled)) {
    step_.arrays[array].role = Role::kResiduals;
    step_.arrays[array].declared = array;
  }
  if (lanes_span_members_ || std::ranges::count(step_.arrays, Role::kResiduals, &ir::Array::role) > 0) return;
  std::erase_if(everything, [&](int array) { return step_.arrays[array].role != Role::kState; });
  Function reversed = step_;
  ReverseAndTrim(reversed, everything, {});
  is_linear_ = std::ranges::none_of(ir::Effects(reversed.body).reads, [&](int array) {
    return reversed.arrays[array].role == Role::kState || reversed.arrays[array].role == Role::kNextState;
  });
}

int64_t Pipeline::StepCost() const {
  return static_cast<int64_t>(
      std::min(LikelyCost(step_, step_.body, lanes_span_members_ ? 1 : kUsualLanes), kMaxCost));
}

int64_t Pipeline::StepDepth() const {
  const auto trips = [this](const ir::Instruction& loop) { return LikelyTrips(step_, loop); };
  const double depth =
      DepthOf(step_.body, trips) * (Contains(step_.body, Op::kFindRoot) ? kDepthOfASolve : 1);
  return lanes_span_members_ ? StepCost() : static_cast<int64_t>(std::min(depth, kMaxCost));
}

std::set<int> Pipeline::Reached(const std::set<int>& varied) const {
  Function function = step_;
  std::set<int> reached = derivatives::Activity(function, function.body, varied).families();
  std::erase_if(reached, [&](int array) { return function.arrays[array].is_field(); });
  return reached;
}

absl::StatusOr<Function> Pipeline::Finish(Entry entry, Mode mode, const std::set<int>& varied,
                                          int lanes) const {
  const std::set<int> reached = Reached(varied);
  const bool has_routines = lanes > 1 && dtype_ == DType::kFloat64;
  Function function = entry == kStep ? step_ : observe_;
  ir::Needs needs{.results = {Role::kNextState, Role::kResiduals, Role::kOutput, Role::kDerivative}};
  if (entry == kObserveEarly) {
    function.body.body.resize(EarlyPart(function));
    RemoveDeadCode(function, needs);
  }
  if (mode == Mode::kVjp) {
    const std::set<int> settled = SettledArrays(function);
    needs = {.results = {Role::kDerivative}, .faults = false};
    for (int id = 0; id < std::ssize(function.arrays); ++id) {
      Role& role = function.arrays[id].role;
      if (role == Role::kNextState && !settled.contains(id)) role = Role::kScratch;
      if (role == Role::kNextState || role == Role::kResiduals) needs.given.insert(id);
    }
    ReverseAndTrim(function, reached, needs.given, has_routines);
    if (lanes > 1) UnpackResiduals(function, step_.body, needs, has_routines);
  } else {
    if (mode == Mode::kJvp) derivatives::AddTangents(function, reached);
    derivatives::AddNewtonProducts(function);
    FoldAfterDerivatives(function, has_routines);
    RemoveDeadCode(function, needs);
    if (lanes > 1) std::ranges::move(PackResiduals(function), std::back_inserter(function.body.body));
  }
  RETURN_IF_ERROR(Verify(function));
  if (!lanes_span_members_) TransposeStencils(function);
  for (const auto pass : {PromoteElements, FuseLoops, PromoteElements}) {
    pass(function);
    RemoveDeadCode(function, needs);
  }
  ExpandSolves(function, dtype_);
  if (!lanes_span_members_ && lanes > 1) {
    ExpandWholeArrays(function);
    SpecializeInteriors(function, lanes);
    MarkSparseLoops(function);
  }
  SinkLoads(function.body);
  if (!lanes_span_members_ && lanes == 1) OrderForGpu(function, function.body);
  RETURN_IF_ERROR(Verify(function));
  // So that rollouts of any length share their machine code.
  function.values[function.body.parameters[0]].bounds = {0, ir::kMaxStoredInt};
  return function;
}

}  // namespace pullback::schedule
