#ifndef PULLBACK_CORE_SIMULATORS_SMOKE_STEPPER_H_
#define PULLBACK_CORE_SIMULATORS_SMOKE_STEPPER_H_

#include <array>
#include <string>

#include "core/cells/cell_stepper.h"
#include "core/simulators/smoke/layout.h"

namespace pullback::smoke {

class SmokeStepper : public cells::CellStepper {
 public:
  explicit SmokeStepper(const Context& context);

  absl::Status WriteInitialState(std::byte* state) override;
  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override;
  Future<Tensor> Output(const std::string& name, const std::byte* state) override;

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override;
  Future<Tensor> OutputTangent(const std::string& name, const std::byte* state) override;

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override;
  absl::Status DropAdjoint() override;
  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override;
  absl::StatusOr<Tensor> Gradient(const std::string& name) override;

 private:
  struct Fields {
    Span density;
    Span velocity;

    Span Named(const std::string& name) const { return name == "density" ? density : velocity; }
  };

  Fields FieldsOf(const std::byte* state) const;
  Fields NewFields() { return {Reserve(torus_.cells()), Reserve(2 * int64_t{torus_.cells()})}; }
  cells::Layout LayoutOf(const std::string& name, bool with_ghosts) const;
  Future<Tensor> ReadField(const Fields& fields, const std::string& name);
  void RunStep(Mode mode, int64_t step, Fields from, Fields to);

  Torus torus_;
  int chunks_;
  Span unprojected_, source_, scratch_;
  std::array<Span, 2> pressures_;
  std::array<Fields, 2> derivatives_{};  // The first is the current one.
  Fields sums_{};
  Span reach_{};
};

}  // namespace pullback::smoke

#endif  // PULLBACK_CORE_SIMULATORS_SMOKE_STEPPER_H_
