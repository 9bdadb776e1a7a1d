#include "core/program/simulator.h"

#include "core/program/stepper.h"
#include "core/program/storage.h"
#include "core/scene/control.h"
#include "core/scene/domain.h"
#include "core/scene/links.h"

namespace pullback::program {
namespace {

const language::Program& ProgramOf(const Problem& problem) {
  return static_cast<const language::Program&>(*problem.schema);
}

bool HasControl(const Problem& problem) { return !ProgramOf(problem).control.empty(); }

}  // namespace

Schema ProgramSimulator::BaseSchema(const std::string& name) {
  return {.name = name, .devices = {"cpu", "cuda"}, .settings = TimeSettings()};
}

absl::Status ProgramSimulator::Check(Problem& problem) const {
  RETURN_IF_ERROR(CheckDomains(problem));
  FillHingePairs(problem);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Variant> variant, Compiler::Shared().Specialize(problem, {}));
  if (const auto& linked = ProgramOf(problem).linked; !linked.empty())
    RETURN_IF_ERROR(CheckEnds(problem, linked[0], problem.inputs.at(linked[2]).full_shape[0], "body"));
  // A variant serves any clock and any number of members.
  return HasControl(problem) ? CheckControl(problem, variant->sensors) : absl::OkStatus();
}

InertInputs ProgramSimulator::FindInertInputs(const Problem& problem) const {
  return HasControl(problem) ? InertControl(problem, "") : InertInputs();
}

absl::StatusOr<Footprint> ProgramSimulator::Measure(const Problem& problem, const Device& device) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Variant> variant, Compiler::Shared().Specialize(problem, {}));
  return Storage(problem, *variant, device).footprint();
}

absl::StatusOr<std::unique_ptr<Stepper>> ProgramSimulator::NewStepper(const Problem& problem,
                                                                      const Derivatives& derivatives,
                                                                      ResidentArrays& resident) const {
  return NewProgramStepper(problem, derivatives, resident);
}

BuiltIn::BuiltIn(const std::string& name, const char* text, const char* cure)
    : BuiltIn([&] {
        const auto program =
            language::ReadProgram({language::Dialect::kProgram, "simulator", text, name + ".py"},
                                  BaseSchema(name))
                .value();
        program->cure = cure;
        return program;
      }()) {}

}  // namespace pullback::program
