#include "core/simulators/smoke/stepper.h"

#include <algorithm>
#include <utility>

#include "core/cells/kernel.h"

namespace pullback::smoke {
namespace {

constexpr char kOpen[] = "smoke.Open";
constexpr char kStages[] = "smoke.Stages";
constexpr char kCollect[] = "smoke.Collect";

// A chunk also computes rows beyond its own, as many as a launch has stages.
constexpr int64_t kChunkRows = 48;
// Each chunk of a VJP has sums for the whole grid.
constexpr int64_t kMostSummedCells = int64_t{1} << 23;
// The cells that are swept between calls of the yield callback.
constexpr int64_t kPacedCells = int64_t{1} << 26;

}  // namespace

SmokeStepper::SmokeStepper(const Context& context) : CellStepper(context, {"velocity", "density"}) {
  const auto rows = static_cast<int32_t>(problem_.sizes.at("H"));
  const auto columns = static_cast<int32_t>(problem_.sizes.at("W"));
  chunks_ = ChunksFor(rows, columns, kChunkRows);
  while (chunks_ > 2 && int64_t{chunks_} * rows * columns > kMostSummedCells) chunks_ /= 2;
  torus_ = {.dt = problem_.Number("dt"),
            .rows = rows,
            .columns = columns,
            .stride = (columns / Torus::kMargin + 2) * Torus::kMargin,
            .sweeps = static_cast<int32_t>(problem_.Count("pressure_iterations")),
            .copies = on_host() ? chunks_ : 1,
            .parities = on_host() ? 2 : 1};
  const int64_t cells = torus_.cells();
  footprint_.state_bytes = (Bytes(cells) + Bytes(2 * cells)) * problem_.members;
  footprint_.step_work = cells * problem_.members * (16 + torus_.sweeps) / 64;

  unprojected_ = Reserve(2 * cells);
  source_ = Reserve(cells);
  pressures_ = {Reserve(cells), Reserve(cells)};
  scratch_ = on_host() ? Reserve(chunks_ * cells::Rings<float>::Numbers(kRings, torus_.stride)) : Span{};
  if (mode_ != Mode::kValue) derivatives_[0] = NewFields();
  if (mode_ == Mode::kJvp) derivatives_[1] = NewFields();
  if (mode_ == Mode::kVjp) {
    sums_ = {Reserve(torus_.copies * torus_.copy_cells()), Reserve(torus_.copies * torus_.copy_cells() * 2)};
    reach_ = Reserve(int64_t{torus_.copies} * 2 * kBlock);
  }
}

SmokeStepper::Fields SmokeStepper::FieldsOf(const std::byte* state) const {
  auto* const memory = const_cast<std::byte*>(state);
  const int64_t cells = torus_.cells();
  return {{memory, Bytes(cells)}, {memory + Bytes(cells) * problem_.members, Bytes(2 * cells)}};
}

cells::Layout SmokeStepper::LayoutOf(const std::string& name, bool with_ghosts) const {
  const int32_t each = name == "density" ? 1 : 2;
  const int32_t numbers = torus_.columns * each;
  cells::Layout layout{.rows = torus_.rows, .columns = numbers, .numbers = int64_t{torus_.cells()} * each};
  for (int32_t row = 0; row < torus_.rows + (with_ghosts ? 1 : 0); ++row)
    layout.row_places.push_back({row % torus_.rows, torus_.Cell(row) * each});
  for (int32_t n = 0; with_ghosts && n < each; ++n) layout.ghost_columns.push_back({n, numbers + n});
  return layout;
}

Future<Tensor> SmokeStepper::ReadField(const Fields& fields, const std::string& name) {
  return Read(fields.Named(name), LayoutOf(name, false), problem_.outputs.at(name).shape);
}

absl::Status SmokeStepper::WriteInitialState(std::byte* state) {
  for (const auto& [name, input] : problem_.inputs)
    RETURN_IF_ERROR(Write(FieldsOf(state).Named(name), LayoutOf(name, true), input));
  return absl::OkStatus();
}

void SmokeStepper::RunStep(Mode mode, int64_t step, Fields from, Fields to) {
  const Fields& before = derivatives_[0];
  const Fields& after = derivatives_[mode == Mode::kJvp ? 1 : 0];
  const int64_t cells = int64_t{torus_.rows} * torus_.columns;
  const auto run = [&](const char* kernel) {
    Launch({kernel, mode, cells, chunks_, step}, torus_,
           {from.density, from.velocity, to.density, to.velocity, unprojected_, pressures_[0], pressures_[1],
            source_, scratch_, sums_.density, sums_.velocity, reach_},
           {before.density, before.velocity, after.density, after.velocity});
  };
  run(kOpen);
  const int32_t all = torus_.sweeps + 1;
  const int32_t most = on_host() ? cells::Rings<float>::kMostLevels : 1;
  int64_t unpaced = 0;
  for (torus_.first_stage = 0; torus_.first_stage < all; torus_.first_stage += torus_.stages) {
    torus_.stages = torus_.first_stage == 0 && all > most ? 1 : std::min(most, all - torus_.first_stage);
    run(kStages);
    std::swap(pressures_[0], pressures_[1]);
    unpaced += cells * problem_.members * torus_.stages;
    if (unpaced >= kPacedCells && !Pace().ok()) return;
    unpaced %= kPacedCells;
  }
  if (mode == Mode::kVjp) run(kCollect);
}

void SmokeStepper::Advance(int64_t step, std::byte* from, std::byte* to, std::byte* /*residuals*/) {
  RunStep(Mode::kValue, step, FieldsOf(from), FieldsOf(to));
  if (mode_ != Mode::kJvp) return;
  RunStep(Mode::kJvp, step, FieldsOf(from), FieldsOf(to));
  std::swap(derivatives_[0], derivatives_[1]);
}

void SmokeStepper::Reverse(int64_t step, std::byte* from, std::byte* to, std::byte* /*residuals*/) {
  RunStep(Mode::kVjp, step, FieldsOf(from), FieldsOf(to));
}

Future<Tensor> SmokeStepper::Output(const std::string& name, const std::byte* state) {
  return ReadField(FieldsOf(state), name);
}

absl::Status SmokeStepper::SetTangent(const std::string& name, const BoundInput& tangent) {
  return Write(derivatives_[0].Named(name), LayoutOf(name, true), tangent);
}

Future<Tensor> SmokeStepper::OutputTangent(const std::string& name, const std::byte* /*state*/) {
  return ReadField(derivatives_[0], name);
}

absl::Status SmokeStepper::AddCotangent(const std::string& name, const Tensor& cotangent,
                                        const std::byte* /*state*/) {
  return Add(derivatives_[0].Named(name), LayoutOf(name, false), cotangent);
}

absl::Status SmokeStepper::DropAdjoint() {
  RETURN_IF_ERROR(Zero(derivatives_[0].density));
  return Zero(derivatives_[0].velocity);
}

absl::StatusOr<Tensor> SmokeStepper::Gradient(const std::string& name) {
  return ReadField(derivatives_[0], name).Get();
}

}  // namespace pullback::smoke
