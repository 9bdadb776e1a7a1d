#ifndef PULLBACK_CORE_CELLS_CELL_STEPPER_H_
#define PULLBACK_CORE_CELLS_CELL_STEPPER_H_

// The host's side of a simulator on a regular grid: memory, transfers, launches and failures.

#include <cstring>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include "core/base/errors.h"
#include "core/cells/layout.h"
#include "core/rollout/backlog.h"
#include "core/rollout/simulator.h"

namespace pullback::cells {

// A derived class takes its memory in its constructor. The first error sticks, and stops all later work.
class CellStepper : public Stepper {
 public:
  struct Context {
    const Problem& problem;
    const Derivatives& derivatives;
    const Device& device;
    ResidentArrays* resident;  // Null to measure the footprint and take no memory.
  };

  Footprint footprint() const override { return footprint_; }
  Future<std::vector<absl::Status>> MemberStatuses() override;
  const absl::Status& status() const { return status_; }

 protected:
  struct Work {
    const char* kernel;
    Mode mode;
    int64_t cells;     // A GPU's threads, for each member.
    int chunks;        // The CPU's tasks.
    int64_t step = 0;  // For errors.
    int64_t first_member = 0;
    int64_t members = 0;  // All, if it is 0.
  };

  // Kernels report a number that is not finite by an index into `checked`.
  CellStepper(const Context& context, std::vector<std::string> checked);

  bool on_host() const { return vector_bytes_ > 0; }
  // Of a kernel's numbers.
  int lanes() const { return on_host() ? static_cast<int>(vector_bytes_ / number_bytes()) : 1; }
  int64_t number_bytes() const { return BytesOf(problem_.dtype()); }
  // Of so many numbers of one member, with the slack that a SIMD batch may run on into.
  int64_t Bytes(int64_t numbers) const;
  bool Wants(const std::string& input) const { return wanted_.contains(input); }
  // For a grid whose chunks should have at least this many rows. It is a power of two.
  static int ChunksFor(int64_t rows, int64_t columns, int64_t least_rows);

  // Working memory for each member, which starts as zeros.
  Span Reserve(int64_t numbers);
  // Likewise, with unspecified contents.
  Span Scratch(int64_t numbers);
  // An input, resident on the device.
  Span Input(const std::string& name, const Layout& layout);
  // Room for an input's tangent or adjoint, which SetTangent and Gradient then serve. A VJP gets null for an
  // input that is not wanted.
  Span Derivative(const std::string& name, const Layout& layout);

  void Keep(const absl::Status& status) { status_.Update(status); }

  // For Write, from a tensor [members, ...].
  static BoundInput ForEachMember(const Tensor& values);
  // Gaps become zeros.
  absl::Status Write(Span to, const Layout& layout, const BoundInput& input);
  // `values` is [members, ...].
  absl::Status Add(Span to, const Layout& layout, const Tensor& values);
  Future<Tensor> Read(Span from, const Layout& layout, const Shape& shape);
  absl::Status Zero(Span memory);

  template <class Parameters>
  void Launch(const Work& work, const Parameters& parameters, std::initializer_list<Span> values,
              std::initializer_list<Span> derivatives = {}) {
    static_assert(sizeof(Parameters) <= sizeof(KernelArgs::constants) &&
                  std::is_trivially_copyable_v<Parameters>);
    KernelArgs args{};
    std::memcpy(args.constants, &parameters, sizeof(parameters));
    Launch(work, args, values, derivatives);
  }

  // Waits for the work that was queued before the last call, and lets the caller stop the rest.
  absl::Status Pace();
  void SetYieldCallback(const YieldCallback& yield) override { yield_ = yield; }

  absl::Status SetTangent(const std::string& name, const BoundInput& tangent) override;
  absl::StatusOr<Tensor> Gradient(const std::string& name) override;

  const Problem& problem_;
  const Mode mode_;
  Footprint footprint_;

 private:
  void Launch(const Work& work, KernelArgs& args, std::initializer_list<Span> values,
              std::initializer_list<Span> derivatives);
  std::vector<absl::Status> Describe(const std::vector<uint64_t>& faults) const;
  std::byte* Take(int64_t bytes, bool zeroed);
  absl::Status Write(Span to, const Layout& layout, const BoundInput& input, int64_t parts);

  const std::set<std::string> wanted_;
  const std::vector<std::string> checked_;
  const int64_t vector_bytes_;
  ResidentArrays* const resident_;
  absl::Status status_;
  YieldCallback yield_;
  Span faults_{};
  // Reserved memory and its size, which is cleared only before a launch or a read, since a write may come
  // first.
  std::map<std::byte*, int64_t> untouched_;
  std::map<std::string, std::pair<Span, Layout>> derivatives_;
  std::map<std::pair<const char*, Mode>, KernelEntry> entries_;
  std::vector<Buffer> buffers_;
  std::unique_ptr<Stream> stream_;  // After the memory that it uses, so that it goes first.
  Backlog paces_;                   // After the stream, likewise.
};

// A simulator whose stepper is a CellStepper.
template <class Own>
class CellSimulator : public Simulator {
 public:
  using Simulator::Simulator;

  absl::StatusOr<Footprint> Measure(const Problem& problem, const Device& device) const override {
    return Own({problem, {}, device, nullptr}).footprint();
  }

  absl::StatusOr<std::unique_ptr<Stepper>> NewStepper(const Problem& problem, const Derivatives& derivatives,
                                                      ResidentArrays& resident) const override {
    auto stepper =
        std::make_unique<Own>(CellStepper::Context{problem, derivatives, resident.device(), &resident});
    RETURN_IF_ERROR(stepper->status());
    return stepper;
  }
};

}  // namespace pullback::cells

#endif  // PULLBACK_CORE_CELLS_CELL_STEPPER_H_
