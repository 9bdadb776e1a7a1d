#include <array>
#include <cmath>
#include <utility>

#include "core/base/errors.h"
#include "proto/attachment.h"
#include "server/common/wire_values.h"
#include "server/handlers/wire.h"

namespace pullback::wire {
namespace {

v1::DType Write(DType dtype) {
  if (dtype == DType::kInt32) return v1::D_TYPE_INT32;
  return dtype == DType::kFloat32 ? v1::D_TYPE_FLOAT32 : v1::D_TYPE_FLOAT64;
}

v1::Range Write(const Range& range) {
  v1::Range result;
  if (std::isfinite(range.min)) result.set_min(range.min);
  if (std::isfinite(range.max)) result.set_max(range.max);
  result.set_exclusive_min(range.exclusive_min);
  return result;
}

v1::SettingSchema Write(const SettingSpec& spec) {
  constexpr std::array kTypeNames = {"integer", "real", "boolean", "choice", "domain"};
  v1::SettingSchema result;
  result.set_name(spec.name);
  result.set_type(kTypeNames.at(static_cast<size_t>(spec.type)));
  if (spec.default_value) *result.mutable_default_value() = WriteValue(*spec.default_value);
  *result.mutable_range() = Write(spec.range);
  for (const std::string& choice : spec.choices) result.add_choices(choice);
  result.set_unit(spec.unit);
  result.set_help(spec.help);
  return result;
}

v1::TensorSchema Write(const OutputSpec& spec) {
  v1::TensorSchema result;
  result.set_name(spec.name);
  for (const std::string& axis : spec.axes) result.add_axes(axis);
  result.set_frameless(spec.frameless);
  result.set_integer(spec.integer);
  result.set_unit(spec.unit);
  result.set_help(spec.help);
  return result;
}

v1::TensorSchema Write(const InputSpec& spec) {
  v1::TensorSchema result =
      Write(OutputSpec{spec.name, spec.leading, spec.frameless, spec.integer, spec.unit, spec.help});
  for (const std::string& axis : spec.own) result.add_axes(axis);
  result.set_state(spec.state);
  result.set_optional_axes(static_cast<int32_t>(spec.leading.size()));
  result.set_required(spec.default_kind == Default::kRequired && !spec.numbered() && spec.needs.empty());
  result.set_default_value(spec.DefaultText());
  *result.mutable_range() = Write(spec.range);
  return result;
}

}  // namespace

v1::Tensor Write(const Tensor& tensor) {
  return tensor.Visit([&](const auto held) {
    return MakeTensor(Write(tensor.dtype()), tensor.shape(), held,
                      WithRoomFor<char, std::string>(tensor.size() * BytesOf(tensor.dtype())));
  });
}

void Write(const TensorMap& tensors, Tensors& out) {
  for (const auto& [name, tensor] : tensors) out[name] = Write(tensor);
}

v1::TensorLayout Write(DType dtype, const Shape& shape) {
  v1::TensorLayout layout;
  layout.set_dtype(Write(dtype));
  layout.mutable_shape()->Add(shape.begin(), shape.end());
  return layout;
}

v1::SceneChanges Write(const SceneValues& values) {
  v1::SceneChanges changes;
  if (!values.settings.empty()) *changes.mutable_settings() = WriteStruct(values.settings);
  Write(values.inputs, *changes.mutable_inputs());
  Write(values.batch, *changes.mutable_batch());
  return changes;
}

v1::Status Write(const absl::Status& status) {
  v1::Status result;
  result.set_code(static_cast<int32_t>(status.code()));
  result.set_message(std::string(status.message()));
  result.set_reason(ReasonOf(status));
  if (const std::optional<Violation> violation = ViolationOf(status)) {
    result.mutable_violation()->set_field(violation->field);
    result.mutable_violation()->set_value(violation->value);
    result.mutable_violation()->set_rule(violation->rule);
  }
  return result;
}

v1::Simulator Write(const Schema& schema) {
  v1::Simulator result;
  result.set_name(schema.name);
  result.set_help(schema.help);
  for (const std::string& device : schema.devices) result.add_devices(device);
  for (const SettingSpec& spec : schema.settings) *result.add_settings() = Write(spec);
  for (const InputSpec& spec : schema.inputs) *result.add_inputs() = Write(spec);
  for (const OutputSpec& spec : schema.Outputs()) {
    v1::TensorSchema& output = *result.add_outputs() = Write(spec);
    const InputSpec* const input = schema.FindInput(spec.name);
    output.set_state(input != nullptr && input->state);
  }
  result.set_takes_model(schema.takes_model);
  return result;
}

v1::Warning Write(const Warning& warning) {
  v1::Warning result;
  result.set_reason(warning.reason);
  result.set_message(warning.message);
  result.set_member(warning.member);
  result.set_count(warning.count);
  return result;
}

const char* Write(Stop stop) {
  constexpr std::array kReasons = {"", "iterations", "converged", "no_descent"};
  return kReasons.at(static_cast<size_t>(stop));
}

v1::Report Write(const Report& report) {
  v1::Report result;
  if (report.events) result.set_events(*report.events);
  if (report.smallest_approach_speed) result.set_smallest_approach_speed(*report.smallest_approach_speed);
  if (report.steps > 0) {
    result.set_steps(report.steps);
    result.set_dt(report.dt);
  }
  for (const Warning& warning : report.warnings) *result.add_warnings() = Write(warning);
  return result;
}

v1::Progress Write(const Progress& progress) {
  v1::Progress result;
  result.set_iteration(progress.iteration);
  result.set_loss(progress.loss);
  result.set_gradient_norm(progress.gradient_norm);
  result.set_best_loss(progress.best_loss);
  result.set_best_iteration(progress.best_iteration);
  if (progress.best) {
    Write(progress.best->inputs, *result.mutable_best_inputs());
    Write(progress.best->batch, *result.mutable_best_batch());
  }
  *result.mutable_report() = Write(progress.report);
  result.set_stop_reason(Write(progress.stop));
  return result;
}

v1::GradientComparison Write(const GradientComparison& comparison) {
  v1::GradientComparison result;
  result.set_input(comparison.input);
  result.set_vjp(comparison.vjp);
  result.set_jvp(comparison.jvp);
  result.set_finite_difference(comparison.finite_difference);
  result.set_step(comparison.step);
  result.set_error(comparison.error);
  result.set_passed(comparison.passed);
  result.set_discontinuous(comparison.discontinuous);
  return result;
}

void Write(const Problem& problem, const std::vector<absl::Status>& statuses, Repeated<v1::Status>& out) {
  // Statuses travel in one message, so past this the failures keep their code and reason but not their text.
  constexpr size_t kMostTextBytes = kMaxChunkBytes / 2;
  if (!problem.batched) return;
  size_t bytes = 0;
  for (const absl::Status& status : statuses) {
    v1::Status& member = *out.Add() = Write(status);
    bytes += member.ByteSizeLong();
    if (bytes <= kMostTextBytes) continue;
    member.clear_message();
    member.clear_violation();
  }
}

absl::Status UsePlainNumbers(google::protobuf::Message& response) {
  constexpr size_t kMostNumbers = size_t{1} << 23;
  size_t numbers = 0;
  ForEachTensor(response,
                [&](v1::Tensor& tensor) { numbers += tensor.data().size() / ElementBytes(tensor.dtype()); });
  if (numbers > kMostNumbers) {
    return Violates(
        reason::kTooLarge, "plain_numbers", "true",
        absl::StrCat("a response of ", numbers, " numbers needs `data`; the most is ", kMostNumbers));
  }
  ForEachTensor(response, [](v1::Tensor& tensor) {
    Shape shape;
    const std::vector<double> values = ReadElements(tensor, shape).value();
    tensor.mutable_values()->Add(values.begin(), values.end());
    tensor.clear_data();
  });
  return absl::OkStatus();
}

}  // namespace pullback::wire
