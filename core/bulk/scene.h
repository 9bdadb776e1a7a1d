#ifndef PULLBACK_CORE_BULK_SCENE_H_
#define PULLBACK_CORE_BULK_SCENE_H_

// What the host puts on the device for a bulk kernel. Plain data only.
//
// Members are run in groups. An array is some rows, one for each component, and a row holds each element's
// number for each lane of its group, padded to whole SIMD batches. With one lane, a batch of a row spans
// elements. With as many lanes as a batch has, it spans members. Work on single elements is the same loop in
// both cases, so a member has the same bytes alone and in bulk.

#include "core/exec/kernel.h"

namespace pullback::bulk {

inline constexpr int kMaxLayers = 16;

// A VJP adds to the weights' gradients once in this many steps, because they do not fit the fastest cache.
inline constexpr int kHistory = 16;

// A layer's arrays follow each other in this order. The weights have a row for each input. For a VJP they are
// there again with a row for each output, and the last two hold the inputs and adjoints of kHistory steps.
enum LayerArray {
  kWeights,
  kWeightsByOutput,
  kBiases,
  kLayerOutput,
  kPastInputs,
  kPastAdjoints,
  kLayerArrays
};

// A simulator numbers its own arrays from kOwnArrays on.
enum CommonArray {
  kState,
  kActuation,
  kSignal,
  kWavePhases,  // Doubles: each clock wave's cosine and sine at time 0.
  kFeatures,
  kControl,
  kFirstLayer,
  kOwnArrays = kFirstLayer + kMaxLayers * kLayerArrays,
};

struct Array {
  std::byte* values;       // Null for the state and for arrays in the trace.
  std::byte* derivatives;  // Null if none is wanted.
  int64_t value_stride;    // Bytes from group to group, as is the next. 0 where they share.
  int64_t derivative_stride;
  int64_t trace_offset;
  int32_t row;  // Numbers in a row.
  int32_t elements;
  bool by_step;  // The values have a row for each step.
};

// One step of a launch.
struct StepRecord {
  int64_t step;
  std::byte* from;
  std::byte* to;
  std::byte* trace;
  double clock_sin;
  double clock_cos;
  int64_t side;  // Which of the two copies of the state's derivative belongs to `from`.
};

// A number that is not finite, or else a failure that the simulator describes.
enum class FaultKind : int32_t { kNone, kState, kDerivative, kStep, kStepDerivative };

// A member's first failure.
struct Fault {
  FaultKind kind;
  int32_t row;  // Of the state.
  int64_t element;
  int64_t step;
  double residual;
};

struct DeviceScene {
  const Array* arrays;
  const std::byte* settings;  // The simulator's own.
  StepRecord* records;
  Fault* faults;         // By group and lane.
  int64_t state_stride;  // Bytes from group to group, as is the next.
  int64_t trace_stride;
  int32_t lanes;
  int32_t state_rows;
  int32_t layers;
  int32_t waves;
  int32_t sensors;
  int32_t centred_rows;  // The sensors give this many rows of the state from their mean, and then that mean.
  double sensor_scale;
  double dt;
  bool (*interrupted)(void* watcher);  // On the CPU.
  void* watcher;
};

// What a launch does. In the VJP mode each is run backwards.
enum class Task { kPrepare, kSteps, kObserve };
enum Constant { kTaskConstant, kRecordCount };

}  // namespace pullback::bulk

#endif  // PULLBACK_CORE_BULK_SCENE_H_
