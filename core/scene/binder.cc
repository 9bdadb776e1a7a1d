// BindToSchema, which checks a scene against its schema and works out its sizes and defaults.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/errors.h"
#include "core/scene/problem.h"

namespace pullback {
namespace {

// One input that a scene may give, with any # replaced by its number.
struct Slot {
  const InputSpec* spec;
  std::string name;
  std::vector<std::string> axes;
};

Slot MakeSlot(const InputSpec& spec, int number) {
  const auto numbered = [&](const std::string& text) {
    return absl::StrReplaceAll(text, {{"#", absl::StrCat(number)}});
  };
  Slot slot{&spec, numbered(spec.name)};
  for (const std::string& axis : spec.leading) slot.axes.push_back(numbered(axis));
  for (const std::string& axis : spec.own) slot.axes.push_back(numbered(axis));
  return slot;
}

std::vector<Slot> MakeSlots(const Schema& schema, int family_length) {
  std::vector<Slot> slots;
  for (const InputSpec& spec : schema.inputs) {
    for (int i = 0; i < (spec.numbered() ? family_length : 1); ++i) slots.push_back(MakeSlot(spec, i));
  }
  return slots;
}

// The rule that one element of an input breaks, or nothing.
std::optional<std::string> BrokenRule(const InputSpec& spec, double value, DType dtype) {
  if (!std::isfinite(value)) return "must be finite";
  if (spec.integer && value != std::trunc(value)) return "must be a whole number";
  if (!spec.range.Contains(value)) return spec.range.Rule();
  if (!std::isfinite(RoundTo(dtype, value))) return "must be finite in float32";
  // Kernels multiply positive inputs by tiny weights and divide by them, which takes half of the exponents.
  const double most = dtype == DType::kFloat32 ? 1e18 : 1e150;
  if (spec.range.exclusive_min && spec.range.min == 0 && (value > most || value * most < 1)) {
    return absl::StrCat("must be from ", 1 / most, " to ", std::min(most, spec.range.max),
                        " in this precision");
  }
  return std::nullopt;
}

// A real input's rules are bounds, so a quick pass over its numbers finds whether any breaks one.
bool KeepsBounds(const InputSpec& spec, const Tensor& values, DType dtype) {
  if (spec.integer || spec.range.exclusive_min) return false;
  const double most = dtype == DType::kFloat32 ? FLT_MAX : DBL_MAX;
  return values.IsWithin(std::max(spec.range.min, -most), std::min(spec.range.max, most));
}

class Binder {
 public:
  Binder(std::shared_ptr<const Schema> schema, const Scene& scene, const AdmitNumbers& admit)
      : schema_(*schema), scene_(scene), admit_(admit), problem_{std::move(schema)} {}

  absl::StatusOr<Problem> Bind() && {
    ASSIGN_OR_RETURN(problem_.settings, BindSettings(schema_, scene_.settings));
    problem_.has_duration = scene_.has_duration;
    for (const auto& [name, value] : problem_.settings) {
      const auto* const number = std::get_if<double>(&value);
      if (number != nullptr)
        RETURN_IF_ERROR(CheckFinite("settings." + name, Tensor(*number), problem_.dtype()));
    }
    if (!scene_.model.empty() && !schema_.takes_model) {
      return Violates(reason::kInvalidValue, "model", "given", schema_.name + " takes no model");
    }
    ASSIGN_OR_RETURN(const int family_length, CheckNames());
    RETURN_IF_ERROR(CountMembers());
    const std::vector<Slot> slots = MakeSlots(schema_, family_length);
    for (const Slot& slot : slots) RETURN_IF_ERROR(BindGiven(slot));
    for (const Slot& slot : slots) CountLoneElement(slot);
    RETURN_IF_ERROR(ReplaceFailedMembers());
    for (const Slot& slot : slots) RETURN_IF_ERROR(Complete(slot));
    for (const OutputSpec& output : schema_.Outputs()) RETURN_IF_ERROR(BindOutput(output));
    return std::move(problem_);
  }

 private:
  // Returns the length of the numbered families.
  absl::StatusOr<int> CheckNames() const {
    std::map<std::string, int> needed_length;
    for (const InputSpec& spec : schema_.inputs) {
      for (int i = 0; i < (spec.numbered() ? kMaxFamilyLength : 1); ++i) {
        needed_length[spec.numbered() ? absl::StrCat(spec.name.substr(0, spec.name.size() - 1), i)
                                      : spec.name] = spec.numbered() ? i + 1 : 0;
      }
    }
    int length = 0;
    for (const auto& [group, tensors] : {std::pair{"inputs", &scene_.inputs}, {"batch", &scene_.batch}}) {
      for (const std::string& name : KeysOf(*tensors)) {
        if (problem_.settings.contains(name)) {
          return Violates(reason::kUnknownName, absl::StrCat(group, ".", name), "a setting",
                          "must go under `settings`");
        }
        if (!needed_length.contains(name)) {
          // The first of a numbered family stands for the others.
          std::erase_if(needed_length, [](const auto& entry) { return entry.second > 1; });
          return UnknownName(group, name, "input of " + schema_.name, KeysOf(needed_length));
        }
        length = std::max(length, needed_length[name]);
      }
    }
    return length;
  }

  absl::Status CountMembers() {
    for (const auto& [name, tensor] : scene_.batch) {
      const std::string field = "batch." + name;
      const std::string shape = "of shape " + ShapeText(tensor.shape());
      if (scene_.inputs.contains(name)) {
        return Violates(reason::kInvalidValue, field, "in `inputs` too", "must be given once");
      }
      const int64_t members = tensor.shape().empty() ? 0 : tensor.shape()[0];
      if (members < 1 || members > kMaxMembers) {
        return Violates(reason::kWrongShape, field, shape,
                        absl::StrCat("must have a first axis of 1 to ", kMaxMembers, " members"));
      }
      if (problem_.batched && members != problem_.members) {
        return Violates(reason::kWrongShape, field, shape,
                        absl::StrCat("must have ", problem_.members, " members on its first axis, as batch.",
                                     scene_.batch.begin()->first, " has"));
      }
      problem_.batched = true;
      problem_.members = members;
    }
    problem_.member_statuses.resize(problem_.members);
    return absl::OkStatus();
  }

  std::optional<int64_t> KnownSize(const std::string& axis) const {
    if (int64_t size = 0; absl::SimpleAtoi(axis, &size)) return size;
    if (problem_.settings.contains(axis)) return problem_.Count(axis);
    const AxisSpec spec = schema_.Axis(axis);
    const std::string& other = spec.rotations_of.empty() ? spec.one_less_than : spec.rotations_of;
    const auto found = problem_.sizes.find(other.empty() ? axis : other);
    if (found == problem_.sizes.end()) return std::nullopt;
    const int64_t size = found->second;
    return spec.rotations_of.empty() ? size - (other.empty() ? 0 : 1) : size * (size - 1) / 2;
  }

  bool IsWanted(const InputSpec& spec) const {
    return spec.needs.empty() || scene_.inputs.contains(spec.needs) || scene_.batch.contains(spec.needs);
  }

  absl::Status WrongShape(const Slot& slot, const BoundInput& input, const std::string& detail = "") const {
    std::vector<std::string> axes;
    if (input.batched) axes.emplace_back("members");
    for (const std::string& axis : slot.axes) {
      const std::optional<int64_t> size = KnownSize(axis);
      axes.push_back(size && absl::StrCat(*size) != axis ? absl::StrCat(axis, " = ", *size) : axis);
    }
    std::string rule = "must have shape [" + absl::StrJoin(axes, ", ") + "]";
    if (detail.empty() && !slot.spec->leading.empty()) {
      absl::StrAppend(&rule, ", where it may leave out the leading ",
                      absl::StrJoin(slot.spec->leading, ", "));
    }
    return Violates(reason::kWrongShape, input.field, "of shape " + ShapeText(input.values.shape()),
                    rule + detail);
  }

  absl::Status BindAxes(const Slot& slot, const BoundInput& input) {
    if (input.shape.size() < slot.spec->own.size() || input.shape.size() > slot.axes.size()) {
      return WrongShape(slot, input);
    }
    const std::span axes = std::span(slot.axes).last(input.shape.size());
    std::map<std::string, int64_t> learnt;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t size = input.shape[i];
      const std::optional<int64_t> known = KnownSize(axes[i]);
      if (known.value_or(learnt.emplace(axes[i], size).first->second) != size) return WrongShape(slot, input);
      if (const Range range = schema_.Axis(axes[i]).range; !range.Contains(static_cast<double>(size))) {
        return WrongShape(slot, input, absl::StrCat(", where ", axes[i], " ", range.Rule()));
      }
    }
    problem_.sizes.merge(learnt);
    return absl::OkStatus();
  }

  absl::Status CheckElements(const BoundInput& input) {
    const int64_t each = ElementCount(input.shape);
    const DType dtype = problem_.dtype();
    if (KeepsBounds(*input.spec, input.values, dtype)) return absl::OkStatus();
    for (int64_t i = 0; i < input.values.size(); ++i) {
      const std::optional<std::string> rule = BrokenRule(*input.spec, input.values[i], dtype);
      if (!rule) continue;
      absl::Status error =
          InvalidValue(input.field + IndexText(input.values.shape(), i), input.values[i], *rule);
      if (!input.batched) return error;
      problem_.member_statuses[i / each].Update(error);
      i = (i / each + 1) * each - 1;
    }
    return absl::OkStatus();
  }

  absl::Status BindGiven(const Slot& slot) {
    const bool batched = scene_.batch.contains(slot.name);
    const std::string& counted_axis = slot.spec->counts;
    if (!counted_axis.empty()) problem_.sizes.try_emplace(counted_axis, 0);
    if (!batched && !scene_.inputs.contains(slot.name)) {
      if (slot.spec->default_kind != Default::kRequired || !IsWanted(*slot.spec)) return absl::OkStatus();
      if (!slot.spec->needs.empty())
        return MissingField("inputs." + slot.name, " with `" + slot.spec->needs + "`");
      return MissingField("inputs." + slot.name,
                          slot.spec->numbered() ? ": numbered inputs may not skip one" : "");
    }
    if (!IsWanted(*slot.spec)) return MissingField("inputs." + slot.spec->needs, " with `" + slot.name + "`");
    if (batched && slot.spec->table) {
      return Violates(reason::kInvalidValue, "batch." + slot.name, "a table of the scene's structure",
                      "must go under `inputs`, since all members share it");
    }
    const Tensor& values = (batched ? scene_.batch : scene_.inputs).at(slot.name);
    BoundInput input{slot.spec, (batched ? "batch." : "inputs.") + slot.name, values, batched,
                     Shape(values.shape().begin() + (batched ? 1 : 0), values.shape().end())};
    RETURN_IF_ERROR(BindAxes(slot, input));
    RETURN_IF_ERROR(CheckElements(input));
    for (int64_t i = 0; !counted_axis.empty() && i < values.size(); ++i) {
      if (!slot.spec->range.Contains(values[i])) continue;
      problem_.sizes[counted_axis] =
          std::max(problem_.sizes[counted_axis], static_cast<int64_t>(values[i]) + 1);
    }
    problem_.inputs.emplace(slot.name, std::move(input));
    return absl::OkStatus();
  }

  // One wall, given without its axis, must not vanish because that axis is empty by default.
  void CountLoneElement(const Slot& slot) {
    if (!problem_.inputs.contains(slot.name)) return;
    for (const std::string& axis : slot.spec->leading) {
      if (!KnownSize(axis) && schema_.Axis(axis).default_size == 0) problem_.sizes[axis] = 1;
    }
  }

  absl::Status ReplaceFailedMembers() {
    const std::vector<absl::Status>& statuses = problem_.member_statuses;
    const int64_t sound = std::ranges::find_if(statuses, &absl::Status::ok) - statuses.begin();
    if (sound == problem_.members) return statuses[0];
    if (std::ranges::all_of(statuses, &absl::Status::ok)) return absl::OkStatus();
    for (auto& [name, input] : problem_.inputs) {
      if (!input.batched) continue;
      if (admit_) RETURN_IF_ERROR(admit_(input.values.size()));
      std::vector<double> values;
      values.reserve(input.values.size());
      for (int64_t member = 0; member < problem_.members; ++member) {
        const std::span<const double> part = input.OfMember(statuses[member].ok() ? member : sound);
        values.insert(values.end(), part.begin(), part.end());
      }
      input.values = Tensor(input.values.shape(), std::move(values));
    }
    return absl::OkStatus();
  }

  // Works out the full shape, and the default if the scene gave nothing.
  absl::Status Complete(const Slot& slot) {
    Shape full;
    for (const std::string& axis : slot.axes) {
      full.push_back(problem_.sizes[axis] = KnownSize(axis).value_or(schema_.Axis(axis).default_size));
    }
    if ((slot.spec->default_kind == Default::kAbsent || !IsWanted(*slot.spec)) &&
        !problem_.inputs.contains(slot.name))
      return absl::OkStatus();
    const auto [entry, is_default] = problem_.inputs.try_emplace(slot.name);
    BoundInput& input = entry->second;
    if (is_default && slot.spec->default_kind == Default::kRequiredIfAny && full[0] > 0) {
      return MissingField("inputs." + slot.name, absl::StrCat(", since ", slot.axes[0], " is ", full[0]));
    }
    if (is_default) input = {slot.spec, "inputs." + slot.name, {}, false, full};
    input.full_shape = full;
    input.given = !is_default;
    // Only a derivative takes the room of all steps then, and that is checked when one is asked for.
    if (schema_.repeats_steps && !full.empty() && slot.axes[0] == "steps" &&
        ElementCount(problem_.WithMembers(full)) > kMaxValues) {
      if (is_default && ElementCount(full) > kMaxValues) input.shape.erase(input.shape.begin());
      full[0] = 1;
    }
    RETURN_IF_ERROR(CheckSize(input.field + " in full, [" + absl::StrJoin(slot.axes, ", ") + "],",
                              input.batched || slot.spec->state ? problem_.WithMembers(full) : full));
    if (is_default && slot.spec->default_kind == Default::kSameAs) {
      if (admit_) RETURN_IF_ERROR(admit_(ElementCount(problem_.WithMembers(full))));
      const BoundInput followed = problem_.inputs.at(slot.spec->follows).InFull();
      input.values = followed.values;
      input.batched = followed.batched;
    } else if (is_default) {
      input.values = slot.spec->DefaultValue({full.end() - std::ssize(slot.spec->own), full.end()});
    }
    return absl::OkStatus();
  }

  absl::Status BindOutput(const OutputSpec& spec) {
    if (!spec.needs.empty() && !problem_.inputs.contains(spec.needs)) return absl::OkStatus();
    BoundOutput& output =
        problem_.outputs[spec.name] = {{}, spec.frameless, spec.integer ? DType::kInt32 : problem_.dtype()};
    for (const std::string& axis : spec.axes)
      output.shape.push_back(KnownSize(axis).value_or(schema_.Axis(axis).default_size));
    return CheckSize("the output " + spec.name + ", [" + absl::StrJoin(spec.axes, ", ") + "],",
                     problem_.WithMembers(output.shape));
  }

  const Schema& schema_;
  const Scene& scene_;
  const AdmitNumbers& admit_;
  Problem problem_;
};

}  // namespace

absl::StatusOr<Problem> BindToSchema(std::shared_ptr<const Schema> schema, const Scene& scene,
                                     const AdmitNumbers& admit) {
  return Binder(std::move(schema), scene, admit).Bind();
}

}  // namespace pullback
