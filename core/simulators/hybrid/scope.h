#ifndef PULLBACK_CORE_SIMULATORS_HYBRID_SCOPE_H_
#define PULLBACK_CORE_SIMULATORS_HYBRID_SCOPE_H_

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/expression/parser.h"
#include "core/simulators/hybrid/description.h"

namespace pullback::hybrid {

// The names that a model's expressions can read. A `let` is parsed when it is first needed.
class Scope {
 public:
  Scope(const autodiff::Graph& graph, std::map<std::string, autodiff::Sym> variables, const Formulas& lets,
        expression::JumpHook on_jump = {})
      : graph_(graph), values_(std::move(variables)), lets_(lets), on_jump_(std::move(on_jump)) {}

  absl::StatusOr<autodiff::Sym> Parse(const Formula& formula);
  bool WasRead(const std::string& name) const { return read_.contains(name); }

 private:
  // The lets that `formula` reads and that have no value yet.
  absl::StatusOr<std::vector<std::string>> MissingLets(const Formula& formula) const;
  absl::StatusOr<autodiff::Sym> ParseAlone(const Formula& formula);
  absl::Status CheckReference(const expression::Reference& reference) const;

  const autodiff::Graph& graph_;
  std::map<std::string, autodiff::Sym> values_;
  const Formulas& lets_;
  expression::JumpHook on_jump_;
  std::set<std::string> read_;
  size_t text_ = 0;  // Bytes so far.
};

}  // namespace pullback::hybrid

#endif  // PULLBACK_CORE_SIMULATORS_HYBRID_SCOPE_H_
