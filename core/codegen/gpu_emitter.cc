// The kernel's frame, the code of one thread, and faults.

#include "core/codegen/gpu_emitter.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <algorithm>
#include <cstddef>

#include "core/runtime/call.h"

namespace pullback::codegen {
namespace {

using ir::Instruction;
using ir::Op;
using runtime::Call;
using runtime::GpuFault;

constexpr int kGlobalMemory = 1;
constexpr int kSharedMemory = 3;
constexpr int kFuelBits = 20;
constexpr int64_t kCostOfBarriers = 1000;

}  // namespace

GpuEmitter::GpuEmitter(const ir::Function& function, const runtime::GpuCode& code, int architecture,
                       llvm::Module& module)
    : Emitter(function, module, code.dtype, 1, Arithmetic::kGpu),
      code_(code),
      architecture_(architecture),
      module_(module),
      written_(ir::Effects(function.body).writes),
      global_(b_.getPtrTy(kGlobalMemory)) {}

GpuEmitter::V GpuEmitter::Pointer(runtime::GpuArgument argument, V offset) {
  return b_.CreatePtrAdd(b_.CreateIntToPtr(Argument(argument), global_), offset);
}

GpuEmitter::V GpuEmitter::Offset(V pointer, int64_t bytes) { return b_.CreatePtrAdd(pointer, Int(bytes)); }

GpuEmitter::V GpuEmitter::Special(llvm::Intrinsic::ID id) {
  return b_.CreateZExt(b_.CreateIntrinsic(id, {}, {}), b_.getInt64Ty());
}

// For the accesses to memory that LLVM cannot write.
GpuEmitter::V GpuEmitter::Ptx(const std::string& instruction, llvm::Type* result, const Vs& operands) {
  const auto register_of = [](llvm::Type* type) {
    return type->isFloatTy() ? "f," : type->isDoubleTy() ? "d," : type->isIntegerTy(32) ? "r," : "l,";
  };
  std::string constraints = result->isVoidTy() ? "" : std::string("=") + register_of(result);
  std::vector<llvm::Type*> types;
  for (const V operand : operands) constraints += register_of(types.emplace_back(operand->getType()));
  return b_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), instruction,
                                            constraints + "~{memory}", true),
                       operands);
}

void GpuEmitter::When(V condition, bool is_rare, llvm::function_ref<void()> body) {
  EmitIf(b_, condition, is_rare, [&] {
    body();
    return Vs{};
  });
}

// A function of the module, which is written when it is first asked for.
llvm::Function* GpuEmitter::Routine(const char* name, const Vs& arguments,
                                    llvm::function_ref<void(const Vs&)> body) {
  if (llvm::Function* const known = module_.getFunction(name)) return known;
  std::vector<llvm::Type*> types;
  for (const V argument : arguments) types.push_back(argument->getType());
  auto* const routine = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), types, false),
                                               llvm::Function::InternalLinkage, name, module_);
  routine->addFnAttr(llvm::Attribute::NoUnwind);
  const llvm::IRBuilderBase::InsertPointGuard guard(b_);
  b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "", routine));
  Vs own;
  for (llvm::Argument& argument : routine->args()) own.push_back(&argument);
  body(own);
  b_.CreateRetVoid();
  return routine;
}

llvm::Function* GpuEmitter::EmitKernel() {
  using enum runtime::GpuArgument;
  const std::vector<llvm::Type*> types(kPlaces + 2 * code_.placed.size(), b_.getInt64Ty());
  kernel_ = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), types, false),
                                   llvm::Function::ExternalLinkage, "", module_);
  kernel_->addFnAttr(llvm::Attribute::NoUnwind);
  kernel_->addFnAttr(llvm::Attribute::Convergent);
  b_.SetInsertPoint(llvm::BasicBlock::Create(b_.getContext(), "", kernel_));
  deadline_ = b_.CreateAdd(Special(llvm::Intrinsic::nvvm_read_ptx_sreg_globaltimer),
                           Int(runtime::kMaxLaunchNanoseconds));
  const V block = Special(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
  const V blocks = Special(llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_x);
  const V in_block = Special(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
  const V thread = b_.CreateAdd(b_.CreateMul(block, Int(code_.block_threads)), in_block);
  const V workgroup_blocks = code_.in_one_block ? Int(1) : Argument(kWorkgroupBlocks);
  workgroup_threads_ = code_.runs_alone ? Int(1) : b_.CreateMul(workgroup_blocks, Int(code_.block_threads));
  workgroup_ = code_.runs_alone ? thread : b_.CreateUDiv(block, workgroup_blocks);
  rank_ = code_.runs_alone
              ? Int(0)
              : b_.CreateAdd(b_.CreateMul(b_.CreateURem(block, workgroup_blocks), Int(code_.block_threads)),
                             in_block);
  const V workgroups = code_.runs_alone ? b_.CreateMul(blocks, Int(code_.block_threads))
                                        : b_.CreateUDiv(blocks, workgroup_blocks);
  lane_ = b_.CreateURem(workgroup_, Int(code_.members));
  if (code_.on_chip_bytes > 0) {
    auto* const type = llvm::ArrayType::get(b_.getInt8Ty(), code_.on_chip_bytes);
    auto* const memory = llvm::cast<llvm::GlobalVariable>(module_.getOrInsertGlobal(kOnChipName, type, [&] {
      return new llvm::GlobalVariable(module_, type, false, llvm::GlobalValue::InternalLinkage,
                                      llvm::UndefValue::get(type), kOnChipName, nullptr,
                                      llvm::GlobalValue::NotThreadLocal, kSharedMemory);
    }));
    memory->setAlignment(llvm::Align(16));
    on_chip_ = memory;
  }
  control_ = code_.has_control_on_chip
                 ? on_chip_
                 : Pointer(kControl, b_.CreateMul(workgroup_, Int(code_.control_bytes)));
  if (code_.has_control_on_chip) {
    Share(code_.control_bytes / 8, [&](V word) -> V {
      b_.CreateStore(Int(0), b_.CreateGEP(b_.getInt64Ty(), control_, word));
      return nullptr;
    });
  }
  scratch_ = Pointer(kScratch,
                     b_.CreateMul(b_.CreateUDiv(workgroup_, Int(code_.members)), Int(code_.scratch_bytes)));
  const V row_bytes = b_.CreateMul(Argument(kStackThreads), Int(8));
  thread_stack_ = {Pointer(kStacks, b_.CreateMul(thread, Int(8))), row_bytes, Argument(kThreadDepth)};
  leader_stack_ = {
      Pointer(kStacks, b_.CreateAdd(b_.CreateMul(row_bytes, Argument(kThreadDepth)),
                                    b_.CreateMul(workgroup_, b_.CreateMul(Argument(kLeaderDepth), Int(8))))),
      Int(8), Argument(kLeaderDepth)};
  const auto member = [&](V number) -> V {
    group_ = b_.CreateUDiv(number, Int(code_.members));
    fault_ = Pointer(kFaults, b_.CreateMul(number, Int(sizeof(GpuFault))));
    EmitMember();
    return nullptr;
  };
  When(b_.CreateICmpSLT(workgroup_, Argument(kMembers)), false, [&] {
    StartBarriers();
    EmitCountedLoop(b_, workgroup_, Argument(kMembers), member, workgroups);
  });
  b_.CreateRetVoid();
  return kernel_;
}

GpuEmitter::V GpuEmitter::Invariant(llvm::LoadInst* load) {
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(load->getContext(), {}));
  return load;
}

GpuEmitter::V GpuEmitter::CallField(V call, size_t offset, llvm::Type* type) {
  const V start = Pointer(runtime::kCalls, b_.CreateMul(call, Int(sizeof(Call))));
  return Invariant(b_.CreateLoad(type, Offset(start, static_cast<int64_t>(offset))));
}

// A member that fails goes on to the launch's end, which is as safe as to go on to the step's. To look for a
// fault after each step would cost as much as a barrier.
void GpuEmitter::EmitMember() {
  using enum runtime::GpuArgument;
  const V place = b_.CreateAdd(b_.CreateMul(group_, Argument(kStateBytes)), lane_);
  // A faster thread may have failed in this launch already, and the whole workgroup must decide alike.
  const V serial = FirstSerial();
  const V is_sound = b_.CreateOr(b_.CreateIsNull(serial), b_.CreateICmpSGE(serial, Argument(kSerial)));
  const V advances = b_.CreateIsNotNull(CallField(Int(0), offsetof(Call, advances), b_.getInt8Ty()));
  const V marks = b_.CreateAnd(b_.CreateIsNull(rank_), advances);
  const auto mark = [&](V state, V lives) -> V {
    b_.CreateStore(b_.CreateZExt(lives, b_.getInt8Ty()), b_.CreatePtrAdd(state, place));
    return nullptr;
  };
  const V is_alive = NewVariable(b_.getFalse());
  MoveOnChip(true);
  // A call's words are loaded during the one before, so that nothing waits for them.
  const auto load_call = [&](V call) {
    Vs words;
    for (size_t offset = 0; offset < offsetof(Call, advances); offset += 8)
      words.push_back(CallField(call, offset, b_.getInt64Ty()));
    return words;
  };
  Vs ahead;
  for (const V word : load_call(Int(0))) ahead.push_back(NewVariable(word));
  EmitCountedLoop(b_, Int(0), Argument(kCallCount), [&](V call) -> V {
    serial_ = b_.CreateAdd(Argument(kSerial), call);
    Vs words = load_call(b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, b_.CreateAdd(call, Int(1)),
                                                  b_.CreateSub(Argument(kCallCount), Int(1))));
    for (size_t i = 0; i < words.size(); ++i)
      b_.CreateStore(std::exchange(words[i], Read(ahead[i])), ahead[i]);
    StartCall(words);
    const V from = blocks_.at(ir::Role::kState);
    const V to = blocks_.at(ir::Role::kNextState);
    // Only on the way back does a member come to life.
    When(b_.CreateAnd(b_.CreateNot(Read(is_alive)),
                      b_.CreateOr(b_.CreateIsNull(call), b_.CreateNot(advances))),
         true, [&] {
           const V deciding = b_.CreateSelect(b_.CreateOr(advances, b_.CreateIsNull(to)), from, to);
           const V was_alive =
               b_.CreateIsNotNull(b_.CreateLoad(b_.getInt8Ty(), b_.CreatePtrAdd(deciding, place)));
           b_.CreateStore(b_.CreateAnd(was_alive, is_sound), is_alive);
         });
    When(marks, false, [&] { mark(to, Read(is_alive)); });
    When(Read(is_alive), false, [&] { EmitCall(); });
    return nullptr;
  });
  Settle();
  MoveOnChip(false);
  When(b_.CreateAnd(marks, Read(is_alive)), false, [&] {
    const V failed = b_.CreateSub(FirstSerial(), Argument(kSerial));
    When(b_.CreateIsNotNeg(failed), true, [&] {
      EmitCountedLoop(b_, failed, Argument(kCallCount), [&](V call) {
        return mark(CallField(call, offsetof(Call, to), global_), b_.getFalse());
      });
    });
  });
}

void GpuEmitter::StartCall(const Vs& words) {
  step_ = words[0];
  for (size_t i = 0; i < function_.body.parameters.size(); ++i) {
    const ir::Value parameter = function_.body.parameters[i];
    values_[parameter] = {Convert(b_.CreateBitCast(words[i], SlotType(parameter)), TypeOf(parameter))};
  }
  for (const auto& [role, offset] : {std::pair{ir::Role::kState, offsetof(Call, from)},
                                     {ir::Role::kNextState, offsetof(Call, to)},
                                     {ir::Role::kResiduals, offsetof(Call, residuals)}})
    blocks_[role] = b_.CreateIntToPtr(words[offset / 8], global_);
}

void GpuEmitter::EmitCall() {
  is_opening_ = true;
  StartChecks();
  is_running_ = NewVariable(b_.getTrue());
  fuel_ = NewVariable(Int(int64_t{1} << kFuelBits));
  polls_left_ =
      NewVariable(b_.CreateTrunc(b_.CreateLShr(Argument(runtime::kThreadWork), kFuelBits), b_.getInt32Ty()));
  for (Stack* stack : {&thread_stack_, &leader_stack_}) stack->top = NewVariable(Int(0));
  element_ = Int(-1);
  EmitInWorkgroup(function_.body);
  SettleCall();
}

void GpuEmitter::Emit(const ir::Block& block) {
  if (in_thread_) return EmitInThread(block.body);
  may_overlap_ = may_overlap_ && !is_opening_;
  EmitInWorkgroup(block);
  Settle();
}

void GpuEmitter::EmitInThread(std::span<const Instruction> instructions) {
  Backlog backlog;
  for (auto at = instructions.begin(); at != instructions.end();) {
    if (at->op == Op::kPush || at->op == Op::kPop) {
      const auto end =
          std::find_if(at, instructions.end(), [&](const Instruction& next) { return next.op != at->op; });
      EmitStack({std::exchange(at, end), end});
      continue;
    }
    const Instruction& instruction = *at++;
    const bool checks =
        instruction.op == Op::kCheck || (instruction.op == Op::kIndex && instruction.site >= 0);
    may_overlap_ = may_overlap_ && !(checks && is_opening_ && run_ == kAdd);
    if (EmitLocal(instruction)) continue;
    if (instruction.op == Op::kIf) {
      EmitUniformIf(instruction, Get(instruction.operands[0]).value);
    } else if (instruction.op == Op::kLoop) {
      Scatter(backlog);
      EmitLoop(instruction, false);
    } else {
      EmitAccess(instruction, backlog);
    }
  }
  Scatter(backlog);
}

void GpuEmitter::EmitLoop(const Instruction& loop, bool by_workgroup) {
  const ir::Block& body = loop.blocks[0];
  const bool is_wide =
      TypeOf(body.parameters[0])->isIntegerTy(64) || TypeOf(loop.operands[0])->isIntegerTy(64);
  llvm::Type* const counter = b_.getIntNTy(is_wide ? 64 : 32);
  const V count = Convert(Get(loop.operands[0]).value, counter);
  const V zero = llvm::ConstantInt::get(counter, 0);
  const V one = llvm::ConstantInt::get(counter, 1);
  Vs carried;
  for (size_t i = 0; i < loop.operands.size(); ++i)
    carried.push_back(
        NewVariable(Convert(i == 0 ? zero : Get(loop.operands[i]).value, TypeOf(loop.results[i]))));
  if (by_workgroup) may_overlap_ = may_overlap_ && !is_opening_;
  const auto may_go_on = [&] { return by_workgroup ? WorkgroupGoesOn() : Read(is_running_); };
  // After a failure the stack is not whole.
  const V starts = b_.CreateAnd(b_.CreateICmpSGT(count, zero), loop.backward ? may_go_on() : b_.getTrue());
  if (by_workgroup) unsettled_.insert({kSlots, false});
  const Touches before = unsettled_;
  When(starts, false, [&] {
    EmitCountedLoop(b_, zero, count, [&](V done) {
      const V iteration = loop.backward ? b_.CreateSub(b_.CreateSub(count, one), done) : done;
      values_[body.parameters[0]] = {Convert(iteration, TypeOf(body.parameters[0]))};
      for (size_t i = 1; i < carried.size(); ++i) values_[body.parameters[i]] = {Read(carried[i])};
      Emit(body);
      for (size_t i = 0; i < carried.size(); ++i)
        b_.CreateStore(
            Convert(i == 0 ? b_.CreateAdd(done, one) : Get(body.yields[i]).value, TypeOf(loop.results[i])),
            carried[i]);
      // The loops inside a workgroup's loop are charged by themselves.
      Charge(Int(by_workgroup && !code_.runs_alone ? kCostOfBarriers : schedule::CostOf(body)));
      return b_.CreateAnd(may_go_on(), Get(body.yields[0]).value);
    });
  });
  unsettled_ = before;
  ReportEarlyEnd(loop.site, Read(carried[0]));
  for (size_t i = 0; i < carried.size(); ++i) values_[loop.results[i]] = {Read(carried[i])};
}

// Of the call in which the member has failed, or 0.
GpuEmitter::V GpuEmitter::FirstSerial() {
  return b_.CreateLoad(b_.getInt64Ty(), Offset(fault_, offsetof(GpuFault, serial)), true);
}

// `key` is the offset of one in GpuFault.
void GpuEmitter::Fail(size_t key, int place, V element, V site, V value) {
  const V where = b_.CreateOr(b_.CreateZExt(b_.CreateTrunc(element, b_.getInt32Ty()), b_.getInt64Ty()),
                              Int(int64_t{std::min(place, GpuFault::kLastPlace)} << GpuFault::kElementBits));
  const Vs arguments = {fault_, serial_, step_, Int(static_cast<int64_t>(key)), where, site, value};
  const auto record = [&](const Vs& x) {
    const V first = b_.CreateLoad(b_.getInt64Ty(), Offset(x[0], offsetof(GpuFault, serial)), true);
    When(b_.CreateOr(b_.CreateIsNull(first), b_.CreateICmpEQ(first, x[1])), false, [&] {
      b_.CreateStore(x[1], Offset(x[0], offsetof(GpuFault, serial)), true);
      b_.CreateStore(x[2], Offset(x[0], offsetof(GpuFault, step)), true);
      V word = b_.CreatePtrAdd(x[0], x[3]);
      for (const V part :
           {b_.CreateAdd(x[5], b_.getInt32(1)), b_.CreateLShr(x[6], 16), b_.CreateAnd(x[6], 0xFFFF)}) {
        const V whole =
            b_.CreateOr(b_.CreateShl(x[4], GpuFault::kPartBits), b_.CreateZExt(part, b_.getInt64Ty()));
        b_.CreateAtomicRMW(llvm::AtomicRMWInst::UMax, word, b_.CreateNot(whole), {},
                           llvm::AtomicOrdering::Monotonic);
        word = Offset(word, 8);
      }
    });
  };
  b_.CreateCall(Routine("fail", arguments, record), arguments);
  b_.CreateStore(b_.getFalse(), is_running_);
}

void GpuEmitter::Cut(runtime::Fault::Kind kind) {
  may_overlap_ = may_overlap_ && !is_opening_;
  ReportFaults();
  When(Read(is_running_), false,
       [&] { Fail(offsetof(GpuFault, cut), place_, Int(0), b_.getInt32(0), b_.getInt32(kind)); });
}

// What follows a thread's first fault may be its consequence.
void GpuEmitter::ReportFaults() {
  // The second run finds them again.
  if (run_ == kMeasure && !code_.counts_work) return ForgetFaults();
  When(b_.CreateAnd(b_.CreateNot(Read(is_sound_)), Read(is_running_)), true,
       [&] { Fail(offsetof(GpuFault, check), place_, element_, Read(fault_site_), Read(fault_value_)); });
  ForgetFaults();
}

void GpuEmitter::Charge(V cost) {
  if (!code_.counts_work) return;
  const V left = b_.CreateSub(Read(fuel_), cost);
  b_.CreateStore(left, fuel_);
  When(b_.CreateIsNeg(left), true, [&] {
    b_.CreateStore(b_.CreateAnd(left, (int64_t{1} << kFuelBits) - 1), fuel_);
    const V polls = b_.CreateAdd(Read(polls_left_), Convert(b_.CreateAShr(left, kFuelBits), b_.getInt32Ty()));
    b_.CreateStore(polls, polls_left_);
    ReportFaults();
    const V is_late = b_.CreateICmpSGT(Special(llvm::Intrinsic::nvvm_read_ptx_sreg_globaltimer), deadline_);
    When(b_.CreateOr(b_.CreateIsNeg(polls), is_late), true, [&] { Cut(runtime::Fault::kWork); });
    b_.CreateStore(b_.CreateAnd(Read(is_running_), b_.CreateIsNull(FirstSerial())), is_running_);
  });
}

// Of the loops that were running, the one at fault is likely the one that went on longest.
void GpuEmitter::ReportEarlyEnd(int site, V iterations) {
  When(b_.CreateNot(Read(is_running_)), true, [&] {
    Fail(offsetof(GpuFault, longest), 0, b_.CreateNot(Convert(iterations, b_.getInt64Ty())),
         b_.getInt32(site), b_.getInt32(0));
  });
}

}  // namespace pullback::codegen
