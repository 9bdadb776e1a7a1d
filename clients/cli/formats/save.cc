#include "clients/cli/formats/save.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/formats/vtk.h"
#include "core/base/errors.h"
#include "reader/arrays/npy.h"
#include "reader/arrays/png_file.h"

namespace pullback::cli {
namespace {

using Shape = std::vector<int64_t>;
using Range = std::pair<double, double>;

// Rounding may leave a field this far outside 0 to 1.
constexpr double kSlack = 1e-6;

absl::Status Refuse(const Destination& destination, const std::string& fault) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot save ", destination.name, " as ", destination.path, ": ", fault));
}

// The files of one tensor: one for each index along its first axes.
class Series {
 public:
  Series(std::filesystem::path path, Shape axes) : path_(std::move(path)), axes_(std::move(axes)) {}

  int64_t size() const { return std::reduce(axes_.begin(), axes_.end(), int64_t{1}, std::multiplies<>()); }

  std::string Path(int64_t index) const {
    std::string numbers;
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); index /= *axis++) {
      const int digits = std::max(4, static_cast<int>(absl::StrCat(*axis - 1).size()));
      if (*axis > 1) numbers.insert(0, absl::StrFormat("_%0*d", digits, index % *axis));
    }
    return WithEnding(numbers + path_.extension().string());
  }
  std::string Pattern() const { return WithEnding("_*" + path_.extension().string()); }
  std::string CollectionPath() const { return WithEnding(".pvd"); }

  client::Array Slice(const client::Array& array, int64_t index) const {
    const int64_t count = std::ssize(array.values) / size();
    const auto first = array.values.begin() + index * count;
    return {Shape(array.shape.begin() + std::ssize(axes_), array.shape.end()),
            std::vector<double>(first, first + count), array.dtype};
  }

  // With no frames, the last axis stands in for time.
  std::vector<CollectionEntry> Entries(const std::vector<double>& times) const {
    std::vector<CollectionEntry> entries;
    for (int64_t index = 0; index < size(); ++index) {
      const int64_t frame = index % axes_.back();
      entries.push_back({std::ssize(times) == axes_.back() ? times[frame] : static_cast<double>(frame),
                         index / axes_.back(), std::filesystem::path(Path(index)).filename()});
    }
    return entries;
  }

 private:
  std::string WithEnding(const std::string& ending) const {
    return path_.parent_path() / (path_.stem().string() + ending);
  }

  std::filesystem::path path_;
  Shape axes_;
};

absl::StatusOr<Series> PlanSeries(const Destination& destination, const Shape& shape, const Layout& layout) {
  const FileFormat format = *FormatOfPath(destination.path);
  const auto refuse = [&](const char* rule) {
    return Refuse(destination, absl::StrCat("its shape is [", absl::StrJoin(shape, ", "), "], but ", rule));
  };
  if (format == FileFormat::kNpy) return Series(destination.path, {});
  if (std::ranges::count(shape, 0) > 0) return refuse("only a .npy file can be empty");
  const Shape own(shape.begin() + static_cast<int64_t>(std::min(layout.series_axes, shape.size())),
                  shape.end());
  auto own_axes = std::ssize(own);
  if (format == FileFormat::kPng) {
    const int64_t channels = shape.size() > 2 && !layout.scalar ? shape.back() : 1;
    if (shape.size() < 2 || channels == 2 || channels == 4) {
      return refuse("a PNG takes [..., H, W] or [..., H, W, 3], and no vectors of 2 or 4");
    }
    own_axes = channels == 3 ? 3 : 2;
  } else if (format == FileFormat::kVtp) {
    if (own.size() != 2 || (own[1] != 2 && own[1] != 3))
      return refuse("a .vtp takes [N, 2 or 3] in each frame");
  } else if (GridAxes(own) != 2 && GridAxes(own) != 3) {
    return refuse("a .vti takes a field of two or three axes in each frame");
  }
  return Series(destination.path, Shape(shape.begin(), shape.end() - own_axes));
}

Range DefaultRange(const client::Array& array) {
  const auto [least, most] = std::ranges::minmax(array.values);
  if (least >= -kSlack && most <= 1 + kSlack) return {0, 1};
  return least < most ? Range(least, most) : Range(std::min(least, 0.0), std::max(most, 0.0));
}

reader::Picture ToPicture(const client::Array& array, const Range& range, int bits) {
  reader::Picture picture{.height = array.shape[0],
                          .width = array.shape[1],
                          .channels = array.shape.size() == 3 ? 3 : 1,
                          .full = (1 << bits) - 1};
  picture.samples.reserve(array.values.size());
  for (const double value : array.values) {
    // In halves, so that no difference overflows.
    const double share = (value / 2 - range.first / 2) / (range.second / 2 - range.first / 2);
    picture.samples.push_back(
        static_cast<uint16_t>(std::rint(std::fmin(std::fmax(share, 0), 1) * picture.full)));
  }
  return picture;
}

}  // namespace

std::optional<FileFormat> FormatOfPath(const std::string& path) {
  const std::string extension = absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  if (extension == ".npy") return FileFormat::kNpy;
  if (extension == ".png") return FileFormat::kPng;
  if (extension == ".vtp") return FileFormat::kVtp;
  if (extension == ".vti") return FileFormat::kVti;
  return std::nullopt;
}

absl::Status CheckSave(const Destination& destination, const std::vector<std::string>& sources,
                       const Shape& shape, const Layout& layout) {
  const absl::StatusOr<Series> series = PlanSeries(destination, shape, layout);
  if (!series.ok()) return series.status();
  absl::Status status = CheckReplaceable(series->Path(0));
  for (int64_t index = 0; index < series->size() && status.ok(); ++index) {
    if (std::error_code unknown; std::filesystem::exists(series->Path(index), unknown))
      status = CheckNotRead(series->Path(index), sources);
  }
  if (series->size() > 1 && FormatOfPath(destination.path) != FileFormat::kPng) {
    status.Update(CheckReplaceable(series->CollectionPath()));
  }
  return status;
}

absl::StatusOr<Saved> Save(const Destination& destination, const client::Array& array, const Layout& layout,
                           const std::map<std::string, const client::Array*>& point_data) {
  ASSIGN_OR_RETURN(const Series series, PlanSeries(destination, array.shape, layout));
  const FileFormat format = *FormatOfPath(destination.path);
  std::optional<Range> range;
  if (format == FileFormat::kPng) {
    if (!std::ranges::all_of(array.values, [](double value) { return std::isfinite(value); }))
      return Refuse(destination, "it has values that are not finite");
    range = destination.range ? *destination.range : DefaultRange(array);
  }
  const auto contents = [&](int64_t index) -> absl::StatusOr<std::string> {
    if (format == FileFormat::kNpy) return reader::FormatNpy(array);
    client::Array slice = series.Slice(array, index);
    if (range) return reader::FormatPng(ToPicture(slice, *range, destination.bits));
    if (format == FileFormat::kVti) {
      if (layout.scalar && slice.shape.size() == 3) slice.shape.push_back(1);
      return FormatVti(destination.name, slice);
    }
    client::Arrays slices;
    for (const auto& [name, data] : point_data) slices[name] = series.Slice(*data, index);
    return FormatVtp(slice, slices);
  };
  for (int64_t index = 0; index < series.size(); ++index) {
    const absl::StatusOr<std::string> bytes = contents(index);
    if (!bytes.ok()) return Refuse(destination, std::string(bytes.status().message()));
    RETURN_IF_ERROR(ReplaceFile(series.Path(index), *bytes));
  }
  if (series.size() == 1) return Saved{destination.path, range};
  if (range) return Saved{series.Pattern(), range};
  // It comes last, so that it never names a file that is not there.
  RETURN_IF_ERROR(ReplaceFile(series.CollectionPath(), FormatPvd(series.Entries(layout.times))));
  return Saved{series.CollectionPath()};
}

}  // namespace pullback::cli
