#include "core/simulators/volume/stepper.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace pullback::volume {
namespace {

constexpr char kRender[] = "volume.Render";
constexpr const char* kInputs[] = {"density", "camera_angle", "camera_distance", "field_of_view"};

// The most strips of columns, of which every other one reaches none of the same voxels. Two always do.
int StripsFor(const Band& band, double distance, double field_of_view) {
  const double x = 1.0 / band.voxels[0];
  const double z = 1.0 / band.voxels[2];
  // Seen from above, with half a voxel to spare for rounding.
  const double nearest = distance - std::hypot(0.5 + x, 0.5 + z);
  const double apart = std::hypot(2.5 * x, 1.5 * z);
  int strips = kMostStrips;
  for (; strips > 2; strips /= 2) {
    const int columns = band.resolution / strips;
    const double narrowest =
        std::atan(field_of_view) - std::atan(field_of_view * (1 - 2.0 * columns / band.resolution));
    if (2 * nearest * std::sin(narrowest / 2) > apart) break;
  }
  return strips;
}

}  // namespace

VolumeStepper::VolumeStepper(const Context& context)
    : CellStepper(context, {"image"}),
      views_(problem_.sizes.at("V")),
      launch_samples_(context.device.traits().slice_work * 32) {
  const auto size = [&](const char* axis) { return static_cast<int32_t>(problem_.sizes.at(axis)); };
  band_ = {.ray_step = problem_.Number("ray_step"),
           .voxels = {size("X"), size("Y"), size("Z")},
           .resolution = static_cast<int32_t>(problem_.Count("resolution")),
           .absorbs = problem_.Choice("shading") == "absorption" ? 1 : 0};
  images_ = cells::Layout::Plain(ElementCount(problem_.outputs.at("image").shape));
  footprint_.state_bytes = Bytes(band_.absorbs * images_.numbers) * problem_.members;
  image_ = Scratch(images_.numbers);
  for (int port = 0; port < 4; ++port) {
    const cells::Layout layout =
        port == kDensity ? DensityLayout() : cells::Layout::Plain(port == kAngle ? views_ : 1);
    inputs_[port] = Input(kInputs[port], layout);
    const bool sums = mode_ == Mode::kVjp && port != kDensity;
    derivatives_[port] = Derivative(kInputs[port], sums ? CameraSums(kInputs[port]) : layout);
  }
  if (mode_ != Mode::kVjp) return;
  std::vector<double> strips;
  for (int64_t member = 0; member < problem_.members; ++member) {
    const int count = StripsFor(band_, problem_.inputs.at("camera_distance").OfMember(member)[0],
                                problem_.inputs.at("field_of_view").OfMember(member)[0]);
    most_strips_ = std::max(most_strips_, count);
    strips.push_back(count);
  }
  strips_ = Reserve(1);
  Keep(Write(strips_, cells::Layout::Plain(1), ForEachMember(Tensor({problem_.members}, strips))));
}

cells::Layout VolumeStepper::DensityLayout() const {
  const auto [x_count, y_count, z_count] = band_.voxels;
  cells::Layout layout{.rows = x_count,
                       .columns = int64_t{y_count} * z_count,
                       .numbers = int64_t{x_count + 2 * kGhosts} * band_.x_stride()};
  for (int32_t x = 0; x < x_count; ++x) layout.row_places.push_back({x, (x + kGhosts) * band_.x_stride()});
  layout.column_places.reserve(2 * layout.columns);
  for (int32_t held = 0; held < band_.held_y(); ++held) {
    for (int32_t z = 0; z < z_count; ++z) {
      for (int32_t side = 0; side < 2; ++side) {
        const int32_t upper = band_.first_y() + held - kGhosts;
        const int32_t y = side == 0 ? upper : y_count - 1 - upper;
        if (y < 0 || y >= y_count) continue;
        const int32_t own = (z + kGhosts) * band_.z_stride() + 4 * held + side;
        layout.column_places.push_back({y * z_count + z, own - band_.z_stride() + 2});
        layout.column_places.push_back({y * z_count + z, own});
      }
    }
  }
  return layout;
}

cells::Layout VolumeStepper::CameraSums(const std::string& name) const {
  const bool by_view = name == kInputs[kAngle];
  cells::Layout layout{
      .rows = by_view ? views_ : 1, .terms = band_.resolution, .numbers = views_ * band_.resolution};
  for (int32_t view = 0; view < views_; ++view)
    layout.row_places.push_back({by_view ? view : 0, view * band_.resolution});
  return layout;
}

// A launch takes as many rows, and then members, as have about `launch_samples_` samples at most.
absl::Status VolumeStepper::Render(Mode mode, const std::byte* state) {
  const int64_t side = band_.resolution;
  const int64_t half = (side + 1) / 2;
  const int64_t row_samples = side * (std::llround(2 / band_.ray_step) + 16);
  const int64_t fitting = std::max<int64_t>(launch_samples_ / row_samples, 1);
  const int64_t rows = std::min(half, fitting < lanes() ? fitting : fitting / lanes() * lanes());
  const int64_t members = std::max<int64_t>(launch_samples_ / (rows * row_samples), 1);
  const bool in_strips = on_host() && mode == Mode::kVjp;
  const int chunks = in_strips ? most_strips_ / 2 : ChunksFor(side, rows * row_samples / side, 1);
  const Span depth{const_cast<std::byte*>(state), footprint_.state_bytes / problem_.members};
  int64_t unpaced = 0;
  const auto render_band = [&](int64_t first_member) {
    const int64_t count = std::min(members, problem_.members - first_member);
    for (band_.parity = 0; band_.parity < (in_strips ? 2 : 1); ++band_.parity) {
      Launch({kRender, mode, side * band_.rows, chunks, 0, first_member, count}, band_,
             {inputs_[0], inputs_[1], inputs_[2], inputs_[3], depth, image_, strips_},
             {derivatives_[0], derivatives_[1], derivatives_[2], derivatives_[3]});
    }
    unpaced += count * band_.rows * row_samples;
    if (unpaced < launch_samples_ / 2) return absl::OkStatus();
    unpaced = 0;
    return Pace();
  };
  for (int64_t member = 0; member < problem_.members; member += members) {
    for (band_.view = 0; band_.view < views_; ++band_.view) {
      for (band_.first_row = 0; band_.first_row < half; band_.first_row += band_.rows) {
        band_.rows = static_cast<int32_t>(std::min(rows, half - band_.first_row));
        RETURN_IF_ERROR(render_band(member));
      }
    }
  }
  return absl::OkStatus();
}

Later<Tensor> VolumeStepper::Output(const std::string& name, const std::byte* state) {
  if (!std::exchange(rendered_, true)) RETURN_IF_ERROR(Render(Mode::kValue, state));
  return Read(image_, images_, problem_.outputs.at(name).shape);
}

Later<Tensor> VolumeStepper::OutputTangent(const std::string& name, const std::byte* state) {
  if (!std::exchange(rendered_, true)) RETURN_IF_ERROR(Render(Mode::kJvp, state));
  return Read(image_, images_, problem_.outputs.at(name).shape);
}

absl::Status VolumeStepper::AddCotangent(const std::string& /*name*/, const Tensor& cotangent,
                                         const std::byte* state) {
  RETURN_IF_ERROR(Write(image_, images_, ForEachMember(cotangent)));
  return Render(Mode::kVjp, state);
}

}  // namespace pullback::volume
