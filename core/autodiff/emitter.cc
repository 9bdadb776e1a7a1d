#include "core/autodiff/emitter.h"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <utility>

namespace pullback::autodiff {
namespace {

// A node's region is the id of the condition without which it is not needed, or one of these.
constexpr int kUnused = -2;
constexpr int kAlways = -1;

// A skippable condition that holds wherever `condition` does, or kAlways.
int ImpliedSkippable(Sym condition) {
  if (condition.op() == Op::kSkippable) return condition.id();
  if (condition.op() != Op::kAnd) return kAlways;
  return std::max(ImpliedSkippable(condition.operand(0)), ImpliedSkippable(condition.operand(1)));
}

// The C++ for `op`, with $0, $1 and $2 for its operands.
const char* Pattern(Op op) {
  // clang-format off
  switch (op) {
    case Op::kConstant: case Op::kInput: case Op::kDetach: case Op::kSkippable: return "$0";
    case Op::kNegate: return "-$0";
    case Op::kAbs: return "L::Abs($0)";
    case Op::kFloor: return "L::Floor($0)";
    case Op::kSqrt: return "L::Sqrt($0)";
    case Op::kExp: return "L::Exp($0)";
    case Op::kLog: return "L::Log($0)";
    case Op::kLog10: return "L::Log10($0)";
    case Op::kSin: return "L::Sin($0)";
    case Op::kCos: return "L::Cos($0)";
    case Op::kTanh: return "L::Tanh($0)";
    case Op::kAdd: return "$0 + $1";
    case Op::kSubtract: return "$0 - $1";
    case Op::kMultiply: return "$0 * $1";
    case Op::kDivide: return "$0 / $1";
    case Op::kPow: return "L::Pow($0, $1)";
    case Op::kAtan2: return "L::Atan2($0, $1)";
    case Op::kFma: return "L::Fma($0, $1, $2)";
    case Op::kSelect: return "L::Select($0, $1, $2)";
    case Op::kLess: return "$0 < $1";
    case Op::kLessEqual: return "$0 <= $1";
    case Op::kEqual: return "$0 == $1";
    case Op::kNot: return "!$0";
    case Op::kAnd: return "$0 && $1";
    case Op::kOr: return "$0 || $1";
  }
  // clang-format on
  return "";
}

std::string Name(Sym x) {
  if (!x.is_constant()) return "v" + std::to_string(x.id());
  std::ostringstream text;
  text << "L::Constant(" << std::setprecision(17) << x.constant() << ")";
  return text.str();
}

class Emitter {
 public:
  Emitter(Graph& graph, const Routine& routine)
      : graph_(graph),
        routine_(routine),
        region_(graph.size(), kUnused),
        level_(graph.size()),
        printed_(graph.size()) {
    FindRegions();
    FindLevels();
  }

  std::string Print() {
    std::multimap<int, size_t> by_node;
    for (size_t i = 0; i < routine_.results.size(); ++i) by_node.emplace(routine_.results[i].id(), i);
    PrintSlowOperations();
    int next = routine_.first_ordered_node;
    for (const auto& [last, i] : by_node) {
      for (; next <= last; ++next) {
        if (region_[next] == kAlways && Arity(graph_.node(next).op) > 0) PrintNode(graph_.At(next));
      }
      PrintNode(routine_.results[i]);
      out_ << "    out[" << i << "] = " << Name(routine_.results[i]) << ";\n";
    }
    return out_.str();
  }

 private:
  void Need(Sym x, int region) {
    if (x.is_constant()) return;
    int& current = region_[x.id()];
    current = current == kUnused || current == region ? region : kAlways;
  }

  void FindRegions() {
    for (const Sym result : routine_.results) Need(result, kAlways);
    for (int id = graph_.size() - 1; id >= 0; --id) {
      if (region_[id] == kUnused) continue;
      const Sym y = graph_.At(id);
      for (int i = 0; i < Arity(y.op()); ++i) {
        const int own = y.op() == Op::kSelect && i == 1 ? ImpliedSkippable(y.operand(0)) : kAlways;
        Need(y.operand(i), own != kAlways && own > region_[id] ? own : region_[id]);
      }
    }
  }

  // A level counts the exits from regions on the way to a node. No path leaves the nodes of one region and
  // level and comes back to them, so they can be printed as one block.
  void FindLevels() {
    for (int id = 0; id < graph_.size(); ++id) {
      if (region_[id] == kUnused) continue;
      const Node& node = graph_.node(id);
      for (int i = 0; i < Arity(node.op); ++i) {
        const int operand = node.operands[i];
        const bool exits = region_[operand] >= 0 && region_[operand] != region_[id];
        level_[id] = std::max(level_[id], level_[operand] + (exits ? 1 : 0));
      }
    }
  }

  std::string Expression(Sym y) const {
    if (y.op() == Op::kInput) return routine_.sources.at(y.id());
    std::string text;
    for (const char* c = Pattern(y.op()); *c != '\0'; ++c) {
      text += *c == '$' ? Name(y.operand(*++c - '0')) : std::string(1, *c);
    }
    return text;
  }

  // Starts roots and quotients as early as their operands allow, so that other work fills their latency.
  void PrintSlowOperations() {
    std::vector<bool> waits(graph_.size());  // For a branch.
    for (int id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_.node(id);
      waits[id] = region_[id] != kAlways;
      for (int i = 0; i < Arity(node.op); ++i)
        waits[id] =
            waits[id] || (waits[node.operands[i]] && graph_.node(node.operands[i]).op != Op::kConstant);
      if (!waits[id] && (node.op == Op::kSqrt || node.op == Op::kDivide)) PrintNode(graph_.At(id));
    }
  }

  void PrintNode(Sym y) {
    if (y.is_constant() || printed_[y.id()]) return;
    if (region_[y.id()] != kAlways) {
      PrintBlock(region_[y.id()], level_[y.id()]);
      return;
    }
    for (int i = 0; i < Arity(y.op()); ++i) PrintNode(y.operand(i));
    // Not const: GCC keeps a const object of class type in memory, and then fuses no multiplication by it.
    out_ << "    auto " << Name(y) << " = " << Expression(y) << ";\n";
    printed_[y.id()] = true;
  }

  void PrintBlock(int region, int level) {
    std::vector<Sym> block;
    for (int id = 0; id < graph_.size(); ++id) {
      if (region_[id] != region || level_[id] != level) continue;
      block.push_back(graph_.At(id));
      printed_[id] = true;
    }
    PrintNode(graph_.At(region));
    for (const Sym y : block) {
      for (int i = 0; i < Arity(y.op()); ++i) PrintNode(y.operand(i));
    }
    for (const Sym y : block) {
      out_ << "    auto " << Name(y) << (IsCondition(y.op()) ? " = L::False();\n" : " = L::Constant(0);\n");
    }
    out_ << "    if (L::Any(" << Name(graph_.At(region)) << ")) {\n";
    for (const Sym y : block) out_ << "      " << Name(y) << " = " << Expression(y) << ";\n";
    out_ << "    }\n";
  }

  Graph& graph_;
  const Routine& routine_;
  std::vector<int> region_;  // By node, as are the next two.
  std::vector<int> level_;
  std::vector<bool> printed_;
  std::ostringstream out_;
};

}  // namespace

std::string Emit(Graph& graph, const Routine& routine) { return Emitter(graph, routine).Print(); }

}  // namespace pullback::autodiff
