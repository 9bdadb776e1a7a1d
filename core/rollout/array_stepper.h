#ifndef PULLBACK_CORE_ROLLOUT_ARRAY_STEPPER_H_
#define PULLBACK_CORE_ROLLOUT_ARRAY_STEPPER_H_

// A stepper whose inputs, states, outputs and their derivatives are named arrays on a device. It has their
// memory and transfers, and each member's first failure. A derived class has the steps.

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/rollout/simulator.h"
#include "core/rollout/transfers.h"

namespace pullback {

class ArrayStepper : public Stepper {
 public:
  Future<Tensor> Output(const std::string& name, const std::byte* state) final {
    return ReadOutput(name, state, false);
  }
  Future<Tensor> OutputTangent(const std::string& name, const std::byte* state) final {
    return ReadOutput(name, state, true);
  }
  Future<std::vector<absl::Status>> MemberStatuses() final;
  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) final;
  absl::Status AddCotangent(const std::string& name, const Tensor& cotangent, const std::byte* state) final;
  absl::Status DropAdjoint() final;
  // An input that is given without some axes has its gradient summed over them already.
  absl::StatusOr<Tensor> Gradient(const std::string& name) override;
  bool PicksInPlace(const std::string& name) const final;
  Future<Tensor> Picked(const std::string& name, const Pick& pick, const std::byte* state,
                        bool tangent) final;
  absl::Status AddPickedCotangent(const std::string& name, const Pick& pick, const Tensor& cotangent,
                                  const std::byte* state) final;
  absl::Status SetInputAt(const std::string& name, int64_t step, const Tensor& values) override;
  absl::StatusOr<Tensor> GradientAt(const std::string& name, int64_t step) override;

 protected:
  struct Array {
    ArrayLayout layout;
    ArrayLayout derivative_layout;  // No members share it.
    bool is_state = false;
    Span values{};      // Of a state, only the stride.
    int64_t start = 0;  // Of a state, in bytes from its step's memory.
    Span derivatives{};
  };
  using Failures = std::vector<std::pair<int64_t, absl::Status>>;  // By member.

  ArrayStepper(const Problem& problem, Device& device, int width);

  // Runs the steps that wait, and returns any error that has stopped all members.
  virtual absl::Status Flush() = 0;
  virtual Future<Failures> FindFailures() = 0;
  // Computes the outputs that are not state.
  virtual absl::Status Observe(const std::string& /*output*/, const std::byte* /*state*/) {
    return absl::OkStatus();
  }
  // Hands the adjoint of such an output on.
  virtual absl::Status PassBack(const std::string& /*output*/, const std::byte* /*state*/) {
    return absl::OkStatus();
  }

  absl::Status OpenStream();
  // It lasts as long as the stepper.
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, const char* purpose);
  // Other steppers share the memory, unless it is this one's own.
  absl::Status Upload(const std::string& name, const Tensor& values, bool batched, ResidentArrays& resident,
                      bool is_own);
  // Memory that is first needed here starts as zeros.
  absl::StatusOr<Transfers::Part> Find(const std::string& name, bool derivative);
  Transfers::Part InState(const std::string& name, const std::byte* state) const;
  absl::Status Clear(Span memory);

  const Problem& problem_;
  Device& device_;
  std::map<std::string, Array> arrays_;
  std::vector<absl::Status> statuses_;
  Transfers transfers_;
  std::vector<Buffer> buffers_;
  // After the memory that it uses, so that it goes first. A derived class with memory of its own resets it.
  std::unique_ptr<Stream> stream_;

 private:
  absl::StatusOr<Transfers::Part> Derivative(const std::string& name);
  absl::StatusOr<Transfers::Part> Observed(const std::string& name, const std::byte* state, bool tangent);
  Future<Tensor> ReadOutput(const std::string& name, const std::byte* state, bool tangent);
};

}  // namespace pullback

#endif  // PULLBACK_CORE_ROLLOUT_ARRAY_STEPPER_H_
