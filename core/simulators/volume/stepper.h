#ifndef PULLBACK_CORE_SIMULATORS_VOLUME_STEPPER_H_
#define PULLBACK_CORE_SIMULATORS_VOLUME_STEPPER_H_

#include <array>
#include <string>

#include "core/cells/cell_stepper.h"
#include "core/simulators/volume/layout.h"

namespace pullback::volume {

// There are no steps. The one state is the depths that absorption's VJP needs, which Output leaves there,
// though it is given the state as const. A cotangent is only ever for an output that was read.
class VolumeStepper : public cells::CellStepper {
 public:
  explicit VolumeStepper(const Context& context);

  absl::Status WriteInitialState(std::byte* /*state*/) override { return absl::OkStatus(); }
  void Advance(int64_t /*step*/, std::byte* /*from*/, std::byte* /*to*/, std::byte* /*trace*/) override {}
  void Reverse(int64_t /*step*/, std::byte* /*from*/, std::byte* /*to*/, std::byte* /*trace*/) override {}

  Later<Tensor> Output(const std::string& name, const std::byte* state) override;
  Later<Tensor> OutputTangent(const std::string& name, const std::byte* state) override;
  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent,
                            const std::byte* state) override;
  absl::Status DropAdjoint() override { return absl::OkStatus(); }

 private:
  cells::Layout DensityLayout() const;
  cells::Layout CameraSums(const std::string& name) const;
  absl::Status Render(Mode mode, const std::byte* state);

  Band band_;
  int64_t views_;
  int64_t launch_samples_;
  cells::Layout images_;
  std::array<Span, 4> inputs_;  // By Port.
  std::array<Span, 4> derivatives_;
  Span image_;
  Span strips_{};
  int most_strips_ = 2;
  bool rendered_ = false;
};

}  // namespace pullback::volume

#endif  // PULLBACK_CORE_SIMULATORS_VOLUME_STEPPER_H_
