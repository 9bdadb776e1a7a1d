#ifndef PULLBACK_CORE_SCHEDULE_SOLVER_WRITER_H_
#define PULLBACK_CORE_SCHEDULE_SOLVER_WRITER_H_

// Writes numerical methods as IR, on vectors of one length that are row-major.

#include <cmath>
#include <utility>
#include <vector>

#include "core/ir/rewriter.h"

namespace pullback::schedule {

// A value with operators.
struct Term {
  ir::Builder* builder;
  ir::Value value;

  Term Like(double constant) const {
    return {builder, builder->Constant(builder->function()[value].type, constant)};
  }
  Term Apply(ir::Op op) const { return {builder, builder->Pure(op, value)}; }
  Term Apply(ir::Op op, Term other) const { return {builder, builder->Pure(op, value, other.value)}; }
  Term Select(Term a, Term b) const {
    return {builder, builder->Pure(ir::Op::kSelect, value, a.value, b.value)};
  }
  Term Abs() const { return Apply(ir::Op::kAbs); }
  Term IsFinite() const { return Abs() < Like(INFINITY); }
  Term IsPositive() const { return Like(0) < *this; }

  Term operator-() const { return Apply(ir::Op::kNegate); }
  Term operator~() const { return Apply(ir::Op::kNot); }
  Term operator+(Term other) const { return Apply(ir::Op::kAdd, other); }
  Term operator-(Term other) const { return Apply(ir::Op::kSubtract, other); }
  Term operator*(Term other) const { return Apply(ir::Op::kMultiply, other); }
  Term operator/(Term other) const { return Apply(ir::Op::kDivide, other); }
  Term operator<(Term other) const { return Apply(ir::Op::kLess, other); }
  Term operator<=(Term other) const { return Apply(ir::Op::kLessEqual, other); }
  Term operator&(Term other) const { return Apply(ir::Op::kAnd, other); }
  Term operator|(Term other) const { return Apply(ir::Op::kOr, other); }
  Term operator+(double other) const { return *this + Like(other); }
  Term operator*(double other) const { return *this * Like(other); }
  Term operator<(double other) const { return *this < Like(other); }
};

using Terms = std::vector<Term>;

// For one solve.
class SolverWriter {
 public:
  SolverWriter(ir::Builder& builder, const ir::Instruction& solve, double epsilon)
      : b_(builder), function_(builder.function()), solve_(solve), epsilon_(epsilon) {}

 protected:
  using Element = absl::FunctionRef<Term(Term index)>;

  // Scaled, so that no square overflows or vanishes.
  Term Norm(int vector) {
    const Term scale = Sum([&](Term e) { return Get(vector, {e}).Abs(); });
    const Term divisor = scale.IsPositive().Select(scale, Real(1));
    const auto square = [&](Term e) { return Get(vector, {e}) / divisor * (Get(vector, {e}) / divisor); };
    return scale * Sum(square).Apply(ir::Op::kSqrt);
  }

  Term Sum(Element term) {
    Zero(sum_);
    ForEach([&](Term e) { b_.Write(ir::Op::kAccumulate, sum_, {}, term(e).value); });
    return Get(sum_, {});
  }

  // From the elements' row-major offsets.
  void Fill(int array, Element element) {
    const Shape shape = function_.arrays[array].shape;
    b_.Parallel(
        shape,
        [&](const ir::Values& indices) {
          Term offset = Int(0);
          for (size_t axis = 0; axis < shape.size(); ++axis)
            offset = offset * Int(shape[axis]) + Of(indices[axis]);
          b_.Write(ir::Op::kStore, array, indices, element(offset).value);
        },
        solve_.site);
  }

  void Flatten(int vector, int array) {
    const Shape shape = function_.arrays[array].shape;
    Fill(vector, [&](Term e) {
      Terms indices(shape.size());
      for (size_t axis = shape.size(); axis-- > 0; e = e.Apply(ir::Op::kFloorDivide, Int(shape[axis])))
        indices[axis] = axis == 0 ? e : e.Apply(ir::Op::kModulo, Int(shape[axis]));
      return Get(array, indices);
    });
  }

  void ForEach(absl::FunctionRef<void(Term index)> body) {
    b_.Parallel({unknowns_}, [&](const ir::Values& indices) { body(Of(indices[0])); }, solve_.site);
  }

  // `body` returns whether to go on, and then the carried values, whose last are returned.
  Terms Repeat(Term count, const Terms& first, absl::FunctionRef<Terms(Term, const Terms& carried)> body) {
    ir::Values parameters = {b_.Counter(count.value)};
    for (const Term& term : first) parameters.push_back(b_.Parameter(function_[term.value].type));
    ir::Values yields;
    ir::Block block = b_.Build([&] { yields = ValuesOf(body(Of(parameters[0]), Of(parameters, 1))); });
    block.parameters = parameters;
    block.yields = yields;
    return Of(b_.Loop(count.value, ValuesOf(first), std::move(block), solve_.site), 1);
  }

  void Times(Term count, absl::FunctionRef<void(Term index)> body) {
    Repeat(count, {}, [&](Term index, const Terms& /*carried*/) {
      body(index);
      return Terms{Bool(true)};
    });
  }

  void When(Term condition, absl::FunctionRef<void()> body) {
    When(condition, {}, [&] {
      body();
      return Terms{};
    });
  }

  Terms When(Term condition, const Terms& otherwise, absl::FunctionRef<Terms()> body) {
    ir::Values yields;
    ir::Block block = b_.Branch(condition.value, true, [&] { yields = ValuesOf(body()); });
    block.yields = yields;
    return Of(b_.If(condition.value, std::move(block), {.yields = ValuesOf(otherwise)}), 0);
  }

  void Require(Term condition, ir::SolveFailure failure) { b_.Check(condition.value, solve_.site + failure); }
  Term Get(int array, const Terms& indices) { return Of(b_.Load(array, ValuesOf(indices))); }
  void Set(int array, const Terms& indices, Term term) {
    b_.Write(ir::Op::kStore, array, ValuesOf(indices), term.value);
  }
  void Zero(int array) { b_.Append({.op = ir::Op::kZero, .arrays = {array}}); }
  static Term Max(Term a, Term b) { return (a < b).Select(b, a); }
  Term Real(double constant) { return Of(b_.Real(constant)); }
  Term Int(int64_t constant) { return Of(b_.Int(constant)); }
  Term Bool(bool constant) { return Of(b_.Bool(constant)); }
  Term Of(ir::Value value) { return {&b_, value}; }
  Terms Of(const ir::Values& values, size_t first) {
    Terms terms;
    for (size_t i = first; i < values.size(); ++i) terms.push_back(Of(values[i]));
    return terms;
  }
  int NewArray(const char* name, const Shape& shape) {
    return function_.AddArray(
        {.name = name, .shape = shape, .is_adjoint = function_.arrays[solve_.arrays[0]].is_adjoint});
  }

  static ir::Values ValuesOf(const Terms& terms) {
    ir::Values values;
    for (const Term& term : terms) values.push_back(term.value);
    return values;
  }

  ir::Builder& b_;
  ir::Function& function_;
  const ir::Instruction& solve_;
  const double epsilon_;
  const int64_t unknowns_ = ElementCount(function_.arrays[solve_.arrays[0]].shape);

 private:
  const int sum_ = NewArray("sum", {});
};

}  // namespace pullback::schedule

#endif  // PULLBACK_CORE_SCHEDULE_SOLVER_WRITER_H_
