#include "core/schedule/pipeline.h"

#include <algorithm>
#include <utility>

#include "core/base/errors.h"
#include "core/derivatives/jvp.h"
#include "core/derivatives/vjp.h"
#include "core/ir/dead_code.h"
#include "core/ir/rewriter.h"
#include "core/ir/verifier.h"
#include "core/schedule/passes.h"

namespace pullback::schedule {
namespace {

using ir::Function;
using ir::Op;
using ir::Role;

constexpr int64_t kMaxShortLoop = 48;
// Each lane of a batch then has a copy.
constexpr int64_t kMaxSmallArray = 4096;
constexpr int64_t kMaxSmallInput = int64_t{1} << 22;

bool IsSmall(const Function& function) {
  bool small = std::ranges::all_of(function.arrays, [](const ir::Array& array) {
    return ElementCount(array.shape) <= (array.role == Role::kInput ? kMaxSmallInput : kMaxSmallArray);
  });
  Walk(function.body, [&](const ir::Instruction& instruction) {
    if (instruction.op == Op::kFindRoot ||
        (instruction.op == Op::kParallel && ElementCount(function.ExtentsOf(instruction)) > kMaxShortLoop))
      small = false;
  });
  return small;
}

// The arrays in `given` are read from the tape.
void ReverseAndTrim(Function& function, const std::set<int>& reached, const std::set<int>& given) {
  derivatives::Reverse(function, reached);
  derivatives::AddNewtonProducts(function);
  DropDerivativeMarks(function);
  RemoveDeadCode(function, {.results = {Role::kDerivative}, .faults = false, .given = given});
}

}  // namespace

Pipeline::Pipeline(Function step, Function observe, DType dtype)
    : step_(std::move(step)), observe_(std::move(observe)), dtype_(dtype) {
  for (Function* function : {&step_, &observe_}) {
    lanes_span_members_ = lanes_span_members_ && IsSmall(*function);
    PromoteElements(*function);
    RemoveDeadCode(*function, {.results = {Role::kState, Role::kOutput}});
    // In float64, values are rounded as Python rounds them.
    if (dtype == DType::kFloat32) FuseMultiplyAdds(*function);
  }
  VersionArrays(step_);
  RemoveDeadCode(step_, {.results = {Role::kNextState}});

  // A tape serves any VJP, so it keeps what the one by all inputs reads.
  std::set<int> everything;
  for (const ir::Array& array : step_.arrays) {
    if (array.type == ir::Type::kReal && (array.role == Role::kInput || array.role == Role::kState))
      everything.insert(array.declared);
  }
  const std::set<int> settled = SettledArrays(step_);
  Function reversed = step_;
  ReverseAndTrim(reversed, everything, settled);
  for (const int array : ir::Effects(reversed.body).reads) {
    if (settled.contains(array) && step_.arrays[array].role == Role::kScratch)
      step_.arrays[array].role = Role::kTrace;
  }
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
  Function function = entry == kStep ? step_ : observe_;
  ir::Needs needs{.results = {Role::kNextState, Role::kTrace, Role::kOutput, Role::kDerivative}};
  if (mode == Mode::kVjp) {
    const std::set<int> settled = SettledArrays(function);
    needs = {.results = {Role::kDerivative}, .faults = false};
    for (int id = 0; id < std::ssize(function.arrays); ++id) {
      Role& role = function.arrays[id].role;
      if (role == Role::kNextState && !settled.contains(id)) role = Role::kScratch;
      if (role == Role::kNextState || role == Role::kTrace) needs.given.insert(id);
    }
    ReverseAndTrim(function, reached, needs.given);
  } else {
    if (mode == Mode::kJvp) derivatives::AddTangents(function, reached);
    derivatives::AddNewtonProducts(function);
    DropDerivativeMarks(function);
    RemoveDeadCode(function, needs);
  }
  RETURN_IF_ERROR(Verify(function));
  if (!lanes_span_members_) TransposeStencils(function);
  for (const auto pass : {PromoteElements, FuseLoops, PromoteElements}) {
    pass(function);
    RemoveDeadCode(function, needs);
  }
  ExpandSolves(function, dtype_);
  if (!lanes_span_members_ && lanes > 1) SpecializeInteriors(function, lanes);
  RETURN_IF_ERROR(Verify(function));
  return function;
}

}  // namespace pullback::schedule
