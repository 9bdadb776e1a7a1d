#ifndef PULLBACK_CORE_LANGUAGE_LOWERING_H_
#define PULLBACK_CORE_LANGUAGE_LOWERING_H_

// The walk of a program's tree that writes its IR. Each group of methods has a file of its own.

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/errors.h"
#include "core/language/lower.h"
#include "core/language/object.h"
#include "core/scene/linkage.h"

namespace pullback::language {

// Thrown inside the walk, and caught in lower.cc.
struct Refusal {
  absl::Status status;
};

// The functions that are written in the language itself.
const std::map<std::string, Statement>& Prelude();

class Lowering {
 public:
  // With no problem, only constants have values.
  Lowering(const Program& program, const Problem* problem, ir::Function& function, std::vector<Site>& sites)
      : program_(program),
        problem_(problem),
        declarations_(program.arrays),
        function_(function),
        builder_(function),
        sites_(sites) {}

  // lower.cc
  void DeclareArrays(const std::set<std::string>& driven);
  void LowerFunction(const std::string& name);
  Constant LowerConstant(const Expression& expression);
  int64_t sensors() const { return sensors_; }
  DType dtype() const { return dtype_; }
  const TensorMap& tables() const { return linkage_.tables; }

 private:
  using Objects = std::vector<Object>;
  using Action = absl::FunctionRef<void()>;
  using Operands = std::span<const Object>;

  // Variables that no program can name, which say how control goes on.
  static constexpr char kSkips[] = "<skips>";  // The rest of this iteration or function.
  static constexpr char kBreaks[] = "<breaks>";
  static constexpr char kReturns[] = "<returns>";
  static constexpr char kResult[] = "the result";
  static constexpr char kChoice[] = "the value of this condition";

  // Elements of an array or tensor: the indices on each axis, and the shape that they have together.
  struct Selection {
    std::vector<ir::Values> indices;
    Shape shape;

    ir::Values At(int64_t element) const;
  };

  // Counts a level of the walk, and makes `offset` the place of errors while it lasts.
  class Place {
   public:
    Place(Lowering& lowering, size_t offset);
    ~Place();

   private:
    Lowering& lowering_;
    const size_t outer_offset_;
  };

  // lower.cc
  [[noreturn]] void Refuse(const std::string& problem, const char* reason = reason::kInvalidValue) const;
  int SiteOf(const std::string& problem, const char* reason = reason::kSimulationFailed, char shown = 0);
  void Require(ir::Value condition, const std::string& problem,
               const char* reason = reason::kSimulationFailed);
  void RequireShowing(ir::Value condition, const std::string& problem, const Expression& number);
  void CheckSize() const;
  void CheckElements(const Shape& shape) const;
  Object Lookup(const std::string& name);
  std::optional<Object> Global(const std::string& name);
  int ArrayNamed(const std::string& name) const;          // -1 if there is none.
  const BoundInput* TableOf(const Object& object) const;  // Null if it is no Table.
  static std::set<int64_t> ValuesOf(const BoundInput& table);
  bool IsPresent(int array) const;  // An optional input is not, and neither is an output that needs it.
  void RequirePresent(int array) const;
  [[noreturn]] void RefuseAbsent(const std::string& name) const;
  bool IsSetting(const Expression& name) const;
  bool IsDomain(const std::string& setting) const;
  Object DomainPart(const std::string& setting, const std::string& part);
  Object CallPrelude(const std::string& name, Objects arguments);
  Object Call(const Object& function, Objects arguments, const std::vector<std::string>& keywords = {});
  void CheckRaces() const;

  // statements.cc
  void Execute(std::span<const Statement> block);
  void Execute(const Statement& statement);
  Object Changed(const std::string& name);
  void Assign(const Expression& target, const Object& value);
  void Update(const Statement& statement);
  void Set(const std::string& name, Object value);
  void SetFlags(std::initializer_list<const char*> names, ir::Value value);
  ir::Value Flag(const char* name) { return builder_.Known(variables_.at(name).object.elements[0]); }
  void Branches(ir::Value condition, Action if_true, Action if_false);
  void Unless(const char* flag, Action action);
  Object Choose(ir::Value condition, absl::FunctionRef<Object()> if_true,
                absl::FunctionRef<Object()> if_false);
  void Nested(Action action);

  // loops.cc
  void For(const Statement& loop);
  void ForRange(const Statement& loop, const Objects& arguments);
  void ForParallel(const Statement& loop, const Objects& arguments);
  void While(const Statement& loop);
  void Iterate(const Statement& loop, const Object& item);
  void Loop(const Statement& loop, ir::Value count, absl::FunctionRef<void(ir::Value iteration)> body);
  bool TryLoop(const Statement& loop, ir::Value count, absl::FunctionRef<void(ir::Value iteration)> body);

  // expressions.cc
  Object Evaluate(const Expression& expression);
  Objects EvaluateAll(std::span<const Expression> expressions);
  Object EvaluateComparison(const Expression& chain, const Object& left, size_t link);
  Object EvaluateAttribute(const Expression& attribute);
  Object Tensor(const Object& object);  // Loads an array, and stacks a tuple.
  Object Stack(const Objects& rows);
  Objects ItemsOf(const Object& object);
  ir::Value Truth(const Object& object);
  ir::Value Whole(const Object& object, const std::string& what);
  int64_t WholeConstant(const Object& object, const std::string& what);

  // arithmetic.cc
  Object Elementwise(Operands operands, absl::FunctionRef<ir::Value(ir::Values)> operation);
  Object Binary(const std::string& symbol, const Object& a, const Object& b);
  Object Compare(const std::string& symbol, const Object& a, const Object& b);
  Object MatrixProduct(const Object& a, const Object& b);
  ir::Value Arithmetic(const std::string& symbol, ir::Value a, ir::Value b);
  ir::Value WholeArithmetic(ir::Op op, ir::Value a, ir::Value b);
  ir::Value Elementary(const std::string& name, ir::Values arguments);
  ir::Value Real(ir::Value value) { return Widen(builder_, value, ir::Type::kReal); }
  ir::Type TypeOf(ir::Value value) const { return function_[value].type; }

  // subscripts.cc
  Object Subscript(const Object& object, std::span<const Expression> indices, const std::string& name);
  Object Read(int array, const Selection& selection);
  Selection Select(const Shape& shape, std::span<const Expression> indices, const std::string& name);
  Selection Target(int array, std::span<const Expression> indices);
  void Write(ir::Op op, int array, const Selection& selection, const Object& value, bool is_checked = false);
  void WriteWhole(ir::Op op, int array, const Object& value);
  ir::Value Offset(const Shape& shape, const ir::Values& indices);
  Object Replaced(const Object& tensor, const Selection& selection, const Object& value);
  Object Pick(const Object& tensor, const Selection& selection);
  Object Fit(const Object& value, const Shape& shape);

  // control.cc
  void Declare(Declaration::Kind kind, const std::string& name, const Shape& shape, size_t offset);
  void DeclareControl();
  Object Actuate(const Objects& sensors);

  // builtins.cc
  struct Builtin {
    int least;  // Arguments.
    int most;
    std::function<Object(Lowering& lowering, const Objects& arguments)> call;
  };
  static const std::map<std::string, Builtin>& Builtins();
  bool IsLargeArray(const Object& object) const;
  Object Fold(const Object& whole, absl::FunctionRef<ir::Value(ir::Value, ir::Value)> combine);
  Object CallElementary(const std::string& name, const Objects& arguments);
  Object Filled(const Objects& sizes, double diagonal, double elsewhere);
  Object Reduce(const Object& object, const std::string& symbol);
  ir::Block Trace(const Object& function, Objects arguments, Object& result);
  Object Gradient(const Object& function, const Objects& arguments);
  Object Jacobian(const Object& function, const Object& point);
  Object Spectral(const Objects& arguments);

  // solves.cc
  Object NewField(const std::string& name, ir::Array like);
  ir::Block OnCopies(int kept, Action action);
  Object Solve(const Objects& arguments);
  void AddMethod(ir::Instruction& root, const Object& method, const Object& inverse);

  // routines.cc
  void DeclareLinkage();
  Object LinkagePart(const std::string& name);
  Object SparseSolve(Objects arguments);
  Object CallSparseRoutine(const Objects& arguments);

  const Program& program_;
  const Problem* const problem_;
  std::vector<Declaration> declarations_;  // The program's, and then those of its Control.
  ir::Function& function_;
  ir::Builder builder_;
  std::vector<Site>& sites_;
  std::map<Site, int> site_numbers_;

  std::vector<Shape> shapes_;  // Of the declarations in full.
  std::vector<int> storage_;   // By declaration: its array just now.
  std::vector<int> writes_;    // By declaration, so far.
  Variables variables_;        // Of the function that is being inlined.
  std::vector<const void*> calls_;
  std::string entry_;  // "step" or "observe".
  size_t offset_ = 0;
  int depth_ = 0;
  int nesting_ = 0;
  int64_t work_ = 0;
  int64_t sensors_ = 0;
  bool has_actuated_ = false;
  bool in_prelude_ = false;
  bool in_derivative_ = false;
  int unknown_ = -1;        // Of the solve whose residual is being inlined.
  bool in_method_ = false;  // Or in the inverse of a solve.
  DType dtype_ = DType::kFloat64;
  Linkage linkage_{};
  Shape extents_;  // Of the parallel loop around, if any.
};

}  // namespace pullback::language

#endif  // PULLBACK_CORE_LANGUAGE_LOWERING_H_
