#ifndef PULLBACK_CORE_BASE_TENSOR_H_
#define PULLBACK_CORE_BASE_TENSOR_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace pullback {

// The most numbers in one tensor, and in one request or reply.
inline constexpr int64_t kMaxValues = int64_t{1} << 27;

// Asked before this many numbers are made from a smaller request, and may refuse. If empty, all are allowed.
using AdmitNumbers = std::function<absl::Status(int64_t count)>;

using Shape = std::vector<int64_t>;

// The product of `shape`, which saturates far above any limit and so cannot overflow.
int64_t ElementCount(std::span<const int64_t> shape);
Shape Concat(Shape front, std::span<const int64_t> back);
// Whether `shape` is `full` less some leading axes, so that it can be repeated along them.
bool IsSuffix(const Shape& shape, const Shape& full);
std::string ShapeText(const Shape& shape);
// The index of the element at `offset`, such as "[3][1]".
std::string IndexText(const Shape& shape, int64_t offset);
// An error that names `field` if a tensor of this shape would pass kMaxValues.
absl::Status CheckSize(const std::string& field, const Shape& shape);

// The type that a tensor's elements have on the wire.
enum class DType { kFloat64, kFloat32, kInt32 };

constexpr int64_t BytesOf(DType dtype) { return dtype == DType::kFloat64 ? 8 : 4; }

// An immutable row-major array on the host. Copies share their elements, which keep the type that they came
// in.
class Tensor {
 public:
  Tensor() : Tensor(0.0) {}
  explicit Tensor(double scalar) : Tensor({}, {scalar}) {}
  Tensor(Shape shape, std::vector<double> values, DType dtype = DType::kFloat64);
  static Tensor Of(Shape shape, std::vector<double> values) { return {std::move(shape), std::move(values)}; }
  static Tensor Of(Shape shape, std::vector<float> values);
  static Tensor Of(Shape shape, std::vector<int32_t> values);

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  // Calls `visit` with a span of the elements as they are held. It is the way to walk a large tensor.
  template <class Visitor>
  auto Visit(Visitor visit) const {
    return std::visit([&](const auto& held) { return visit(std::span(held)); }, elements_->held);
  }
  // The same, held as doubles.
  Tensor InDoubles() const;
  // Elements of another type are converted once, and the copy is kept. Of a tensor that lasts, ask InDoubles
  // first.
  const std::vector<double>& values() const {
    const auto* const doubles = std::get_if<std::vector<double>>(&elements_->held);
    return doubles != nullptr ? *doubles : Widened();
  }
  int64_t size() const { return elements_->size; }
  double operator[](int64_t offset) const {
    if (const auto* const doubles = std::get_if<std::vector<double>>(&elements_->held))
      return (*doubles)[offset];
    const auto* const floats = std::get_if<std::vector<float>>(&elements_->held);
    return floats != nullptr ? static_cast<double>((*floats)[offset])
                             : (*std::get_if<std::vector<int32_t>>(&elements_->held))[offset];
  }

  Tensor Reshaped(Shape shape) const;
  Tensor As(DType dtype) const {
    Tensor same = *this;
    same.dtype_ = dtype;
    return same;
  }
  bool operator==(const Tensor& other) const;

  // False for NaN. It remembers what it has found, so a session's inputs are not read again for each call.
  bool IsWithin(double low, double high) const;
  bool IsFinite(DType dtype) const;

 private:
  struct Elements {
    template <class Number>
    explicit Elements(std::vector<Number> given) : size(std::ssize(given)), held(std::move(given)) {}

    int64_t size;
    std::variant<std::vector<double>, std::vector<float>, std::vector<int32_t>> held;
    mutable std::once_flag widening;
    mutable std::vector<double> widened;
    mutable std::atomic<double> known_low = -std::numeric_limits<double>::infinity();
    mutable std::atomic<double> known_high = std::numeric_limits<double>::infinity();
  };

  Tensor(std::shared_ptr<const Elements> elements, Shape shape, DType dtype)
      : shape_(std::move(shape)), dtype_(dtype), elements_(std::move(elements)) {}
  const std::vector<double>& Widened() const;

  Shape shape_;
  DType dtype_;
  std::shared_ptr<const Elements> elements_;
};

using TensorMap = std::map<std::string, Tensor>;

// For memory that is new. If it is large it then comes in huge pages, which cost less to touch first.
void AskForHugePages(void* data, size_t bytes);

template <class Number = double, class Numbers = std::vector<Number>>
Numbers WithRoomFor(int64_t count) {
  Numbers values;
  values.reserve(count);
  AskForHugePages(values.data(), count * sizeof(Number));
  return values;
}

bool AllFinite(std::span<const double> values, DType dtype);

// Errors that name `field`, unless the tensor has this shape, or is finite when rounded to `dtype`.
absl::Status CheckShape(const std::string& field, const Tensor& tensor, const Shape& shape);
absl::Status CheckFinite(const std::string& field, const Tensor& tensor, DType dtype = DType::kFloat64);

// An error that names `field`, unless the tensor's shape is `full` less some leading axes.
absl::Status CheckRepeats(const std::string& field, const Tensor& tensor, const Shape& full);

// On tensors of one size.
Tensor AddScaled(const Tensor& a, double scale, const Tensor& b);
double Dot(const Tensor& a, const Tensor& b);
// The largest difference, over the largest magnitude in `reference` or 0.01 if that is more.
double RelativeDifference(const Tensor& tensor, const Tensor& reference);

inline double RoundTo(DType dtype, double value) {
  return dtype == DType::kFloat32 ? static_cast<double>(static_cast<float>(value)) : value;
}

template <class Map>
std::vector<std::string> KeysOf(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace pullback

#endif  // PULLBACK_CORE_BASE_TENSOR_H_
