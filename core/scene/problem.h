#ifndef PULLBACK_CORE_SCENE_PROBLEM_H_
#define PULLBACK_CORE_SCENE_PROBLEM_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/tensor.h"
#include "core/scene/scene.h"
#include "core/scene/schema.h"

namespace pullback {

// Their statuses must fit in one message.
inline constexpr int64_t kMaxMembers = int64_t{1} << 16;

struct BoundInput {
  const InputSpec* spec;
  std::string field;  // Its path in a request, such as "inputs.mass".
  Tensor values;      // As given, or the default. Repeating them fills `full_shape`.
  bool batched;       // `values` has the member as first axis.
  Shape shape;        // Of one member's gradient: as given, or full for a default.
  Shape full_shape;
  bool given = true;  // The scene has it, and it is no default.

  std::span<const double> OfMember(int64_t member) const;
  // The values in `shape`, after the member axis if they have one.
  Tensor AsGiven() const;
  Shape GivenShape() const;
  // The same input, given in its full shape.
  BoundInput InFull() const;
};

// One member's values of an input, by their index in its full shape.
class FullValues {
 public:
  FullValues(const BoundInput& input, int64_t member) : values_(input.OfMember(member)) {}

  double operator[](int64_t index) const {
    const int64_t size = std::ssize(values_);
    return values_[index < size ? index : size == 1 ? 0 : index % size];
  }

 private:
  std::span<const double> values_;
};

struct BoundOutput {
  Shape shape;  // Without the member and frame axes.
  bool frameless;
  DType dtype;
};

// An input that cannot change the results. A derivative by it is an error, and not a silent zero.
struct InertInput {
  // When it is also an error to give it.
  enum Refusal { kUnlessDefault, kAlways, kNever };

  std::string why;  // Such as "settings.ground is none; set that to coulomb".
  Refusal refusal = kUnlessDefault;
};
using InertInputs = std::map<std::string, InertInput>;

// A scene that has been checked against its schema, with every size and default worked out. Sizes are
// checked here once, so the code that runs a problem trusts them.
struct Problem {
  std::shared_ptr<const Schema> schema;
  ValueMap settings;
  std::map<std::string, int64_t> sizes;  // By axis.
  std::map<std::string, BoundInput> inputs;
  std::map<std::string, BoundOutput> outputs;
  InertInputs inert;
  bool has_duration = false;
  bool batched = false;
  int64_t members = 1;
  // By member. One whose own inputs break a rule fails alone, and a sound member's values stand in for them.
  std::vector<absl::Status> member_statuses;

  double Number(const std::string& setting) const { return std::get<double>(settings.at(setting)); }
  int64_t Count(const std::string& setting) const { return static_cast<int64_t>(Number(setting)); }
  bool Flag(const std::string& setting) const { return std::get<bool>(settings.at(setting)); }
  const std::string& Choice(const std::string& setting) const {
    return std::get<std::string>(settings.at(setting));
  }
  // The same, as an enumeration that has the schema's order.
  template <class Enum>
  Enum Chosen(const std::string& setting) const {
    const std::vector<std::string>& choices =
        std::ranges::find(schema->settings, setting, &SettingSpec::name)->choices;
    return static_cast<Enum>(std::ranges::find(choices, Choice(setting)) - choices.begin());
  }
  // A simulator with no time has frame 0 alone.
  bool has_time() const { return settings.contains("steps"); }
  int64_t steps() const { return has_time() ? Count("steps") : 0; }
  int64_t start_step() const { return has_time() ? Count("start_step") : 0; }
  DType dtype() const { return Choice("precision") == "float32" ? DType::kFloat32 : DType::kFloat64; }
  DType DTypeOf(const BoundInput& input) const { return input.spec->integer ? DType::kInt32 : dtype(); }

  FullValues ValuesOf(const std::string& input, int64_t member) const { return {inputs.at(input), member}; }
  // `shape` with the member axis in front, if this is a batch.
  Shape WithMembers(const Shape& shape) const { return batched ? Concat({members}, shape) : shape; }
  // The inputs that were left to be the same as `name`.
  std::vector<std::string> FollowersOf(const std::string& name) const;
  // The input called `name`, or an error that names `field`.
  absl::StatusOr<const BoundInput*> FindInput(const std::string& field, const std::string& name) const;
  // The same, and an error too if it is an integer.
  absl::StatusOr<const BoundInput*> FindRealInput(const std::string& field, const std::string& name) const;
  // An error that names `field` if one of `names` is inert.
  absl::Status RequireEffect(const std::string& field, const std::vector<std::string>& names) const;
  // An error if `scene` gives an inert input that was meant to act.
  absl::Status RefuseInertInputs(const Scene& scene) const;
  // Those that have derivatives: real, and not inert.
  std::vector<std::string> DifferentiableInputs() const;
};

absl::StatusOr<Problem> BindToSchema(std::shared_ptr<const Schema> schema, const Scene& scene,
                                     const AdmitNumbers& admit = nullptr);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_PROBLEM_H_
