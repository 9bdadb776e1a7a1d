#include "clients/cpp/requests.h"

#include <utility>

namespace pullback::client {
namespace {

template <class Message>
Message WithValues(const Settings& settings, const Arrays& inputs, const Arrays& batch) {
  Message message;
  for (const auto& [name, setting] : settings) {
    (*message.mutable_settings()->mutable_fields())[name] = setting.value();
  }
  *message.mutable_inputs() = ToTensors(inputs);
  *message.mutable_batch() = ToTensors(batch);
  return message;
}

}  // namespace

Array Scalar(double value) { return {{}, {value}}; }

Array Vector(std::vector<double> values) { return {{std::ssize(values)}, std::move(values)}; }

v1::Scene MakeScene(const std::string& simulator, const Settings& settings, const Arrays& inputs,
                    const Arrays& batch) {
  auto scene = WithValues<v1::Scene>(settings, inputs, batch);
  scene.set_simulator(simulator);
  return scene;
}

v1::SceneChanges MakeChanges(const Arrays& inputs, const Settings& settings, const Arrays& batch) {
  return WithValues<v1::SceneChanges>(settings, inputs, batch);
}

v1::Selection Select(const std::vector<std::string>& outputs, const std::vector<int64_t>& frames) {
  v1::Selection selection;
  for (const std::string& name : outputs) selection.add_outputs()->set_name(name);
  selection.mutable_frames()->Add(frames.begin(), frames.end());
  return selection;
}

}  // namespace pullback::client
