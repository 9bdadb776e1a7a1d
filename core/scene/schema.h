#ifndef PULLBACK_CORE_SCENE_SCHEMA_H_
#define PULLBACK_CORE_SCENE_SCHEMA_H_

// What a simulator takes and gives. Validation, broadcasting, help and the generic tests all work from this.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/tensor.h"
#include "core/scene/scene.h"

namespace pullback {

struct Range {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  bool exclusive_min = false;

  // False for NaN.
  bool Contains(double x) const { return (exclusive_min ? x > min : x >= min) && x <= max; }
  // Such as "must be more than 0".
  std::string Rule() const;
};

inline constexpr Range kPositive{.min = 0, .exclusive_min = true};
inline constexpr Range kNotNegative{.min = 0};

enum class SettingType { kInteger, kReal, kBoolean, kChoice, kDomain };

struct SettingSpec {
  std::string name;
  SettingType type;
  std::optional<Value> default_value;  // None if it is required, and null if a problem may lack it.
  Range range;
  std::vector<std::string> choices;
  std::string unit;
  std::string help;

  bool is_optional() const { return default_value && std::holds_alternative<std::monostate>(*default_value); }
};

// A named size. One that is not listed may be anything, and is 1 if no input gives it.
struct AxisSpec {
  std::string name;
  Range range;
  int64_t default_size = 1;   // If it is 0, giving an input that leaves the axis out makes it 1.
  std::string one_less_than;  // Another axis, which an earlier input has.
  std::string rotations_of;   // Likewise. It has a size for each pair of that one's: 1 in 2D and 3 in 3D.
};

enum class Default {
  kRequired,
  kRequiredIfAny,  // Unless its first axis is empty.
  kNumber,         // Every element is `default_number`.
  kIdentity,       // A matrix.
  kUp,             // The unit vector along axis 1.
  kSameAs,         // The earlier input `follows`, through which its derivatives then flow.
  kAbsent,         // The scene has no such input, and none of the outputs that need it.
};

inline constexpr int kMaxFamilyLength = 16;

// An input. A name that ends in # is a numbered family, such as a policy's layers, and so are its axes.
// All families of a scene have the same length.
struct InputSpec {
  std::string name;
  std::vector<std::string> leading;  // Axes that a scene may leave out. A setting's name gives that size.
  std::vector<std::string> own;      // A vector's or matrix's axes.
  Default default_kind = Default::kNumber;
  double default_number = 0;
  std::vector<double> default_elements;  // Of the own axes, in place of that number.
  std::string follows;
  bool state = false;      // It is an output too.
  bool frameless = false;  // For state: that output has no frame axis.
  bool integer = false;
  bool table = false;  // For an integer: code is compiled for its values, which a batch's members share.
  std::string counts;  // For an integer: the axis whose size is its largest value plus one.
  Range range;
  std::string unit;
  std::string help;
  std::string needs;  // An optional input, without which the scene has no such input.

  bool numbered() const { return name.ends_with('#'); }
  // The default in the shape of the own axes.
  Tensor DefaultValue(const Shape& own_shape) const;
  std::string DefaultText() const;
};

// An output. One with no frame axis is read at the rollout's end.
struct OutputSpec {
  std::string name;
  std::vector<std::string> axes;
  bool frameless = false;
  bool integer = false;
  std::string unit;
  std::string help;
  std::string needs;       // An input that may be absent.
  std::string counted_by;  // For a log of events: the state that counts them.
};

struct Schema {
  std::string name;
  std::string help;
  std::vector<std::string> devices;
  bool takes_model = false;
  bool repeats_steps = false;  // An input that leaves out the axis `steps` is never held in full.
  std::vector<SettingSpec> settings;
  std::vector<AxisSpec> axes;
  std::vector<InputSpec> inputs;            // An axis takes its size from the first input that has it.
  std::vector<OutputSpec> further_outputs;  // Besides the state.

  std::vector<OutputSpec> Outputs() const;
  const InputSpec* FindInput(const std::string& input) const;
  AxisSpec Axis(const std::string& axis) const;
};

// steps, dt, start_step and precision.
std::vector<SettingSpec> TimeSettings();
SettingSpec PrecisionSetting();
SettingSpec AllowUnstableSetting();

// Checks `given` against the schema, and fills in the defaults.
absl::StatusOr<ValueMap> BindSettings(const Schema& schema, const ValueMap& given);

}  // namespace pullback

#endif  // PULLBACK_CORE_SCENE_SCHEMA_H_
