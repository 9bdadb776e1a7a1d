#ifndef PULLBACK_CORE_SIMULATORS_WAVE_STEPPER_H_
#define PULLBACK_CORE_SIMULATORS_WAVE_STEPPER_H_

#include <array>
#include <optional>
#include <string>

#include "core/cells/cell_stepper.h"
#include "core/simulators/wave/layout.h"

namespace pullback::wave {

class WaveStepper : public cells::CellStepper {
 public:
  explicit WaveStepper(const Context& context);

  absl::Status WriteInitialState(std::byte* state) override;
  void Advance(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override;
  void AdvanceFused(int64_t step, int64_t count, std::byte* from, std::byte* to) override;
  Future<Tensor> Output(const std::string& name, const std::byte* state) override;

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override;
  Future<Tensor> OutputTangent(const std::string& name, const std::byte* state) override;

  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override;
  absl::Status DropAdjoint() override;
  void Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* residuals) override;
  bool is_linear() const override { return !Wants("speed") && !Wants("damping"); }
  void ReverseFused(int64_t step, int64_t count) override;
  absl::StatusOr<Tensor> Gradient(const std::string& name) override;

 private:
  struct Fields {
    Span height;
    Span previous;

    Span Named(const std::string& name) const { return name == "height" ? height : previous; }
  };

  Fields FieldsOf(const std::byte* state) const;
  Fields SpareFields() { return {Scratch(plane_.numbers), Scratch(plane_.numbers)}; }
  void PrepareView();
  void RunSteps(const char* kernel, Mode mode, int64_t step, int64_t count, Fields from, Fields to,
                Fields derivatives, Fields new_derivatives);
  void RunView(Mode mode, const std::byte* state);
  absl::StatusOr<Tensor> PreviousAdjoint();

  Pool pool_;
  Shape shape_;
  cells::Layout plane_;
  int chunks_;
  int64_t most_steps_;  // Of one launch.
  Span courant_, drag_, zeros_, scratch_;
  Span courant_derivative_, drag_derivative_;
  std::array<Fields, 2> between_{};  // For the states between fused steps.

  // The first is the current one. An adjoint's `previous` is the height's a step later, and `pending_` is the
  // cotangents on previous_height, which are the height's a step earlier.
  std::array<Fields, 2> derivatives_{};
  std::optional<Tensor> pending_;
  Span shares_{};

  cells::Layout picture_;
  Span image_{}, refraction_{}, bottom_{}, refraction_derivative_{}, bottom_derivative_{};
};

}  // namespace pullback::wave

#endif  // PULLBACK_CORE_SIMULATORS_WAVE_STEPPER_H_
