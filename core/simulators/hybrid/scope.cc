#include "core/simulators/hybrid/scope.h"

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback::hybrid {
namespace {

using autodiff::Sym;

constexpr int kMaxOperations = 1 << 16;
// Constants fold, so the operations alone do not bound the time that parsing takes.
constexpr size_t kMaxText = size_t{1} << 19;

}  // namespace

absl::Status Scope::CheckReference(const expression::Reference& reference) const {
  if (!values_.contains(reference.name) && !lets_.contains(reference.name)) {
    std::vector<std::string> known = KeysOf(values_);
    for (const auto& entry : lets_) known.push_back(entry.first);
    return UnknownName("model", reference.name, "state, input or `let`", known);
  }
  if (reference.indices.empty()) return absl::OkStatus();
  return Violates(reason::kWrongShape, reference.name, "a single number", "only a tensor takes an index");
}

absl::StatusOr<std::vector<std::string>> Scope::MissingLets(const Formula& formula) const {
  autodiff::Graph scratch;
  std::vector<std::string> missing;
  const auto resolve = [&](const expression::Reference& reference) -> absl::StatusOr<Sym> {
    RETURN_IF_ERROR(CheckReference(reference));
    if (!values_.contains(reference.name)) missing.push_back(reference.name);
    return scratch.NewInput();
  };
  RETURN_IF_ERROR(expression::Parse(formula.field, formula.text, resolve).status());
  return missing;
}

absl::StatusOr<Sym> Scope::ParseAlone(const Formula& formula) {
  const auto resolve = [&](const expression::Reference& reference) -> absl::StatusOr<Sym> {
    RETURN_IF_ERROR(CheckReference(reference));
    read_.insert(reference.name);
    return values_.at(reference.name);
  };
  text_ += formula.text.size();
  if (text_ > kMaxText) {
    return Violates(reason::kTooLarge, "model",
                    absl::StrCat(text_, " bytes of expressions up to ", formula.field),
                    absl::StrCat("may have at most ", kMaxText));
  }
  ASSIGN_OR_RETURN(const Sym value, expression::Parse(formula.field, formula.text, resolve, on_jump_));
  if (graph_.size() <= kMaxOperations) return value;
  return Violates(reason::kTooLarge, "model",
                  absl::StrCat(graph_.size(), " operations up to ", formula.field),
                  absl::StrCat("may have at most ", kMaxOperations));
}

// Depth first, on a stack of its own, since a chain of lets may be long.
absl::StatusOr<Sym> Scope::Parse(const Formula& formula) {
  ASSIGN_OR_RETURN(std::vector<std::string> pending, MissingLets(formula));
  std::set<std::string> open;
  while (!pending.empty()) {
    const std::string name = pending.back();
    const Formula& let = lets_.at(name);
    if (values_.contains(name)) {
      pending.pop_back();
    } else if (!open.insert(name).second) {
      ASSIGN_OR_RETURN(const Sym value, ParseAlone(let));
      values_[name] = value;
    } else {
      ASSIGN_OR_RETURN(const std::vector<std::string> missing, MissingLets(let));
      for (const std::string& needed : missing) {
        if (open.contains(needed))
          return Violates(reason::kInvalidValue, let.field, "defined through " + needed,
                          "a name may not depend on itself");
        pending.push_back(needed);
      }
    }
  }
  return ParseAlone(formula);
}

}  // namespace pullback::hybrid
