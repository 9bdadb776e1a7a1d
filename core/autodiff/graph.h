#ifndef PULLBACK_CORE_AUTODIFF_GRAPH_H_
#define PULLBACK_CORE_AUTODIFF_GRAPH_H_

// The expression graph. Arithmetic on Sym records itself, folding constants and sharing subexpressions.

#include <array>
#include <compare>
#include <map>
#include <vector>

namespace pullback::autodiff {

// clang-format off
enum class Op {
  kConstant, kInput,
  kDetach, kNegate, kAbs, kFloor, kSqrt, kExp, kLog, kLog10, kSin, kCos, kTanh,
  kAdd, kSubtract, kMultiply, kDivide, kPow, kAtan2,
  kFma, kSelect,
  kLess, kLessEqual, kEqual, kNot, kAnd, kOr, kSkippable,
};
// clang-format on

constexpr bool IsCondition(Op op) { return op >= Op::kLess; }
int Arity(Op op);
// The value of `op` on numbers. Conditions are 0 and 1.
double Apply(Op op, const std::array<double, 3>& operands);

struct Node {
  Op op;
  std::array<int, 3> operands;  // Ids of earlier nodes, and -1 past the arity.
  double value;                 // A constant's value, or an input's number.

  auto operator<=>(const Node&) const = default;
};

class Graph;

// A symbolic scalar: a constant, or a node of a graph that must outlive it.
class Sym {
 public:
  Sym(double constant = 0) : constant_(constant) {}

  bool is_constant() const { return graph_ == nullptr; }
  bool Is(double constant) const { return is_constant() && constant_ == constant; }
  bool SameAs(Sym other) const;
  double constant() const { return constant_; }
  Graph* graph() const { return graph_; }
  int id() const { return id_; }
  Op op() const;
  Sym operand(int index) const;

 private:
  friend class Graph;
  Sym(Graph* graph, int id) : graph_(graph), id_(id) {}

  Graph* graph_ = nullptr;
  int id_ = -1;
  double constant_ = 0;
};

// A symbolic truth value.
struct Condition {
  Sym sym;
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Inputs are numbered from 0 in the order that they are made.
  Sym NewInput();
  // The node for `op` on `operands`, which is made unless it exists.
  Sym Intern(Op op, const std::array<Sym, 3>& operands);
  Sym At(int id);

  // From here on, skippable conditions are taken to be false.
  void AssumePlain() { assumes_plain_ = true; }
  Condition MarkSkippable(Condition condition);
  // Holds where one of the conditions that were taken to be false is not.
  Condition not_plain() const { return not_plain_; }

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& node(int id) const { return nodes_[id]; }

 private:
  int Find(const Node& node);

  std::vector<Node> nodes_;
  std::map<Node, int> ids_;
  int inputs_ = 0;
  bool assumes_plain_ = false;
  Condition not_plain_;
};

Sym operator-(Sym a);
Sym operator+(Sym a, Sym b);
Sym operator-(Sym a, Sym b);
Sym operator*(Sym a, Sym b);
Sym operator/(Sym a, Sym b);
inline Sym& operator+=(Sym& a, Sym b) { return a = a + b; }

// a * b + c, rounded the same way in every kernel. A compiler may or may not fuse the plain expression.
Sym Fma(Sym a, Sym b, Sym c);
Sym Detach(Sym a);  // The same value, with derivative 0.
Sym Abs(Sym a);     // Its derivative at 0 is 0.
Sym Floor(Sym a);
Sym Sqrt(Sym a);  // Its derivative at 0 is 0, and so is that of a zero vector's length.
Sym Exp(Sym a);
Sym Log(Sym a);
Sym Sin(Sym a);
Sym Cos(Sym a);
Sym Tanh(Sym a);

// These three serve expressions, which run on the host. The executors' lanes lack them.
Sym Log10(Sym a);
// At a = 0, a derivative that does not exist is 0, as for Sqrt. Where a < 0, that by b is the one of ±|a|^b.
Sym Pow(Sym a, Sym b);
Sym Atan2(Sym y, Sym x);  // Its derivatives at the origin are 0.

// The branch that is not taken may be NaN. It reaches neither the value nor any derivative.
Sym Select(Condition condition, Sym if_true, Sym if_false);

Condition operator<(Sym a, Sym b);
Condition operator<=(Sym a, Sym b);
inline Condition operator>(Sym a, Sym b) { return b < a; }
inline Condition operator>=(Sym a, Sym b) { return b <= a; }
Condition Equal(Sym a, Sym b);
Condition operator!(Condition a);
Condition operator&&(Condition a, Condition b);
Condition operator||(Condition a, Condition b);

// Marks a condition that is often false for all of a run of neighbouring elements. The emitted code then
// jumps over the work that is selected only where it is true, and has a plain version for where all such
// conditions are false.
Condition Skippable(Condition a);

}  // namespace pullback::autodiff

#endif  // PULLBACK_CORE_AUTODIFF_GRAPH_H_
