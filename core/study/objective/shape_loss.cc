#include "core/study/objective/shape_loss.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/errors.h"
#include "core/base/machine.h"
#include "core/exec/cpu/cpu_device.h"
#include "core/study/clouds/grid_mass.h"

namespace pullback {
namespace {

using clouds::Cloud;
using clouds::TaskRunner;

// A sample with at most this many points in its two clouds is one thread's task. Threads share a larger one.
constexpr int64_t kPointsOfASmallSample = 1 << 14;
constexpr int64_t kPointsInARound = 1 << 17;  // Of small samples.
constexpr int64_t kPointsInATask = 1 << 10;   // Of tiny ones.
constexpr int kThreadsBesideAGpu = 8;
constexpr double kSampleBytes = 16;   // Its loss and status.
constexpr double kTargetBytes = 256;  // Besides its index.
constexpr double kLeastCellSize = 1e-100;

absl::Status CheckPointCount(const std::string& field, int64_t points) {
  if (points == 0) return Violates(reason::kWrongShape, field, "empty", "a cloud must have a point");
  if (points <= clouds::kMaxPoints) return absl::OkStatus();
  return Violates(reason::kTooLarge, field, absl::StrCat(points, " points"),
                  absl::StrCat("a cloud may have at most ", clouds::kMaxPoints));
}

// The longest side of the box around all of a tensor's points.
double WidthOf(const Tensor& tensor, int dimensions) {
  clouds::Box box;
  tensor.Visit([&](const auto held) {
    for (size_t first = 0; first + dimensions <= held.size(); first += dimensions) {
      clouds::Point point{};
      std::copy_n(&held[first], dimensions, point.begin());
      box.Include(point);
    }
  });
  return std::max(0.0, std::ranges::max(clouds::Difference(box.high, box.low)));
}

}  // namespace

class ShapeLoss::Shared {
 public:
  Shared(std::string field, ShapeOptions options, Tensor weight)
      : field_(std::move(field)), options_(std::move(options)), weight_(std::move(weight)) {}

  absl::Status Bind(const std::string& source, const Layout& layout) {
    const Shape& shape = layout.points;
    if (shape.size() < 2 || (shape.back() != 2 && shape.back() != 3)) {
      return Violates(reason::kWrongShape, source, "of shape " + ShapeText(shape),
                      "a shape loss needs points, as [point, 2] or [point, 3]");
    }
    dimensions_ = static_cast<int>(shape.back());
    points_ = ElementCount(shape) / dimensions_;
    frames_ = layout.frames;
    RETURN_IF_ERROR(CheckPointCount(source, points_));
    RETURN_IF_ERROR(CheckRepeats(field_ + ".weight", weight_, layout.samples));
    RETURN_IF_ERROR(CheckFinite(field_ + ".weight", weight_));
    if (const auto size = options_.cell_size; size && !(*size >= kLeastCellSize && std::isfinite(*size)))
      return InvalidValue(field_ + ".cell_size", *size, "must be finite, and at least 1e-100");
    RETURN_IF_ERROR(BindTargets(layout));
    Estimate(ElementCount(layout.samples));
    return absl::OkStatus();
  }

  const ShapeCost& cost() const { return cost_; }

  absl::StatusOr<Value> Evaluate(const Tensor& values, int64_t first_member, const TaskRunner& runner) {
    RETURN_IF_ERROR(CheckPoints(values));
    const int64_t each = points_ * dimensions_;
    const int64_t samples = values.size() / each;
    const int64_t first = first_member * frames_;
    indices_.resize(target_count_);
    RETURN_IF_ERROR(ForEach(std::min(samples, target_count_), runner, [&](int64_t i, const TaskRunner& own) {
      return Index((first + i) % target_count_, own);
    }));

    const std::span numbers(values.values());
    std::vector<double> losses(samples);
    std::vector<double> gradient(values.size());
    RETURN_IF_ERROR(ForEach(samples, runner, [&](int64_t i, const TaskRunner& own) -> absl::Status {
      const double weight = weight_[(first + i) % weight_.size()];
      if (weight == 0) return absl::OkStatus();
      const std::span part = std::span(gradient).subspan(i * each, each);
      ASSIGN_OR_RETURN(const double loss, indices_[(first + i) % target_count_]->Compare(
                                              {numbers.subspan(i * each, each), dimensions_}, part, own));
      losses[i] = weight * loss;
      for (double& slope : part) slope *= weight;
      return absl::OkStatus();
    }));

    Value value;
    for (const double loss : losses) {
      value.loss += loss;
      value.magnitude += std::abs(loss);
    }
    for (size_t i = 0; i < gradient.size(); ++i) value.magnitude += std::abs(gradient[i] * numbers[i]);
    value.gradient = Tensor(values.shape(), std::move(gradient));
    return value;
  }

  // Whether the values are worth starting threads for.
  bool IsLarge(const Tensor& values) const {
    return values.size() / (points_ * dimensions_) * PointsInASample() > kPointsOfASmallSample;
  }

 private:
  absl::Status BindTargets(const Layout& layout) {
    const std::vector<Tensor>& targets = options_.targets;
    if (options_.target && !targets.empty())
      return Violates(reason::kInvalidValue, field_ + ".target", "given", "`targets` stands in its place");
    if (options_.target) return BindTarget(field_ + ".target", *options_.target, layout.samples);
    if (targets.empty())
      return MissingField(field_ + ".target", ", or `targets` with a cloud for each frame");
    if (std::ssize(targets) != frames_) {
      return Violates(
          reason::kWrongShape, field_ + ".targets", absl::StrCat("a list of ", targets.size()),
          absl::StrCat("must have a cloud for each of the term's frames, which number ", frames_));
    }
    for (size_t i = 0; i < targets.size(); ++i)
      RETURN_IF_ERROR(BindTarget(absl::StrCat(field_, ".targets[", i, "]"), targets[i], {}));
    return absl::OkStatus();
  }

  // Of a tensor with a cloud for each index of `axes`, less any leading ones.
  absl::Status BindTarget(const std::string& field, const Tensor& tensor, const Shape& axes) {
    const Shape& shape = tensor.shape();
    const Shape own(shape.begin(), shape.end() - std::min<int64_t>(2, std::ssize(shape)));
    if (shape.size() < 2 || shape.back() != dimensions_ || !IsSuffix(own, axes)) {
      return Violates(
          reason::kWrongShape, field, "of shape " + ShapeText(shape),
          absl::StrCat("must be a cloud of shape [points, ", dimensions_, "]",
                       ElementCount(axes) == 1 ? ""
                                               : ", or a stack of them whose shape starts with " +
                                                     ShapeText(axes) + ", less any leading axes"));
    }
    const int64_t points = shape[shape.size() - 2];
    RETURN_IF_ERROR(CheckPointCount(field, points));
    RETURN_IF_ERROR(CheckFinite(field, tensor));
    if (!tensor.IsWithin(-clouds::kMaxCoordinate, clouds::kMaxCoordinate))
      return Violates(reason::kInvalidValue, field, "too far from 0", "no coordinate may pass 1e100");
    RETURN_IF_ERROR(CheckOnGrid(tensor, "the target"));

    const double index_bytes =
        options_.cell_size
            ? clouds::BytesOfGrid(points, dimensions_, WidthOf(tensor, dimensions_) / *options_.cell_size)
            : clouds::BytesOfChamferTarget(points);
    const int64_t count = ElementCount(own);
    // A target in float32 is widened.
    cost_.lasting_bytes += static_cast<double>(count) * (kTargetBytes + index_bytes) +
                           static_cast<double>(tensor.size()) * sizeof(double);
    target_count_ += count;
    all_target_points_ += count * points;
    most_target_points_ = std::max(most_target_points_, points);
    return absl::OkStatus();
  }

  void Estimate(int64_t samples) {
    const int64_t at_once = SamplesAtOnce(samples);
    const double comparison = options_.cell_size
                                  ? clouds::BytesOfGrid(points_, dimensions_)
                                  : clouds::BytesOfChamferComparison(points_, most_target_points_,
                                                                     at_once > 1 ? 1 : TaskRunner::kMaxRound);
    cost_.passing_bytes =
        static_cast<double>(at_once) * comparison + static_cast<double>(samples) * kSampleBytes;
    cost_.work = static_cast<double>(samples) *
                 (static_cast<double>(points_) +
                  static_cast<double>(all_target_points_) / static_cast<double>(target_count_));
  }

  absl::Status CheckOnGrid(const Tensor& points, const std::string& whose) const {
    if (!options_.cell_size) return absl::OkStatus();
    const double reach = clouds::kMaxCells * *options_.cell_size;
    if (points.IsWithin(-reach, reach)) return absl::OkStatus();
    return InvalidValue(field_ + ".cell_size", *options_.cell_size,
                        "a point of " + whose + " is then more than 1e9 cells from 0");
  }

  absl::Status CheckPoints(const Tensor& values) const {
    if (values.IsWithin(-clouds::kMaxCoordinate, clouds::kMaxCoordinate))
      return CheckOnGrid(values, "the simulation");
    return Error(absl::StatusCode::kFailedPrecondition, reason::kNotFinite,
                 field_ + ": a coordinate of its points is not finite, or passes 1e100",
                 Violation{field_, "", "must be finite"});
  }

  int64_t PointsInASample() const { return points_ + most_target_points_; }
  int64_t SamplesAtOnce(int64_t samples) const {
    if (PointsInASample() > kPointsOfASmallSample) return 1;
    return std::min({samples, kPointsInARound / PointsInASample(), int64_t{TaskRunner::kMaxRound}});
  }

  // Calls `body` for each of `count` samples, with the runner for its own tasks.
  absl::Status ForEach(int64_t count, const TaskRunner& runner,
                       absl::FunctionRef<absl::Status(int64_t, const TaskRunner&)> body) const {
    if (SamplesAtOnce(count) == 1) {
      for (int64_t i = 0; i < count; ++i) RETURN_IF_ERROR(body(i, runner));
      return absl::OkStatus();
    }
    TaskRunner shared = runner;
    shared.round = std::min(runner.round, static_cast<int>(SamplesAtOnce(count)));
    const TaskRunner alone{.has_avx2 = runner.has_avx2};
    std::vector<absl::Status> statuses(count);
    RETURN_IF_ERROR(shared.ForRanges(count, std::max<int64_t>(kPointsInATask / PointsInASample(), 1),
                                     [&](int64_t first, int64_t end) {
                                       for (int64_t i = first; i < end; ++i) statuses[i] = body(i, alone);
                                     }));
    const auto failed = std::ranges::find_if_not(statuses, &absl::Status::ok);
    return failed == statuses.end() ? absl::OkStatus() : *failed;
  }

  Cloud TargetCloud(int64_t index) const {
    if (!options_.target) return {options_.targets[index].values(), dimensions_};
    const int64_t each = most_target_points_ * dimensions_;
    return {std::span(options_.target->values()).subspan(index * each, each), dimensions_};
  }

  absl::Status Index(int64_t index, const TaskRunner& runner) {
    if (indices_[index] != nullptr) return absl::OkStatus();
    const Cloud cloud = TargetCloud(index);
    ASSIGN_OR_RETURN(indices_[index], options_.cell_size
                                          ? clouds::NewGridMassTarget(cloud, *options_.cell_size, runner)
                                          : clouds::NewChamferTarget(cloud, options_.direction, runner));
    return absl::OkStatus();
  }

  const std::string field_;
  const ShapeOptions options_;
  const Tensor weight_;
  int dimensions_ = 0;
  int64_t points_ = 0;
  int64_t frames_ = 1;
  int64_t target_count_ = 0;  // They repeat along the samples, as the weights do.
  int64_t all_target_points_ = 0;
  int64_t most_target_points_ = 0;
  ShapeCost cost_;
  std::vector<std::unique_ptr<clouds::Target>> indices_;
};

absl::StatusOr<ShapeLoss> ShapeLoss::Make(const std::string& field, const std::string& source,
                                          const ShapeOptions& options, const Tensor& weight,
                                          const Layout& layout) {
  ShapeLoss loss;
  loss.shared_ = std::make_shared<Shared>(field, options, weight);
  RETURN_IF_ERROR(loss.shared_->Bind(source, layout));
  return loss;
}

const ShapeCost& ShapeLoss::cost() const { return shared_->cost(); }

ShapeLoss ShapeLoss::FromMember(int64_t first) const {
  ShapeLoss part = *this;
  part.first_member_ += first;
  return part;
}

absl::StatusOr<ShapeLoss::Value> ShapeLoss::Evaluate(const Tensor& values, const Device& device,
                                                     const YieldCallback& yield) const {
  TaskRunner runner{.yield = yield};
  int threads = 1;
  InstructionSet instruction_set = WidestInstructionSet();
  std::optional<ThreadPool> own_pool;  // A server with a GPU keeps none.
  if (const auto* const cpu = dynamic_cast<const CpuDevice*>(&device)) {
    threads = device.traits().threads;
    instruction_set = cpu->instruction_set();
    runner.pool = &cpu->thread_pool();
  } else if (shared_->IsLarge(values)) {
    threads = std::min(AvailableCores(), kThreadsBesideAGpu);
    runner.pool = &own_pool.emplace(threads);
  }
  runner.round = std::min(runner.round * threads, TaskRunner::kMaxRound);
  runner.has_avx2 = instruction_set >= InstructionSet::kAvx2;
  // As the pool does, so that no byte depends on where a task runs.
  [[maybe_unused]] const FlushSubnormals flush;
  return shared_->Evaluate(values, first_member_, runner);
}

}  // namespace pullback
