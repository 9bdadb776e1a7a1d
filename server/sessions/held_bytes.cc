#include "server/sessions/held_bytes.h"

#include <string>
#include <variant>
#include <vector>

namespace pullback {
namespace {

constexpr double kEntryBytes = 256;  // A node of a map, with its key and its own small allocations.

double BytesOf(const Tensor& tensor) {
  return kEntryBytes + static_cast<double>(tensor.size()) * sizeof(double);
}

double BytesOf(const ValueMap& values);

double BytesOf(const Value& value) {
  double bytes = sizeof(Value);
  if (const auto* text = std::get_if<std::string>(&value)) bytes += static_cast<double>(text->size());
  if (const auto* map = std::get_if<ValueMap>(&value)) bytes += BytesOf(*map);
  if (const auto* items = std::get_if<std::vector<Value>>(&value)) {
    for (const Value& item : *items) bytes += BytesOf(item);
  }
  return bytes;
}

double BytesOf(const ValueMap& values) {
  double bytes = 0;
  for (const auto& [name, value] : values)
    bytes += kEntryBytes + static_cast<double>(name.size()) + BytesOf(value);
  return bytes;
}

double BytesOf(const SceneValues& values) {
  return BytesOf(values.settings) + HeldBytes(values.inputs) + HeldBytes(values.batch);
}

double BytesOf(const NormalDraw& draw) { return BytesOf(draw.mean) + BytesOf(draw.deviation); }
double BytesOf(const UniformDraw& draw) { return BytesOf(draw.low) + BytesOf(draw.high); }
double BytesOf(const PathDraw& draw) { return BytesOf(draw.box) + (draw.start ? BytesOf(*draw.start) : 0); }

}  // namespace

double HeldBytes(const TensorMap& tensors) {
  double bytes = sizeof(TensorMap);
  for (const auto& entry : tensors) bytes += BytesOf(entry.second);
  return bytes;
}

double HeldBytes(const Session::Contents& contents) {
  double bytes =
      sizeof(Session) + BytesOf(contents.scene) + BytesOf(contents.scene.model) + BytesOf(contents.state);
  for (const auto& entry : contents.draws)
    bytes += std::visit([](const auto& kind) { return BytesOf(kind); }, entry.second.kind);
  if (contents.optimization == nullptr) return bytes;
  const OptimizerState& state = contents.optimization->state;
  for (const Tensor& vector : state.minimizer.memory) bytes += BytesOf(vector);
  bytes +=
      static_cast<double>(contents.optimization->fingerprint.size() + contents.optimization->run_id.size());
  return bytes + BytesOf(state.minimizer.x) + BytesOf(state.best_x);
}

double HeldBytes(const Tape& tape) {
  double bytes = sizeof(Tape) + BytesOf(tape.simulation.settings) +
                 2 * static_cast<double>(tape.simulation.members) * sizeof(absl::Status);
  for (const auto& entry : tape.simulation.inputs) bytes += kEntryBytes + BytesOf(entry.second.values);
  for (const Probe& probe : tape.probes) {
    bytes += kEntryBytes +
             static_cast<double>(probe.frames.size() + probe.pick.elements().size()) * sizeof(int64_t);
  }
  return bytes;
}

}  // namespace pullback
