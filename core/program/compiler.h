#ifndef PULLBACK_CORE_PROGRAM_COMPILER_H_
#define PULLBACK_CORE_PROGRAM_COMPILER_H_

// Takes a program through the compiler's stages, and remembers the result of each. None depends on the values
// of a real input.

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/base/memo.h"
#include "core/codegen/machine_code.h"
#include "core/language/lower.h"
#include "core/rollout/simulator.h"
#include "core/schedule/pipeline.h"

namespace pullback::program {

// A program for one scene's settings and shapes.
struct Variant {
  int64_t id;
  schedule::Pipeline pipeline;
  std::vector<language::Site> sites;
  int64_t step_cost;  // In operations on one lane.
  int64_t step_depth;
  // The inputs with the axis `steps` of which step k reads only row k.
  std::set<int> read_by_row;
  int64_t sensors;
  TensorMap tables;  // Inputs that the compiler has worked out.
};

// One of its functions in one mode.
struct Executable {
  std::vector<ir::Array> arrays;
  std::set<int> used;
  std::variant<runtime::Code, runtime::GpuCode> code;
  std::shared_ptr<const codegen::MachineCode> machine;
};

class Compiler {
 public:
  struct Request {
    schedule::Pipeline::Entry entry;
    Mode mode;
    std::set<int> varied;  // Declared arrays.
    int members;           // Of a group.
  };

  // All simulators share one, so that its budgets are the process's.
  static Compiler& Shared();

  absl::StatusOr<std::shared_ptr<const language::Program>> Read(language::Source source, const Schema& base);
  absl::StatusOr<std::shared_ptr<const Variant>> Specialize(const Problem& problem,
                                                            const std::set<std::string>& driven);
  absl::StatusOr<std::shared_ptr<const Executable>> Compile(const Variant& variant, const Request& request,
                                                            const Device& device, const YieldCallback& yield);

 private:
  static constexpr int64_t kBudget = int64_t{64} << 20;

  Memo<language::Program> programs_{kBudget};
  Memo<Variant> variants_{kBudget};
  Memo<Executable> executables_{kBudget};
  Memo<codegen::MachineCode> machine_codes_{kBudget};
  std::atomic<int64_t> next_id_ = 0;
};

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_COMPILER_H_
