#include "core/codegen/straight_line.h"

#include <cfloat>
#include <map>
#include <numbers>
#include <vector>

#include "core/codegen/arithmetic.h"
#include "core/codegen/translation.h"

namespace pullback::codegen {
namespace {

using autodiff::Op;
using V = llvm::Value*;

// LLVM's time grows faster than a function's length, so long code is cut into functions of this many
// operations.
constexpr size_t kPiece = 512;
// Longer code is compiled in a third of the time, without LLVM's allocation of registers.
constexpr size_t kMostOptimized = 16384;
// An elementary function is some fifty instructions, so only the first few are written out in place.
constexpr int kMostInlined = 24;

class LineEmitter {
 public:
  LineEmitter(llvm::Module& module, int lanes, bool has_fma)
      : module_(module),
        b_(module.getContext()),
        arithmetic_(b_, has_fma ? Arithmetic::kFused : Arithmetic::kUnfused),
        real_(llvm::FixedVectorType::get(b_.getDoubleTy(), lanes)) {}

  // A piece ends in a jump to the next.
  llvm::Function* Emit(std::span<const Operation> code) {
    llvm::Function* const entry = NewPiece();
    for (size_t i = 0; i < code.size(); ++i) {
      if (i > 0 && i % kPiece == 0) {
        llvm::BasicBlock* const last = b_.GetInsertBlock();
        llvm::IRBuilder<> end(last);
        std::vector<V> arguments;
        for (llvm::Argument& argument : last->getParent()->args()) arguments.push_back(&argument);
        end.CreateCall(NewPiece(), arguments)->setTailCallKind(llvm::CallInst::TCK_MustTail);
        end.CreateRetVoid();
      }
      std::vector<V> x(std::max(Arity(code[i].op), 1));
      for (size_t j = 0; j < x.size(); ++j) x[j] = Read(code[i].operands[j]);
      Write(code[i].result, Apply(code[i].op, x), i / kPiece < (code.size() - 1) / kPiece);
    }
    b_.CreateRetVoid();
    return entry;
  }

 private:
  // The last parameter is the number of active lanes.
  llvm::Function* NewFunction(llvm::Type* result, std::vector<llvm::Type*> parameters) {
    parameters.push_back(b_.getInt64Ty());
    llvm::Function* const function = llvm::Function::Create(
        llvm::FunctionType::get(result, parameters, false), llvm::Function::InternalLinkage, "", module_);
    function->addFnAttr(llvm::Attribute::NoUnwind);
    b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "", function));
    return function;
  }

  llvm::Function* NewPiece() {
    held_.clear();
    llvm::Function* const piece = NewFunction(b_.getVoidTy(), std::vector<llvm::Type*>(4, b_.getPtrTy()));
    for (int i = 0; i < 4; ++i) piece->addParamAttr(i, llvm::Attribute::NoAlias);
    return piece;
  }

  V Argument(int index) const { return b_.GetInsertBlock()->getParent()->getArg(index); }
  V AddressOf(Operation::Place place) {
    return b_.CreateConstInBoundsGEP1_64(b_.getDoubleTy(), Argument(place.space), place.offset);
  }

  V Read(Operation::Place place) {
    V& value = held_[{place.space, place.offset}].value;
    if (value != nullptr) return value;
    if (place.space != Operation::kConstants) return value = b_.CreateLoad(real_, AddressOf(place));
    return value = b_.CreateVectorSplat(real_->getNumElements(),
                                        b_.CreateLoad(b_.getDoubleTy(), AddressOf(place)));
  }

  // The scratch is only for what a later piece may read.
  void Write(Operation::Place place, V value, bool has_next_piece) {
    Held& held = held_[{place.space, place.offset}];
    if (held.store != nullptr) held.store->eraseFromParent();
    const bool stores = has_next_piece || place.space != Operation::kScratch;
    held = {value, stores ? b_.CreateStore(AsReal(value), AddressOf(place)) : nullptr};
  }

  V Real(double constant) const { return llvm::ConstantFP::get(real_, constant); }
  V AsReal(V x) { return x->getType() == real_ ? x : b_.CreateSelect(x, Real(1), Real(0)); }
  V AsTruth(V x) { return x->getType() == real_ ? b_.CreateFCmpUNE(x, Real(0)) : x; }

  V Apply(Op op, std::vector<V> x) {
    const bool is_logical = op >= Op::kNot;
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = is_logical || (op == Op::kSelect && i == 0) ? AsTruth(x[i]) : AsReal(x[i]);
    // clang-format off
    switch (op) {
      case Op::kInput: case Op::kDetach: case Op::kSkippable: return x[0];
      case Op::kSelect: return b_.CreateSelect(x[0], x[1], x[2]);
      case Op::kLess: return b_.CreateFCmpOLT(x[0], x[1]);
      case Op::kLessEqual: return b_.CreateFCmpOLE(x[0], x[1]);
      case Op::kEqual: return b_.CreateFCmpOEQ(x[0], x[1]);
      case Op::kNot: return b_.CreateNot(x[0]);
      case Op::kAnd: return b_.CreateAnd(x[0], x[1]);
      case Op::kOr: return b_.CreateOr(x[0], x[1]);
      case Op::kExp: case Op::kLog: case Op::kSin: case Op::kCos: case Op::kTanh:
        return ++elementary_ <= kMostInlined ? Compute(op, x) : Call(op, x);
      case Op::kLog10: case Op::kPow: case Op::kAtan2: return Call(op, x);
      default: return Compute(op, x);
    }
    // clang-format on
  }

  V Compute(Op op, std::span<const V> x) {
    if (op != Op::kLog) return arithmetic_.Apply(static_cast<ir::Op>(op), x);
    // An objective may meet subnormal numbers, which programs flush to zero.
    const V is_tiny = b_.CreateFCmpOLT(x[0], Real(DBL_MIN));
    const V normal = b_.CreateSelect(is_tiny, b_.CreateFMul(x[0], Real(0x1p64)), x[0]);
    return b_.CreateFSub(arithmetic_.Apply(ir::Op::kLog, {&normal, 1}),
                         b_.CreateSelect(is_tiny, Real(64 * std::numbers::ln2), Real(0)));
  }

  // For the C library's functions, where a lane that is not active would cost as much as one that is.
  V ComputeByLane(Op op, std::span<const V> x, V active) {
    const V result = NewLocal(b_, real_);
    b_.CreateStore(x[0], result);
    EmitCountedLoop(b_, b_.getInt64(0), active, [&](V lane) -> V {
      std::vector<V> scalars;
      for (const V operand : x) scalars.push_back(b_.CreateExtractElement(operand, lane));
      b_.CreateStore(Compute(op, scalars), b_.CreateGEP(b_.getDoubleTy(), result, lane));
      return nullptr;
    });
    return b_.CreateLoad(real_, result);
  }

  V Call(Op op, std::vector<V> x) {
    llvm::Function*& routine = routines_[op];
    if (routine == nullptr) {
      const llvm::IRBuilderBase::InsertPointGuard caller(b_);
      routine = NewFunction(real_, std::vector<llvm::Type*>(x.size(), real_));
      std::vector<V> own(x.size());
      for (int i = 0; i < Arity(op); ++i) own[i] = Argument(i);
      const bool by_lane = op == Op::kLog10 || op == Op::kPow || op == Op::kAtan2;
      b_.CreateRet(by_lane ? ComputeByLane(op, own, Argument(Arity(op))) : Compute(op, own));
    }
    x.push_back(Argument(4));
    return b_.CreateCall(routine, x);
  }

  struct Held {
    V value = nullptr;
    llvm::StoreInst* store = nullptr;
  };

  llvm::Module& module_;
  llvm::IRBuilder<> b_;
  Arithmetic arithmetic_;
  llvm::FixedVectorType* const real_;
  std::map<std::pair<int, int>, Held> held_;  // By place, in this piece.
  std::map<Op, llvm::Function*> routines_;
  int elementary_ = 0;
};

}  // namespace

absl::StatusOr<MachineCode> Compile(std::span<const Operation> code, InstructionSet set,
                                    const CompilerOptions& options, const std::string& digest,
                                    const Pace& pace) {
  return CompileForCpu(set, options, digest, pace, [&](llvm::Module& module, bool has_fma) {
    if (code.size() > kMostOptimized) module.addModuleFlag(llvm::Module::Override, kCompileQuickly, 1);
    return LineEmitter(module, LanesOf(set, DType::kFloat64), has_fma).Emit(code);
  });
}

}  // namespace pullback::codegen
