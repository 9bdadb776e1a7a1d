#ifndef PULLBACK_CORE_PROGRAM_SIMULATOR_H_
#define PULLBACK_CORE_PROGRAM_SIMULATOR_H_

// Simulators whose physics is a program.

#include <memory>
#include <string>

#include "core/language/program.h"
#include "core/rollout/simulator.h"

namespace pullback::program {

// Runs the program that SchemaOf gives.
class ProgramSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  absl::Status Check(Problem& problem) const override;
  InertInputs FindInertInputs(const Problem& problem) const override;
  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const override;
  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const override;

 protected:
  // What the schema of every program starts as.
  static Schema BaseSchema(const std::string& name);
};

// One that comes with the server. It adds only its samples, and any checks of a scene.
class BuiltIn : public ProgramSimulator {
 public:
  absl::StatusOr<std::shared_ptr<const Schema>> SchemaOf(const Scene& /*scene*/) const override {
    return program_;
  }
  std::string source() const override { return program_->source.text; }

 protected:
  // `cure` ends the error of a state that is not finite.
  BuiltIn(const std::string& name, const char* text, const char* cure);

 private:
  explicit BuiltIn(std::shared_ptr<const language::Program> program)
      : ProgramSimulator(*program), program_(std::move(program)) {}

  const std::shared_ptr<const language::Program> program_;
};

}  // namespace pullback::program

#endif  // PULLBACK_CORE_PROGRAM_SIMULATOR_H_
