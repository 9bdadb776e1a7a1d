#include "core/base/tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

template <class Real>
bool AllWithin(std::span<const Real> values, double low, double high) {
  // The bounds are rounded inwards.
  const auto inwards = [](double bound, Real direction) {
    constexpr double kMost = std::numeric_limits<Real>::max();
    const auto rounded = static_cast<Real>(std::isinf(bound) ? bound : std::clamp(bound, -kMost, kMost));
    return (direction > 0 ? rounded < bound : rounded > bound) ? std::nextafter(rounded, direction) : rounded;
  };
  const Real least = inwards(low, INFINITY);
  const Real most = inwards(high, -INFINITY);
  using Batch [[gnu::vector_size(16)]] = Real;
  constexpr size_t kLanes = 16 / sizeof(Real);
  decltype(Batch{} < Batch{}) passed{};  // A comparison that holds is −1.
  const size_t batches = values.size() / kLanes;
  for (size_t i = 0; i < batches; ++i) {
    Batch batch;
    std::memcpy(&batch, &values[kLanes * i], sizeof(batch));
    passed -= (batch >= least) + (batch <= most);
  }
  int64_t count = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) count += passed[lane];
  for (const Real value : values.subspan(kLanes * batches)) count += value >= least && value <= most ? 2 : 0;
  return count == 2 * std::ssize(values);
}

bool AllWithin(std::span<const int32_t> values, double low, double high) {
  return std::ranges::all_of(values, [=](double value) { return value >= low && value <= high; });
}

// The largest number that rounds to a finite one.
double MostFinite(DType dtype) {
  return dtype == DType::kFloat32 ? 0x1.fffffefffffffp127 : std::numeric_limits<double>::max();
}

}  // namespace

int64_t ElementCount(std::span<const int64_t> shape) {
  constexpr int64_t kSaturated = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > kSaturated) count = kSaturated;
  }
  return count;
}

Shape Concat(Shape front, std::span<const int64_t> back) {
  for (const int64_t size : back) front.push_back(size);
  return front;
}

bool IsSuffix(const Shape& shape, const Shape& full) {
  return shape.size() <= full.size() && std::equal(shape.rbegin(), shape.rend(), full.rbegin());
}

std::string ShapeText(const Shape& shape) { return absl::StrCat("[", absl::StrJoin(shape, ", "), "]"); }

std::string IndexText(const Shape& shape, int64_t offset) {
  std::string text;
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    text = absl::StrCat("[", offset % *size, "]", text);
    offset /= *size;
  }
  return text;
}

absl::Status CheckSize(const std::string& field, const Shape& shape) {
  if (ElementCount(shape) <= kMaxValues) return absl::OkStatus();
  return Violates(reason::kTooLarge, field, "of shape " + ShapeText(shape),
                  absl::StrCat("may hold at most ", kMaxValues, " numbers"));
}

Tensor::Tensor(Shape shape, std::vector<double> values, DType dtype)
    : Tensor(std::make_shared<const Elements>(std::move(values)), std::move(shape), dtype) {}

Tensor Tensor::Of(Shape shape, std::vector<float> values) {
  return {std::make_shared<const Elements>(std::move(values)), std::move(shape), DType::kFloat32};
}

Tensor Tensor::Of(Shape shape, std::vector<int32_t> values) {
  return {std::make_shared<const Elements>(std::move(values)), std::move(shape), DType::kInt32};
}

Tensor Tensor::InDoubles() const {
  if (std::holds_alternative<std::vector<double>>(elements_->held)) return *this;
  return {shape_, Visit([](const auto held) { return std::vector<double>(held.begin(), held.end()); }),
          dtype_};
}

const std::vector<double>& Tensor::Widened() const {
  std::call_once(elements_->widening, [this] {
    elements_->widened = WithRoomFor(size());
    Visit([this](const auto held) { elements_->widened.assign(held.begin(), held.end()); });
  });
  return elements_->widened;
}

bool Tensor::IsWithin(double low, double high) const {
  const double known_low = elements_->known_low;
  const double known_high = elements_->known_high;
  if (known_low >= low && known_high <= high && std::isfinite(known_low)) return true;
  if (!Visit([=](const auto held) { return AllWithin(held, low, high); })) return false;
  elements_->known_low = std::max(known_low, low);
  elements_->known_high = std::min(known_high, high);
  return true;
}

bool Tensor::IsFinite(DType dtype) const { return IsWithin(-MostFinite(dtype), MostFinite(dtype)); }

Tensor Tensor::Reshaped(Shape shape) const {
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  if (shape_ != other.shape_) return false;
  return elements_ == other.elements_ || (elements_->held.index() == other.elements_->held.index()
                                              ? elements_->held == other.elements_->held
                                              : InDoubles().values() == other.InDoubles().values());
}

absl::Status CheckShape(const std::string& field, const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return absl::OkStatus();
  return Violates(reason::kWrongShape, field, "of shape " + ShapeText(tensor.shape()),
                  "must have shape " + ShapeText(shape));
}

absl::Status CheckRepeats(const std::string& field, const Tensor& tensor, const Shape& full) {
  if (IsSuffix(tensor.shape(), full)) return absl::OkStatus();
  return Violates(reason::kWrongShape, field, "of shape " + ShapeText(tensor.shape()),
                  "must have shape " + ShapeText(full) + ", less any leading axes");
}

Tensor AddScaled(const Tensor& a, double scale, const Tensor& b) {
  std::vector<double> sum =
      a.Visit([](const auto held) { return std::vector<double>(held.begin(), held.end()); });
  b.Visit([&](const auto terms) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += scale * terms[i];
  });
  return {a.shape(), std::move(sum), a.dtype()};
}

double Dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.values().begin(), a.values().end(), b.values().begin(), 0.0);
}

double RelativeDifference(const Tensor& tensor, const Tensor& reference) {
  double difference = 0;
  double scale = 0.01;
  for (int64_t i = 0; i < reference.size(); ++i) {
    if (!std::isfinite(tensor[i])) return INFINITY;
    difference = std::max(difference, std::abs(tensor[i] - reference[i]));
    scale = std::max(scale, std::abs(reference[i]));
  }
  return difference / scale;
}

bool AllFinite(std::span<const double> values, DType dtype) {
  return AllWithin(values, -MostFinite(dtype), MostFinite(dtype));
}

void AskForHugePages(void* data, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  // malloc reuses smaller blocks.
  if (bytes >= 16 * kHugePage && std::align(kHugePage, kHugePage, data, bytes) != nullptr)
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

absl::Status CheckFinite(const std::string& field, const Tensor& tensor, DType dtype) {
  if (tensor.IsFinite(dtype)) return absl::OkStatus();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isfinite(RoundTo(dtype, tensor[i]))) continue;
    return InvalidValue(field + IndexText(tensor.shape(), i), tensor[i],
                        std::isfinite(tensor[i]) ? "must be finite in float32" : "must be finite");
  }
  return absl::OkStatus();
}

}  // namespace pullback
