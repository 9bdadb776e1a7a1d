#ifndef PULLBACK_CORE_BULK_CONTROL_H_
#define PULLBACK_CORE_BULK_CONTROL_H_

// A step's control values: its row of `actuation`, plus a policy of clock waves, sensors and a signal.

#include "core/bulk/dense.h"

namespace pullback::bulk {

template <class Crew, class Turn>
PULLBACK_KERNEL void ForRowsAndElements(int rows, int elements, const Turn& turn) {
  if constexpr (Crew::kOnHost) {
    for (int row = 0; row < rows; ++row) {
      for (int element = 0; element < elements; ++element) turn(row, element);
    }
  } else {
    Crew::For(rows * elements, [&](int i) { turn(i / elements, i % elements); });
  }
}

// The features are linear in the state and the signal, so this makes their tangents too.
template <class Crew, class T>
PULLBACK_STAGE void WriteFeatures(const Group<Crew>& group, const Rows<T> state, const Rows<T> signal,
                                  T* features) {
  const DeviceScene& scene = group.scene();
  const int rows = scene.sensors == 0 ? 0 : scene.state_rows;
  group.WithLanes([&](auto lanes) {
    using L = decltype(lanes);
    constexpr int64_t kLanes = L::kLanes;
    T* const sensors = features + scene.waves * kLanes;
    const auto scale = L::Constant(scene.sensor_scale);
    T* const means = sensors + int64_t{state.elements} * rows * kLanes;
    const int centred = rows == 0 ? 0 : scene.centred_rows;
    Crew::For(centred, [&](int c) {
      auto sum = L::Constant(0);
      PULLBACK_UNROLL_LOADS
      for (int64_t e = 0; e < state.elements; ++e)
        sum += L::LoadLanes(state.value + c * state.row + e * kLanes);
      L::StoreLanes(means + c * kLanes, sum / L::Constant(state.elements));
    });
    ForRowsAndElements<Crew>(rows, state.elements, [&](int c, int64_t e) {
      const auto mean = c < centred ? L::LoadLanes(means + c * kLanes) : L::Constant(0);
      L::StoreLanes(sensors + (e * rows + c) * kLanes,
                    scale * (L::LoadLanes(state.value + c * state.row + e * kLanes) - mean));
    });
    T* const signals = sensors + scene.sensors * kLanes;
    Crew::For(signal.elements, [&](int i) {
      L::StoreLanes(signals + i * kLanes,
                    signal.value == nullptr ? L::Constant(0) : L::LoadLanes(signal.value + i * kLanes));
    });
  });
}

// The transpose of WriteFeatures, which adds to the state and the signal.
template <class Crew, class T>
PULLBACK_STAGE void PullBackFeatures(const Group<Crew>& group, const Rows<T> state, const Rows<T> signal,
                                     T* features) {
  const DeviceScene& scene = group.scene();
  const int rows = scene.sensors == 0 ? 0 : scene.state_rows;
  group.WithLanes([&](auto lanes) {
    using L = decltype(lanes);
    constexpr int64_t kLanes = L::kLanes;
    const auto add = [](T* sum, auto term) { L::StoreLanes(sum, L::LoadLanes(sum) + term); };
    T* const sensors = features + scene.waves * kLanes;
    const auto scale = L::Constant(scene.sensor_scale);
    // In a loop of its own, or a compiler might fuse the product with a sum for one kind of lanes alone.
    Crew::For(rows * state.elements, [&](int i) {
      L::StoreLanes(sensors + i * kLanes, scale * L::LoadLanes(sensors + i * kLanes));
    });
    T* const means = sensors + int64_t{state.elements} * rows * kLanes;
    const int centred = rows == 0 ? 0 : scene.centred_rows;
    Crew::For(centred, [&](int c) {
      auto sum = L::LoadLanes(means + c * kLanes);
      PULLBACK_UNROLL_LOADS
      for (int64_t e = 0; e < state.elements; ++e) sum -= L::LoadLanes(sensors + (e * rows + c) * kLanes);
      L::StoreLanes(means + c * kLanes, sum / L::Constant(state.elements));
    });
    ForRowsAndElements<Crew>(rows, state.elements, [&](int c, int64_t e) {
      const auto mean = c < centred ? L::LoadLanes(means + c * kLanes) : L::Constant(0);
      add(state.value + c * state.row + e * kLanes, L::LoadLanes(sensors + (e * rows + c) * kLanes) + mean);
    });
    const T* const signals = sensors + scene.sensors * kLanes;
    Crew::For(signal.value == nullptr ? 0 : signal.elements,
              [&](int i) { add(signal.value + i * kLanes, L::LoadLanes(signals + i * kLanes)); });
  });
}

template <class Crew>
class Control {
 public:
  using T = typename Crew::Real;

  PULLBACK_KERNEL Control(const Group<Crew>& group, const StepRecord& record)
      : group_(group), record_(record), layers_(group.scene().layers) {}

  // Writes the array kControl. If the step is `traced`, the layers' outputs are there already.
  PULLBACK_STAGE void Value(bool traced) const {
    if (layers_ > 0) {
      WriteClock();
      WriteFeatures(group_, State(), Signal(), Input(0).value);
    }
    for (int layer = 0; layer < layers_ && !traced; ++layer) Layer<Mode::kValue>(layer);
    const Rows<T> control = group_.Get(kControl);
    AddPair<Crew, T>(Actuation().value, layers_ > 0 ? Input(layers_).value : nullptr, control.value,
                     control.row);
  }

  PULLBACK_STAGE void Jvp() const {
    if (layers_ > 0)
      WriteFeatures(group_, State().Derivatives(), Signal().Derivatives(), Input(0).derivative);
    for (int layer = 0; layer < layers_; ++layer) Layer<Mode::kJvp>(layer);
    const Rows<T> control = group_.Get(kControl);
    AddPair<Crew, T>(Actuation().derivative, layers_ > 0 ? Input(layers_).derivative : nullptr,
                     control.derivative, control.row);
  }

  // `slot` is the step's place in the layers' history.
  PULLBACK_STAGE void Vjp(int slot) const {
    const Rows<T> control = group_.Get(kControl);
    if (T* const sums = Actuation().derivative) AddPair<Crew, T>(sums, control.derivative, sums, control.row);
    if (layers_ > 0) {
      AddPair<Crew, T>(control.derivative, nullptr, Input(layers_).derivative, control.row);
      for (int layer = layers_ - 1; layer >= 0; --layer) Layer<Mode::kVjp>(layer, slot);
      PullBackFeatures(group_, State().Derivatives(), Signal().Derivatives(), Input(0).derivative);
    }
    AddPair<Crew, T>(nullptr, nullptr, control.derivative, control.row);
  }

 private:
  static PULLBACK_KERNEL int Arrays(int layer) { return kFirstLayer + layer * kLayerArrays; }
  PULLBACK_KERNEL Rows<T> State() const { return group_.State(record_.from, record_.side); }
  PULLBACK_KERNEL Rows<T> Signal() const { return group_.AtStep(kSignal, record_.step); }
  PULLBACK_KERNEL Rows<T> Actuation() const { return group_.AtStep(kActuation, record_.step); }
  PULLBACK_KERNEL Rows<T> Input(int layer) const {
    return layer == 0 ? group_.Get(kFeatures)
                      : group_.InTrace(Arrays(layer - 1) + kLayerOutput, record_.trace);
  }
  template <Mode kMode>
  PULLBACK_KERNEL void Layer(int layer, int slot = 0) const {
    DenseLayer<Crew, kMode>(group_, Arrays(layer), Input(layer), Input(layer + 1), slot);
  }

  // In float64, so that a late phase keeps its accuracy in a float32 scene.
  PULLBACK_KERNEL void WriteClock() const {
    const auto* const phases = group_.template Table<double>(kWavePhases);
    const int64_t lanes = group_.scene().lanes;
    T* const features = Input(0).value;
    Crew::For(group_.scene().waves, [&](int64_t wave) {
      const auto value =
          static_cast<T>(record_.clock_sin * phases[2 * wave] + record_.clock_cos * phases[2 * wave + 1]);
      for (int64_t lane = 0; lane < lanes; ++lane) features[wave * lanes + lane] = value;
    });
  }

  const Group<Crew>& group_;
  const StepRecord& record_;
  int layers_;
};

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_CONTROL_H_
