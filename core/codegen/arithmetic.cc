#include "core/codegen/arithmetic.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <cmath>
#include <map>
#include <numbers>
#include <vector>

namespace pullback::codegen {
namespace {

using ir::Op;
using V = llvm::Value*;

// 1 / first!, and then sign / (first + step)! and so on.
std::vector<double> InverseFactorials(int first, int step, int count, double sign) {
  std::vector<double> terms;
  terms.reserve(count);
  for (int i = 0; i < count; ++i)
    terms.push_back(std::pow(sign, i) / std::round(std::tgamma(first + i * step + 1)));
  return terms;
}

}  // namespace

llvm::AllocaInst* NewLocal(llvm::IRBuilder<>& builder, llvm::Type* type, int64_t count) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin())
      .CreateAlloca(count == 1 ? type : llvm::ArrayType::get(type, count));
}

void EmitCountedLoop(llvm::IRBuilder<>& b, V begin, V end, llvm::function_ref<V(V)> body, V step) {
  llvm::BasicBlock* const before = b.GetInsertBlock();
  auto* const head = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateBr(head);
  b.SetInsertPoint(head);
  llvm::PHINode* const counter = b.CreatePHI(begin->getType(), 2);
  counter->addIncoming(begin, before);
  const V goes_on = body(counter);
  const V next =
      b.CreateNSWAdd(counter, step != nullptr ? step : llvm::ConstantInt::get(counter->getType(), 1));
  counter->addIncoming(next, b.GetInsertBlock());
  auto* const after = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  const V has_more = b.CreateICmpSLT(next, end);
  b.CreateCondBr(goes_on == nullptr ? has_more : b.CreateAnd(has_more, goes_on), head, after);
  b.SetInsertPoint(after);
}

std::vector<V> EmitIf(llvm::IRBuilder<>& b, V condition, bool is_rare,
                      llvm::function_ref<std::vector<V>()> body, std::span<const V> otherwise) {
  llvm::BasicBlock* const before = b.GetInsertBlock();
  auto* const inside = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  auto* const after = llvm::BasicBlock::Create(b.getContext(), "", before->getParent());
  b.CreateCondBr(condition, inside, after,
                 is_rare ? llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights() : nullptr);
  b.SetInsertPoint(inside);
  std::vector<V> values = body();
  llvm::BasicBlock* const last = b.GetInsertBlock();
  b.CreateBr(after);
  b.SetInsertPoint(after);
  for (size_t i = 0; i < values.size(); ++i) {
    llvm::PHINode* const merged = b.CreatePHI(values[i]->getType(), 2);
    merged->addIncoming(values[i], last);
    merged->addIncoming(otherwise.empty() ? llvm::Constant::getNullValue(merged->getType()) : otherwise[i],
                        before);
    values[i] = merged;
  }
  return values;
}

V Arithmetic::Apply(Op op, std::span<const V> x) {
  static const std::map<Op, const char*> kElementary = {
      {Op::kExp, "exp"}, {Op::kLog, "log"},   {Op::kLog10, "log10"}, {Op::kSin, "sin"},
      {Op::kCos, "cos"}, {Op::kTanh, "tanh"}, {Op::kPow, "pow"},     {Op::kAtan2, "atan2"}};
  if (style_ == kGpu && kElementary.contains(op)) return CallLibdevice(kElementary.at(op), x);
  // clang-format off
  switch (op) {
    case Op::kNegate: return b_.CreateFNeg(x[0]);
    case Op::kAbs: return Abs(x[0]);
    case Op::kFloor: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x[0]);
    case Op::kSqrt: return b_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x[0]);
    case Op::kExp: return Exp(x[0]);
    case Op::kLog: return Log(x[0]);
    case Op::kLog10: return CallByLane("log10", x);
    case Op::kSin: return ShiftedSin(x[0], 0);
    case Op::kCos: return ShiftedSin(x[0], 1);
    case Op::kTanh: return Tanh(x[0]);
    case Op::kAdd: return b_.CreateFAdd(x[0], x[1]);
    case Op::kSubtract: return b_.CreateFSub(x[0], x[1]);
    case Op::kMultiply: return b_.CreateFMul(x[0], x[1]);
    case Op::kDivide: return b_.CreateFDiv(x[0], x[1]);
    case Op::kPow: return Pow(x[0], x[1]);
    case Op::kAtan2: return CallByLane("atan2", x);
    default: return Fma(x[0], x[1], x[2]);
  }
  // clang-format on
}

V Arithmetic::Fma(V a, V b, V c) {
  return style_ != kUnfused ? b_.CreateIntrinsic(llvm::Intrinsic::fma, {a->getType()}, {a, b, c})
                            : b_.CreateFAdd(b_.CreateFMul(a, b), c);
}

// NaN passes both comparisons by.
V Arithmetic::Clamp(V x, double most) {
  x = b_.CreateSelect(b_.CreateFCmpOGT(x, Like(x, most)), Like(x, most), x);
  return b_.CreateSelect(b_.CreateFCmpOLT(x, Like(x, -most)), Like(x, -most), x);
}

V Arithmetic::Bits(V x) {
  return b_.CreateBitCast(x, x->getType()->getWithNewType(b_.getIntNTy(IsDouble(x) ? 64 : 32)));
}

// Estrin's scheme, whose chain of dependence is short.
V Arithmetic::Polynomial(V x, std::span<const double> coefficients) {
  std::vector<V> terms;
  for (const double coefficient : coefficients) terms.push_back(Like(x, coefficient));
  for (; terms.size() > 1; x = b_.CreateFMul(x, x)) {
    for (size_t i = 0; i < terms.size(); i += 2)
      terms[i / 2] = i + 1 < terms.size() ? Fma(terms[i + 1], x, terms[i]) : terms[i];
    terms.resize((terms.size() + 1) / 2);
  }
  return terms[0];
}

std::pair<V, V> Arithmetic::ReduceExp(V x) {
  const bool wide = IsDouble(x);
  // Adding this leaves the nearest whole number in the lowest bits.
  const V shifter = Like(x, wide ? 0x1.8p52 : 0x1.8p23);
  const V shifted = Fma(x, Like(x, std::numbers::log2e), shifter);
  const V n = b_.CreateFSub(shifted, shifter);
  // log 2 in two parts, of which the first is short enough for an exact product.
  const V r = Fma(n, Like(x, wide ? -0x1.a39ef35793c76p-33 : -0x1.7f7d1cp-20),
                  Fma(n, Like(x, wide ? -0x1.62e42feep-1 : -0x1.62e4p-1), x));
  return {Fma(b_.CreateFMul(r, r), Polynomial(r, InverseFactorials(2, 1, wide ? 12 : 6, 1)), r),
          b_.CreateSub(Bits(shifted), Bits(shifter))};
}

V Arithmetic::PowerOfTwo(V n, V like) {
  return b_.CreateBitCast(b_.CreateAdd(b_.CreateShl(n, IsDouble(like) ? 52 : 23), Bits(Like(like, 1))),
                          like->getType());
}

// The power of two is taken in halves, so that the product overflows and underflows as it should.
V Arithmetic::Exp(V x) {
  const auto [m, n] = ReduceExp(Clamp(x, IsDouble(x) ? 800 : 110));
  const V half = b_.CreateAShr(n, 1);
  const V first = PowerOfTwo(half, x);
  return b_.CreateFMul(Fma(m, first, first), PowerOfTwo(b_.CreateSub(n, half), x));
}

// (e²ˣ − 1) / (e²ˣ + 1). Past the clamp it is ±1.
V Arithmetic::Tanh(V x) {
  const auto [m, n] = ReduceExp(Clamp(b_.CreateFAdd(x, x), 40));
  const V power = PowerOfTwo(n, x);
  const V grown = Fma(power, m, b_.CreateFSub(power, Like(x, 1)));
  return b_.CreateFDiv(grown, b_.CreateFAdd(grown, Like(x, 2)));
}

// x = 2^n m with m from √½ to √2, and log m = 2 artanh((m − 1) / (m + 1)).
V Arithmetic::Log(V x) {
  const bool wide = IsDouble(x);
  const int fraction_bits = wide ? 52 : 23;
  const V n = b_.CreateAShr(b_.CreateSub(Bits(x), Bits(Like(x, std::sqrt(0.5)))), fraction_bits);
  const V m = b_.CreateBitCast(b_.CreateSub(Bits(x), b_.CreateShl(n, fraction_bits)), x->getType());
  const V s = b_.CreateFDiv(b_.CreateFSub(m, Like(x, 1)), b_.CreateFAdd(m, Like(x, 1)));
  const V square = b_.CreateFMul(s, s);
  std::vector<double> coefficients;
  for (int odd = 3; odd <= (wide ? 21 : 9); odd += 2) coefficients.push_back(2.0 / odd);
  const V series = Fma(b_.CreateFMul(s, square), Polynomial(square, coefficients), b_.CreateFAdd(s, s));
  const V exponent = b_.CreateSIToFP(b_.CreateTrunc(n, n->getType()->getWithNewBitWidth(32)), x->getType());
  V result = Fma(exponent, Like(x, std::numbers::ln2), series);
  result = b_.CreateSelect(b_.CreateFCmpOLT(x, Like(x, HUGE_VAL)), result, x);
  return b_.CreateSelect(
      b_.CreateFCmpOGT(x, Like(x, 0)), result,
      b_.CreateSelect(b_.CreateFCmpOEQ(x, Like(x, 0)), Like(x, -HUGE_VAL), Like(x, std::nan(""))));
}

// Only the C library's is exact for whole powers, and takes a negative base.
V Arithmetic::Pow(V a, V b) {
  auto* const constant = llvm::dyn_cast<llvm::Constant>(b);
  auto* const exponent = llvm::dyn_cast_or_null<llvm::ConstantFP>(
      constant != nullptr && b->getType()->isVectorTy() ? constant->getSplatValue() : constant);
  if (exponent == nullptr || exponent->getValue().isInteger()) return CallByLane("pow", std::array{a, b});
  return Exp(b_.CreateFMul(b, Log(a)));
}

// sin(x + quarters · π/2). A sine and a cosine of one angle share all but the end.
V Arithmetic::ShiftedSin(V x, int quarters) {
  const bool wide = IsDouble(x);
  const V shifter = Like(x, wide ? 0x1.8p52 : 0x1.8p23);
  const V shifted = Fma(x, Like(x, 2 / std::numbers::pi), shifter);
  const V n = b_.CreateFSub(shifted, shifter);
  // π/2 in three parts, of which the first two are short enough for exact products.
  V r = x;
  for (const double part : wide ? std::array{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69}
                                : std::array{0x1.92p0, 0x1.fb4p-12, 0x1.4442d18p-24})
    r = Fma(n, Like(x, -part), r);
  const V square = b_.CreateFMul(r, r);
  const V sine = Fma(b_.CreateFNeg(b_.CreateFMul(r, square)),
                     Polynomial(square, InverseFactorials(3, 2, wide ? 8 : 4, -1)), r);
  const V cosine =
      Fma(b_.CreateFNeg(square), Polynomial(square, InverseFactorials(2, 2, wide ? 8 : 5, -1)), Like(x, 1));
  const V quadrant = b_.CreateAdd(Bits(shifted), llvm::ConstantInt::get(Bits(x)->getType(), quarters));
  const V chosen = b_.CreateSelect(b_.CreateIsNotNull(b_.CreateAnd(quadrant, 1)), cosine, sine);
  const V near =
      b_.CreateSelect(b_.CreateIsNotNull(b_.CreateAnd(quadrant, 2)), b_.CreateFNeg(chosen), chosen);
  const V is_far = b_.CreateFCmpOGT(Abs(x), Like(x, wide ? 1e6 : 6e3));
  return EmitIf(
      b_, is_far->getType()->isVectorTy() ? b_.CreateOrReduce(is_far) : is_far, true,
      [&] {
        return std::vector{
            b_.CreateSelect(is_far, CallByLane(quarters == 0 ? "sin" : "cos", std::array{x}), near)};
      },
      std::array{near})[0];
}

V Arithmetic::CallLibdevice(const char* name, std::span<const V> x) {
  const std::vector<llvm::Type*> parameters(x.size(), x[0]->getType());
  llvm::CallInst* const call = b_.CreateCall(b_.GetInsertBlock()->getModule()->getOrInsertFunction(
                                                 std::string("__nv_") + name + (IsDouble(x[0]) ? "" : "f"),
                                                 llvm::FunctionType::get(x[0]->getType(), parameters, false)),
                                             {x.data(), x.size()});
  // So that one whose result is not used is dropped.
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  return call;
}

V Arithmetic::CallByLane(const char* name, std::span<const V> x) {
  llvm::Type* const type = x[0]->getType();
  llvm::Type* const real = type->getScalarType();
  const std::vector<llvm::Type*> parameters(x.size(), b_.getDoubleTy());
  const llvm::FunctionCallee function = b_.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(b_.getDoubleTy(), parameters, false));
  std::vector<V> locals;
  for (const V operand : x) b_.CreateStore(operand, locals.emplace_back(NewLocal(b_, type)));
  const unsigned lanes = type->isVectorTy() ? llvm::cast<llvm::FixedVectorType>(type)->getNumElements() : 1;
  EmitCountedLoop(b_, b_.getInt64(0), b_.getInt64(lanes), [&](V lane) -> V {
    std::vector<V> arguments;
    arguments.reserve(locals.size());
    for (const V local : locals)
      arguments.push_back(
          b_.CreateFPCast(b_.CreateLoad(real, b_.CreateGEP(real, local, lane)), b_.getDoubleTy()));
    llvm::CallInst* const call = b_.CreateCall(function, arguments);
    call->addFnAttr(llvm::Attribute::NoBuiltin);
    b_.CreateStore(b_.CreateFPCast(call, real), b_.CreateGEP(real, locals[0], lane));
    return nullptr;
  });
  return b_.CreateLoad(type, locals[0]);
}

}  // namespace pullback::codegen
