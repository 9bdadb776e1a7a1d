#include "core/simulators/wave/stepper.h"

#include <algorithm>
#include <utility>

namespace pullback::wave {
namespace {

constexpr char kFusedSteps[] = "wave.FusedSteps";
constexpr char kSingle[] = "wave.Single";
constexpr char kShares[] = "wave.Shares";
constexpr char kSingleBack[] = "wave.SingleBack";
constexpr char kView[] = "wave.View";

// A chunk also computes rows beyond its own, one for each fused step.
constexpr int64_t kChunkRows = 128;

cells::Layout PlaneOf(const Pool& pool) {
  cells::Layout plane{
      .rows = pool.rows, .columns = pool.columns, .numbers = int64_t{pool.rows} * pool.stride()};
  for (int32_t row = 0; row < pool.rows; ++row) plane.row_places.push_back({row, row * pool.stride()});
  for (int32_t column = 0; column < pool.columns; ++column)
    plane.column_places.push_back({column, pool.ColumnOffset(column)});
  return plane;
}

// One number, whose adjoint is summed for each of `cells`.
cells::Layout SummedOver(int64_t cells, double scale) {
  return {.row_places = {{0, 0}}, .terms = cells, .numbers = cells, .scale = scale};
}

}  // namespace

WaveStepper::WaveStepper(const Context& context)
    : CellStepper(context, {"height"}), shape_(problem_.inputs.at("height").full_shape) {
  const auto rows = static_cast<int32_t>(shape_[0]);
  const auto columns = static_cast<int32_t>(shape_[1]);
  pool_ = {rows, columns, lanes(), (columns + lanes() - 1) / lanes(), 1};
  plane_ = PlaneOf(pool_);
  chunks_ = ChunksFor(rows, columns, kChunkRows);
  most_steps_ = on_host() && mode_ != Mode::kJvp ? kMostFusedSteps : 1;
  footprint_.state_bytes = 2 * Bytes(plane_.numbers) * problem_.members;
  footprint_.step_work = plane_.numbers * problem_.members / 32 + problem_.members;
  footprint_.fuses_steps = true;

  cells::Layout courant = plane_;
  courant.scale = problem_.Number("dt") / problem_.Number("dx");
  const double per_cell = 1 / problem_.Number("dx");
  courant_ = Input("speed", courant);
  drag_ = Input("damping", SummedOver(1, per_cell));
  zeros_ = Reserve(pool_.stride());
  scratch_ = on_host() ? Scratch(chunks_ * Windows(pool_, chunks_).numbers()) : Span{};
  between_ = {SpareFields(), SpareFields()};
  if (mode_ != Mode::kValue)
    derivatives_ = {Fields{Reserve(plane_.numbers), Reserve(plane_.numbers)}, SpareFields()};
  if (mode_ == Mode::kVjp) shares_ = Scratch(plane_.numbers);
  courant_derivative_ = Derivative("speed", courant);
  drag_derivative_ = Derivative(
      "damping", SummedOver(mode_ == Mode::kVjp && Wants("damping") ? plane_.numbers : 1, per_cell));
  if (problem_.inputs.contains("bottom")) PrepareView();
}

void WaveStepper::PrepareView() {
  const int64_t cells = ElementCount(shape_);
  const int32_t stride = (pool_.columns + 1) * 3;
  cells::Layout bottom{.rows = pool_.rows, .columns = shape_[1] * 3, .numbers = (shape_[0] + 1) * stride};
  for (int32_t row = 0; row < pool_.rows; ++row) bottom.row_places.push_back({row, row * stride});
  const double per_difference = 0.5 / problem_.Number("dx");
  picture_ = cells::Layout::Plain(cells * 3);
  image_ = Scratch(picture_.numbers);
  bottom_ = Input("bottom", bottom);
  refraction_ = Input("refraction", SummedOver(1, per_difference));
  bottom_derivative_ = Derivative("bottom", bottom);
  refraction_derivative_ = Derivative(
      "refraction", SummedOver(mode_ == Mode::kVjp && Wants("refraction") ? cells : 1, per_difference));
}

WaveStepper::Fields WaveStepper::FieldsOf(const std::byte* state) const {
  auto* const memory = const_cast<std::byte*>(state);
  const int64_t bytes = Bytes(plane_.numbers);
  return {{memory, bytes}, {memory + bytes * problem_.members, bytes}};
}

absl::Status WaveStepper::WriteInitialState(std::byte* state) {
  RETURN_IF_ERROR(Write(FieldsOf(state).height, plane_, problem_.inputs.at("height")));
  return Write(FieldsOf(state).previous, plane_, problem_.inputs.at("previous_height"));
}

// `step` is the last to be taken.
void WaveStepper::RunSteps(const char* kernel, Mode mode, int64_t step, int64_t count, Fields from, Fields to,
                           Fields derivatives, Fields new_derivatives) {
  pool_.steps = static_cast<int32_t>(count);
  Launch({kernel, mode, plane_.numbers, chunks_, step}, pool_,
         {from.height, from.previous, to.height, to.previous, courant_, drag_, zeros_, scratch_},
         {derivatives.height,
          derivatives.previous,
          new_derivatives.height,
          new_derivatives.previous,
          courant_derivative_,
          drag_derivative_,
          {},
          shares_});
}

void WaveStepper::Advance(int64_t step, std::byte* from, std::byte* to, std::byte* /*residuals*/) {
  AdvanceFused(step, 1, from, to);
}

void WaveStepper::AdvanceFused(int64_t step, int64_t count, std::byte* from, std::byte* to) {
  const int64_t launches = std::max<int64_t>((count + most_steps_ - 1) / most_steps_, from == to ? 2 : 1);
  Fields state = FieldsOf(from);
  for (int64_t launch = 0, done = 0; launch < launches; ++launch) {
    const int64_t end = count * (launch + 1) / launches;
    const Fields next = end == count ? FieldsOf(to) : between_[launch % 2];
    RunSteps(on_host() ? kFusedSteps : kSingle, Mode::kValue, step + end - 1, end - done, state, next, {},
             {});
    if (mode_ == Mode::kJvp) {
      RunSteps(kSingle, Mode::kJvp, step + done, 1, state, next, derivatives_[0], derivatives_[1]);
      std::swap(derivatives_[0], derivatives_[1]);
    }
    state = next;
    done = end;
  }
}

void WaveStepper::RunView(Mode mode, const std::byte* state) {
  Launch({kView, mode, ElementCount(shape_), mode == Mode::kVjp ? 1 : chunks_}, pool_,
         {FieldsOf(state).height, refraction_, bottom_, image_},
         {derivatives_[0].height, refraction_derivative_, bottom_derivative_});
}

Future<Tensor> WaveStepper::Output(const std::string& name, const std::byte* state) {
  if (name != "image") return Read(FieldsOf(state).Named(name), plane_, shape_);
  RunView(Mode::kValue, state);
  return Read(image_, picture_, problem_.outputs.at(name).shape);
}

absl::Status WaveStepper::SetTangent(const std::string& name, const BoundInput& tangent) {
  if (!tangent.spec->state) return CellStepper::SetTangent(name, tangent);
  return Write(derivatives_[0].Named(name), plane_, tangent);
}

Future<Tensor> WaveStepper::OutputTangent(const std::string& name, const std::byte* state) {
  if (name != "image") return Read(derivatives_[0].Named(name), plane_, shape_);
  RunView(Mode::kJvp, state);
  return Read(image_, picture_, problem_.outputs.at(name).shape);
}

absl::Status WaveStepper::AddCotangent(const std::string& name, const Tensor& cotangent,
                                       const std::byte* state) {
  if (name == "height") return Add(derivatives_[0].height, plane_, cotangent);
  if (name == "image") {
    RETURN_IF_ERROR(Write(image_, picture_, ForEachMember(cotangent)));
    RunView(Mode::kVjp, state);
    return absl::OkStatus();
  }
  pending_ = pending_ ? AddScaled(*pending_, 1, cotangent) : cotangent;
  return absl::OkStatus();
}

absl::Status WaveStepper::DropAdjoint() {
  pending_.reset();
  RETURN_IF_ERROR(Zero(derivatives_[0].height));
  return Zero(derivatives_[0].previous);
}

// It is what a step back would make of no adjoint of the height, with `pending_`.
absl::StatusOr<Tensor> WaveStepper::PreviousAdjoint() {
  RETURN_IF_ERROR(Zero(between_[0].height));
  for (const char* kernel : {kShares, kSingleBack})
    RunSteps(kernel, Mode::kVjp, 0, 1, {}, {}, {between_[0].height, derivatives_[0].previous},
             derivatives_[1]);
  ASSIGN_OR_RETURN(const Tensor adjoint, Read(derivatives_[1].height, plane_, shape_).Get());
  return pending_ ? AddScaled(adjoint, 1, *pending_) : adjoint;
}

void WaveStepper::Reverse(int64_t step, std::byte* from, std::byte* /*to*/, std::byte* /*residuals*/) {
  if (!is_linear()) RunSteps(kSingle, Mode::kVjp, step, 1, FieldsOf(from), {}, derivatives_[0], {});
  ReverseFused(step + 1, 1);
}

void WaveStepper::ReverseFused(int64_t step, int64_t count) {
  for (const int64_t end = step - count; step > end;) {
    const int64_t taken = pending_ ? 1 : std::min(most_steps_, step - end);
    step -= taken;
    if (!on_host()) RunSteps(kShares, Mode::kVjp, step, 1, {}, {}, derivatives_[0], {});
    RunSteps(on_host() ? kFusedSteps : kSingleBack, Mode::kVjp, step, taken, {}, {}, derivatives_[0],
             derivatives_[1]);
    std::swap(derivatives_[0], derivatives_[1]);
    if (pending_) Keep(Add(derivatives_[0].height, plane_, *pending_));
    pending_.reset();
  }
}

absl::StatusOr<Tensor> WaveStepper::Gradient(const std::string& name) {
  if (name == "height") return Read(derivatives_[0].height, plane_, shape_).Get();
  return name == "previous_height" ? PreviousAdjoint() : CellStepper::Gradient(name);
}

}  // namespace pullback::wave
