#ifndef PULLBACK_CORE_BASE_TENSOR_H_
#define PULLBACK_CORE_BASE_TENSOR_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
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

// The type that a tensor's elements have on the wire. The host always holds them as doubles, which is exact.
enum class DType { kFloat64, kFloat32, kInt32 };

constexpr int64_t BytesOf(DType dtype) { return dtype == DType::kFloat64 ? 8 : 4; }

// An immutable row-major array on the host. Copies share their elements.
class Tensor {
 public:
  Tensor() : Tensor(0.0) {}
  explicit Tensor(double scalar) : Tensor({}, {scalar}) {}
  Tensor(Shape shape, std::vector<double> values, DType dtype = DType::kFloat64);

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  const std::vector<double>& values() const { return elements_->values; }
  int64_t size() const { return std::ssize(values()); }
  double operator[](int64_t offset) const { return values()[offset]; }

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
    explicit Elements(std::vector<double> given) : values(std::move(given)) {}

    std::vector<double> values;
    mutable std::atomic<double> known_low = -std::numeric_limits<double>::infinity();
    mutable std::atomic<double> known_high = std::numeric_limits<double>::infinity();
  };

  Shape shape_;
  DType dtype_;
  std::shared_ptr<const Elements> elements_;
};

using TensorMap = std::map<std::string, Tensor>;

// Room for `count` numbers, which if it is large comes in huge pages, since those cost less to touch first.
std::vector<double> WithRoomFor(int64_t count);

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
