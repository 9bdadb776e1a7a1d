#include "server/handlers/fingerprint.h"

#include <cstdint>
#include <vector>

#include "server/common/digest.h"

namespace pullback {
namespace {

class Fingerprint {
 public:
  template <class... Parts>
  void AddAll(const Parts&... parts) {
    (Add(parts), ...);
  }
  std::string Finish() { return digest_.Finish(); }

 private:
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void Add(Number number) {
    const auto value = static_cast<double>(number);
    digest_.Add({reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  void Add(const std::string& text) {
    Add(text.size());
    digest_.Add(text);
  }

  void Add(const Tensor& tensor) {
    Add(tensor.shape());
    digest_.Add(
        {reinterpret_cast<const char*>(tensor.InDoubles().values().data()), tensor.size() * sizeof(double)});
  }

  void Add(const Term& term) {
    AddAll(term.squared, term.output, term.input, term.elements, term.mean, term.frames.steps,
           term.frames.every, term.weight, term.target, term.expression, term.target_input,
           term.target_column, term.batch_mean);
    if (!term.shape) return;
    const ShapeOptions& shape = *term.shape;
    AddAll(std::string("shape"), shape.cell_size.value_or(0), static_cast<int>(shape.direction),
           shape.target.value_or(Tensor()), shape.targets);
  }

  void Add(const Variable& variable) {
    AddAll(variable.input, variable.elements, variable.lower, variable.upper);
    if (variable.logarithmic) Add(std::string("log"));
  }

  template <class Item>
  void Add(const std::vector<Item>& items) {
    Add(items.size());
    for (const Item& item : items) Add(item);
  }

  Digest digest_;
};

std::string NameOf(Method method) {
  if (method == Method::kAdam) return "adam";
  return method == Method::kLbfgs ? "lbfgs" : "gradient_descent";
}

}  // namespace

std::string FingerprintOf(const Optimization& optimization) {
  Fingerprint fingerprint;
  fingerprint.AddAll(optimization.objective, optimization.variables, NameOf(optimization.options.method),
                     optimization.resample);
  return fingerprint.Finish();
}

}  // namespace pullback
