#ifndef PULLBACK_CORE_IR_IR_H_
#define PULLBACK_CORE_IR_IR_H_

// The compiler's intermediate representation: scalar values in SSA form, arrays in memory, and structured
// control flow. Every size is a constant.

#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/autodiff/graph.h"
#include "core/base/tensor.h"

namespace pullback::ir {

enum class Type { kReal, kInt, kBool };

// clang-format off
enum class Op {
  kConstant,  // It belongs to no block.
  kParameter,

  // Those of the expression graph, in its order. Sums, products, signs and comparisons take integers too.
  kDetach, kNegate, kAbs, kFloor, kSqrt, kExp, kLog, kLog10, kSin, kCos, kTanh,
  kAdd, kSubtract, kMultiply, kDivide, kPow, kAtan2,
  kFma, kSelect,
  kLess, kLessEqual, kEqual, kNot, kAnd, kOr,

  kVariation,  // 0, with its operand's derivative.
  kFloorDivide, kModulo, kMin, kMax,  // On integers, as in Python. A divisor of 0 counts as 1.
  kToReal, kToInt,                    // Towards zero, and clamped to ±kMaxStoredInt.

  // Work goes on after a fault, so that one SIMD lane can fail alone.
  kIndex,  // (index, size): the index if it is in range, and otherwise 0, with a fault if it has a site.
  kCheck,  // (condition, and any number for its message): a fault unless it holds.

  kLoad, kStore, kAccumulate,  // (indices..., and then any value) in arrays[0].
  kZero, kCopy,                // The whole of arrays[0], from arrays[1].
  // Sets arrays[0] from the others, as runtime::Task::SolveSparse does. It is never differentiated.
  kSparseSolve,

  // A value or an array, to the stack and back. The two of a pair have the same `site`.
  kPush, kPop, kSave, kRestore,

  kIf,        // (condition): the yields of blocks[0] if it holds, and otherwise those of blocks[1].
  kLoop,      // (count, carried...) → (trips, carried...), by (iteration, carried...) → (go on, carried...).
  kParallel,  // (extents...), with a block of (indices...) whose iterations are independent.

  // Arrays {unknown, residual, direction, product}. Changes the unknown until blocks[0] makes the residual
  // zero. blocks[1], which is added last, multiplies the direction by the Jacobian. The blocks write only
  // arrays of their own, and start those afresh. With a method of the program's own, see RootBlock.
  kFindRoot,
  // Arrays {x, b, direction, product}. Solves A x + b = 0, where the block multiplies the direction by A.
  // A block that yields whether it could multiplies by the inverse instead.
  kLinearSolve,
};
// clang-format on

// The blocks of a root with a method. Those of the inverses multiply the direction, as in kLinearSolve.
enum RootBlock { kResidual, kMethod, kInverse, kTransposedInverse };

// A solve has a site for each, from its own on.
enum SolveFailure { kNoRoot, kBadStart, kSingular, kNoDerivative };

static_assert(static_cast<int>(Op::kOr) == static_cast<int>(autodiff::Op::kOr));
constexpr bool IsPure(Op op) { return op >= Op::kDetach && op <= Op::kToInt; }
constexpr bool IsAccess(Op op) { return op >= Op::kLoad && op <= Op::kAccumulate; }

// Such an integer plus another still fits in 32 bits.
inline constexpr double kMaxStoredInt = 1e9;
// Bounds past this are taken to be any, so a sum of two others cannot overflow.
inline constexpr double kMaxInt = 0x1p61;

using Value = int;
using Values = std::vector<Value>;
inline constexpr Value kNoValue = -1;

// The values that an integer can have. If it could overflow, that is any.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool Within(double least, double most) const { return low >= least && high <= most; }
};

struct Definition {
  Type type;
  Op op;
  std::array<Value, 3> operands = {kNoValue, kNoValue, kNoValue};  // Of a pure operation or kIndex.
  double constant = 0;
  Bounds bounds;
  const std::set<int64_t>* table = nullptr;  // The values that a load from one can have.
};

struct Instruction;

struct Block {
  Values parameters;
  std::vector<Instruction> body;
  Values yields;
};

struct Instruction {
  Op op;
  Values operands;
  Values results;
  std::vector<int> arrays;
  int site = -1;          // Its place in the program's text.
  bool backward = false;  // A loop counts down, and a branch runs its second block first.
  std::vector<Block> blocks;
  // Of a parallel loop that does nothing where its own elements of sparse arrays are zero: theirs. No
  // rewriting keeps it.
  int64_t support = 0;

  bool has_method() const { return blocks.size() > kTransposedInverse; }
  // Of an access.
  Values indices() const { return {operands.begin(), operands.end() - (op == Op::kLoad ? 0 : 1)}; }
};

// Where an array's memory comes from.
enum class Role {
  kInput,
  kState,      // Before the step.
  kNextState,  // After it.
  kOutput,
  kDerivative,  // The tangent or adjoint of a declared array, which lasts from step to step.
  kResiduals,   // What a step leaves for its reversal.
  kScratch,     // Its contents at the function's start are unspecified.
};

// Of a vector or matrix that code which goes through a whole array writes out.
inline constexpr int64_t kMaxComponents = 32;

struct Array {
  std::string name;
  Type type = Type::kReal;
  Shape shape;
  int component_axes = 0;  // The last axes, of a small vector or matrix.
  Role role = Role::kScratch;
  int family = -1;          // The first of the arrays that hold one variable in turn, and share a derivative.
  int declared = -1;        // The declared array that it holds, or holds the derivative of.
  bool shared = false;      // By all members of a batch.
  bool is_adjoint = false;  // No replay depends on it, so a GPU may add to it in any order.
  bool interleaves = false;      // An element's components lie side by side, for gathers and scatters.
  bool has_padded_rows = false;  // Only compiled code sees it, so each row may start a cache line.
  bool is_derivative = false;
  // Of a grid that is zero but for where a scatter has reached: the most elements that this is likely to be.
  int64_t support = 0;
  std::shared_ptr<const std::set<int64_t>> table;  // The values of a Table.
  std::optional<double> constant;  // Of all its elements, for an input that is left to its default.

  bool is_sparse() const { return support > 0; }
  // It lives within a step.
  bool is_field() const { return role == Role::kScratch || role == Role::kResiduals; }
};

// Thrown when the passes over a function have taken a few seconds' effort, which no real program needs.
struct TooComplex {};

// Passes append to `values`, and replace `body`.
struct Function {
  std::vector<Array> arrays;
  std::vector<Definition> values;
  Block body;
  int64_t effort = 0;

  void Spend(int64_t steps) {
    effort += steps;
    if (effort > 100'000'000) throw TooComplex();
  }

  const Definition& operator[](Value value) const { return values[value]; }
  bool IsConstant(Value value) const { return values[value].op == Op::kConstant; }
  bool Is(Value value, double constant) const {
    return IsConstant(value) && values[value].constant == constant;
  }
  int64_t IntOf(Value constant) const { return static_cast<int64_t>(values[constant].constant); }

  // Of a family of its own, unless it has one.
  int AddArray(Array array);
  int AddScratchLike(int array, const std::string& prefix);
  Shape ExtentsOf(const Instruction& parallel) const;
  // Infinite if only the data bound them.
  double MostTrips(const Instruction& loop) const;
};

// The value of a pure operation. Integers and truths are held as doubles.
double Apply(Op op, const std::array<double, 3>& operands);

// Visits an instruction before those of its blocks.
void Walk(const Instruction& instruction, absl::FunctionRef<void(const Instruction&)> visit);
void Walk(const Block& block, absl::FunctionRef<void(const Instruction&)> visit);
bool Contains(const Block& block, Op op);
int64_t SizeOf(const Block& block);

// The arrays that code looks at, and those that it changes. To add to an array is only to change it.
struct Effects {
  Effects() = default;
  explicit Effects(const Instruction& instruction) { Add(instruction); }
  explicit Effects(const Block& block);

  void Add(const Instruction& instruction);
  bool Touches(int array) const { return reads.contains(array) || writes.contains(array); }

  std::set<int> reads;
  std::set<int> writes;
};

// The values that the blocks of `instruction` take from outside it, but for constants.
Values FreeValues(const Function& function, const Instruction& instruction);

// All that the function's code depends on, with values numbered in the order of their use.
std::string Print(const Function& function);

}  // namespace pullback::ir

#endif  // PULLBACK_CORE_IR_IR_H_
