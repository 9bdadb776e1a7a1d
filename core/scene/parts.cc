#include "core/scene/parts.h"

#include <algorithm>
#include <cfloat>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/errors.h"

namespace pullback {
namespace {

Shape OwnShape(const InputSpec& spec, int64_t dimensions) {
  Shape own;
  for (const std::string& axis : spec.own) {
    int64_t size = 0;
    own.push_back(absl::SimpleAtoi(axis, &size) ? size : dimensions);
  }
  return own;
}

int64_t CountOf(const Part& part, const InputSpec& spec) {
  const auto found = part.counts.find(spec.leading[0]);
  return found == part.counts.end() ? 0 : found->second;
}

absl::Status CheckNames(const Schema& schema, const Part& part) {
  std::vector<std::string> known;
  for (const InputSpec& spec : schema.inputs) {
    if (spec.name != "x" && spec.leading.size() == 1 && CountOf(part, spec) > 0) known.push_back(spec.name);
  }
  for (const std::string& name : KeysOf(part.given)) {
    if (std::ranges::count(known, name) == 0)
      return UnknownName(part.field + ".inputs", name, "per-particle input of " + schema.name, known);
  }
  return absl::OkStatus();
}

absl::Status CheckRows(const std::string& field, const Tensor& tensor, int64_t rows, const Shape& own) {
  return tensor.shape() == own ? absl::OkStatus() : CheckShape(field, tensor, Concat({rows}, own));
}

// Appends `count` numbers from `first` on, of a tensor that is repeated without end.
void Append(const Tensor& tensor, int64_t first, int64_t count, std::vector<double>& values) {
  for (int64_t i = first; i < first + count; ++i) values.push_back(tensor[i % tensor.size()]);
}

class Joiner {
 public:
  Joiner(const std::string& field, const std::vector<Part>& parts, Scene& scene, const geometry::Work& work)
      : field_(field), parts_(parts), scene_(scene), work_(work) {}

  absl::Status Join(const InputSpec& spec) {
    const std::string& name = spec.name;
    const auto giver =
        std::ranges::find_if(parts_, [&](const Part& part) { return part.given.contains(name); });
    const bool is_given = giver != parts_.end();
    if (is_given && scene_.batch.contains(name)) {
      return Violates(reason::kInvalidValue, "batch." + name, "set by " + giver->field + " too",
                      "must be given once");
    }
    if (!is_given && (scene_.inputs.contains(name) || scene_.batch.contains(name))) return absl::OkStatus();

    const Shape own = OwnShape(spec, parts_[0].dimensions);
    const Shape shape = FullShape(spec);
    if (!is_given && parts_.size() == 1) {
      scene_.inputs[name] = parts_[0].derived.at(name);
      return absl::OkStatus();
    }
    const auto scenes = scene_.inputs.find(name);
    if (scenes != scene_.inputs.end())
      RETURN_IF_ERROR(CheckRows("inputs." + name, scenes->second, shape[0], own));
    numbers_ += ElementCount(shape);
    RETURN_IF_ERROR(CheckSize(field_, {numbers_}));
    RETURN_IF_ERROR(work_.Reserve(ElementCount(shape), sizeof(double)));
    std::vector<double> values = WithRoomFor(ElementCount(shape));
    for (const Part& part : parts_) {
      const int64_t count = CountOf(part, spec) * ElementCount(own);
      const std::string field = part.field + ".inputs." + name;
      if (count == 0) continue;
      if (part.given.contains(name)) {
        RETURN_IF_ERROR(CheckRows(field, part.given.at(name), CountOf(part, spec), own));
        Append(part.given.at(name), 0, count, values);
      } else if (scenes != scene_.inputs.end()) {
        Append(scenes->second, std::ssize(values), count, values);
      } else if (part.derived.contains(name)) {
        Append(part.derived.at(name), 0, count, values);
      } else if (spec.default_kind == Default::kNumber || spec.default_kind == Default::kIdentity ||
                 spec.default_kind == Default::kUp) {
        Append(spec.DefaultValue(own), 0, count, values);
      } else {
        return MissingField(
            field, ", since " + (is_given ? giver->field : "another") +
                       " gives it and the scene's `inputs` do not; give it there for all the others");
      }
    }
    scene_.inputs[name] = Tensor(shape, std::move(values));
    return absl::OkStatus();
  }

  absl::Status JoinPositions(const InputSpec& x) {
    const Shape shape = FullShape(x);
    if (shape[1] != parts_[0].dimensions) {
      return Violates(reason::kWrongShape, parts_[0].field, absl::StrCat("in ", parts_[0].dimensions, "D"),
                      absl::StrCat("must be in ", shape[1], "D, as the input x is"));
    }
    RETURN_IF_ERROR(Join(x));
    const Shape& given = (scene_.batch.contains("x") ? scene_.batch : scene_.inputs)["x"].shape();
    if (IsSuffix(shape, given)) return absl::OkStatus();
    return Violates(
        reason::kWrongShape, "inputs.x", "of shape " + ShapeText(given),
        "beside `" + field_ + "` it replaces their positions, so must have shape " + ShapeText(shape));
  }

  absl::Status CopyToMass(const InputSpec& spec, bool has_own_masses) {
    if (const auto batched = scene_.batch.find(spec.name); batched != scene_.batch.end()) {
      if (has_own_masses)
        return MissingField("inputs.mass", " if a body gives a mass and `volume` is in the batch");
      scene_.batch["mass"] = batched->second;
      return absl::OkStatus();
    }
    // A bad one is left to be refused by its own name.
    const Tensor& volume = scene_.inputs.at(spec.name);
    if (IsSuffix(volume.shape(), FullShape(spec)) && volume.IsWithin(DBL_MIN, DBL_MAX))
      scene_.inputs["mass"] = volume;
    return absl::OkStatus();
  }

 private:
  Shape FullShape(const InputSpec& spec) const {
    int64_t rows = 0;
    for (const Part& part : parts_) rows += CountOf(part, spec);
    return Concat({rows}, OwnShape(spec, parts_[0].dimensions));
  }

  const std::string& field_;
  const std::vector<Part>& parts_;
  Scene& scene_;
  const geometry::Work& work_;
  int64_t numbers_ = 0;
};

}  // namespace

absl::Status JoinParts(const std::string& field, const Schema& schema, const std::vector<Part>& parts,
                       bool mass_is_volume, Scene& scene, const geometry::Work& work) {
  std::set<std::string> names;
  for (const Part& part : parts) {
    RETURN_IF_ERROR(CheckNames(schema, part));
    for (const TensorMap* tensors : {&part.given, &part.derived}) {
      for (const auto& entry : *tensors) names.insert(entry.first);
    }
  }
  Joiner joiner(field, parts, scene, work);
  RETURN_IF_ERROR(joiner.JoinPositions(*schema.FindInput("x")));
  names.erase("x");
  if (mass_is_volume) {
    const InputSpec& volume = *schema.FindInput("volume");
    if (names.erase("volume") > 0) RETURN_IF_ERROR(joiner.Join(volume));
    RETURN_IF_ERROR(joiner.CopyToMass(volume, names.contains("mass")));
  }
  for (const std::string& name : names) RETURN_IF_ERROR(joiner.Join(*schema.FindInput(name)));
  return absl::OkStatus();
}

}  // namespace pullback
