#include "server/sessions/snapshot_record.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/common/wire_values.h"

namespace pullback {
namespace {

constexpr int kMaxAxes = 16;
// Whole numbers up to this are exact as doubles, and can be counted on from.
constexpr int64_t kMaxCount = int64_t{1} << 53;

class RecordWriter {
 public:
  RecordWriter(stored::Record& record, std::vector<Tensor>& arrays) : record_(record), arrays_(arrays) {}

  void Write(const SceneValues& values, stored::Values& out) {
    *out.mutable_settings() = wire::WriteStruct(values.settings);
    for (const auto& [name, tensor] : values.inputs) (*out.mutable_inputs())[name] = Add(tensor);
    for (const auto& [name, tensor] : values.batch) (*out.mutable_batch())[name] = Add(tensor);
  }

  void Write(const Draw& draw, stored::Draw& out) {
    out.set_seed(draw.seed);
    if (const auto* normal = std::get_if<NormalDraw>(&draw.kind)) {
      out.mutable_normal()->set_mean(Add(normal->mean));
      out.mutable_normal()->set_deviation(Add(normal->deviation));
    } else if (const auto* uniform = std::get_if<UniformDraw>(&draw.kind)) {
      Write(*uniform, *out.mutable_uniform());
    } else {
      const auto& path = std::get<PathDraw>(draw.kind);
      Write(path.box, *out.mutable_path()->mutable_box());
      if (path.waypoints) out.mutable_path()->set_waypoints(*path.waypoints);
      if (path.start) out.mutable_path()->set_start(Add(*path.start));
      if (path.velocity_dt) out.mutable_path()->set_velocity_dt(*path.velocity_dt);
    }
  }

  void Write(const Session::KeptOptimization& kept, stored::Optimization& out) {
    out.set_fingerprint(kept.fingerprint);
    out.set_run_id(kept.run_id);
    out.set_iteration(kept.state.minimizer.iteration);
    out.set_x(Add(kept.state.minimizer.x));
    for (const Tensor& vector : kept.state.minimizer.memory) out.add_memory(Add(vector));
    out.set_best_loss(kept.state.best_loss);
    out.set_best_iteration(kept.state.best_iteration);
    out.set_best_x(Add(kept.state.best_x));
  }

 private:
  void Write(const UniformDraw& uniform, stored::Draw::Uniform& out) {
    out.set_low(Add(uniform.low));
    out.set_high(Add(uniform.high));
  }

  uint32_t Add(const Tensor& tensor) {
    stored::Array& array = *record_.add_arrays();
    array.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
    if (tensor.dtype() == DType::kFloat32) array.set_type(stored::Array::TYPE_FLOAT32);
    if (tensor.dtype() == DType::kInt32) array.set_type(stored::Array::TYPE_INT32);
    arrays_.push_back(tensor);
    return arrays_.size() - 1;
  }

  stored::Record& record_;
  std::vector<Tensor>& arrays_;
};

class RecordReader {
 public:
  absl::Status ReadArrays(const stored::Record& record, std::string_view numbers) {
    for (const stored::Array& array : record.arrays()) {
      Shape shape(array.shape().begin(), array.shape().end());
      const auto is_size = [](int64_t size) { return size >= 0 && size <= INT32_MAX; };
      if (shape.size() > kMaxAxes || !std::ranges::all_of(shape, is_size) ||
          !stored::Array::Type_IsValid(array.type()) ||
          ElementCount(shape) > std::min<int64_t>(kMaxValues, std::ssize(numbers) / 8)) {
        return DamagedSnapshot("an array's shape does not fit its numbers");
      }
      std::vector<double> values(ElementCount(shape));
      numbers.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(double));
      numbers.remove_prefix(values.size() * sizeof(double));
      const bool whole = array.type() == stored::Array::TYPE_INT32;
      const DType real = array.type() == stored::Array::TYPE_FLOAT32 ? DType::kFloat32 : DType::kFloat64;
      const Tensor tensor(std::move(shape), std::move(values), whole ? DType::kInt32 : real);
      if (whole && !tensor.IsWithin(INT32_MIN, INT32_MAX))
        return DamagedSnapshot("an integer is out of range");
      arrays_.emplace_back(tensor);
    }
    return numbers.empty() ? absl::OkStatus() : DamagedSnapshot("it has more numbers than its arrays");
  }

  absl::Status Read(const stored::Values& given, SceneValues& values) {
    values.settings = wire::ReadStruct(given.settings());
    for (const auto& [name, index] : given.inputs()) RETURN_IF_ERROR(Take(index, values.inputs[name]));
    for (const auto& [name, index] : given.batch()) RETURN_IF_ERROR(Take(index, values.batch[name]));
    return absl::OkStatus();
  }

  absl::Status Read(const stored::Draw& given, Draw& draw) {
    draw.seed = given.seed();
    if (given.has_uniform()) return Read(given.uniform(), draw.kind.emplace<UniformDraw>());
    if (given.has_normal()) {
      auto& normal = draw.kind.emplace<NormalDraw>();
      RETURN_IF_ERROR(Take(given.normal().mean(), normal.mean));
      return Take(given.normal().deviation(), normal.deviation);
    }
    if (!given.has_path()) return DamagedSnapshot("a draw is of no kind");
    auto& path = draw.kind.emplace<PathDraw>();
    if (given.path().has_waypoints()) path.waypoints = given.path().waypoints();
    if (given.path().has_velocity_dt()) path.velocity_dt = given.path().velocity_dt();
    if (given.path().has_start()) RETURN_IF_ERROR(Take(given.path().start(), path.start.emplace()));
    return Read(given.path().box(), path.box);
  }

  absl::Status Read(const stored::Optimization& given, Session::KeptOptimization& kept) {
    kept = {given.fingerprint(),
            {{given.iteration()}, given.best_loss(), given.best_iteration()},
            given.run_id()};
    MinimizerState& minimizer = kept.state.minimizer;
    RETURN_IF_ERROR(Take(given.x(), minimizer.x));
    RETURN_IF_ERROR(Take(given.best_x(), kept.state.best_x));
    for (const uint32_t index : given.memory()) RETURN_IF_ERROR(Take(index, minimizer.memory.emplace_back()));
    const auto is_point = [&](const Tensor& x) {
      return x.size() == minimizer.x.size() && AllFinite(x.values(), DType::kFloat64);
    };
    const bool sound = is_point(minimizer.x) && is_point(kept.state.best_x) &&
                       std::isfinite(given.best_loss()) && given.best_iteration() >= 0 &&
                       given.best_iteration() <= given.iteration() && given.iteration() <= kMaxCount;
    return sound ? absl::OkStatus() : DamagedSnapshot("its optimiser's state is not valid");
  }

 private:
  absl::Status Read(const stored::Draw::Uniform& given, UniformDraw& uniform) {
    RETURN_IF_ERROR(Take(given.low(), uniform.low));
    return Take(given.high(), uniform.high);
  }

  // Each only once, or a small snapshot could stand for a huge session.
  absl::Status Take(uint32_t index, Tensor& tensor) {
    if (index >= arrays_.size() || !arrays_[index]) return DamagedSnapshot("it names an array that it lacks");
    tensor = *std::exchange(arrays_[index], std::nullopt);
    return absl::OkStatus();
  }

  std::vector<std::optional<Tensor>> arrays_;
};

// Replies give the state as it is, with no scene to check it against.
bool IsState(const SceneValues& state) {
  const auto is_clock = [](const auto& setting) {
    const auto* const step = std::get_if<double>(&setting.second);
    return setting.first == "start_step" && step != nullptr && *step >= 0 && *step <= kMaxCount;
  };
  const auto is_finite = [](const auto& input) { return input.second.IsFinite(input.second.dtype()); };
  return std::ranges::all_of(state.settings, is_clock) && std::ranges::all_of(state.inputs, is_finite) &&
         std::ranges::all_of(state.batch, is_finite);
}

}  // namespace

stored::Record ToRecord(const Snapshot& snapshot, std::vector<Tensor>& arrays) {
  const Session::Contents& contents = snapshot.contents;
  stored::Record record;
  RecordWriter writer(record, arrays);
  record.set_owner(snapshot.owner);
  record.set_simulator(contents.scene.simulator);
  *record.mutable_model() = wire::WriteStruct(contents.scene.model);
  writer.Write(contents.scene, *record.mutable_scene());
  for (const auto& [name, draw] : contents.draws) writer.Write(draw, (*record.mutable_draws())[name]);
  writer.Write(contents.state, *record.mutable_state());
  record.set_state_version(contents.version);
  if (contents.optimization != nullptr) writer.Write(*contents.optimization, *record.mutable_optimization());
  return record;
}

absl::StatusOr<Snapshot> FromRecord(const stored::Record& record, std::string_view numbers) {
  RecordReader reader;
  RETURN_IF_ERROR(reader.ReadArrays(record, numbers));
  Snapshot snapshot{record.owner(), {.version = record.state_version()}};
  Session::Contents& contents = snapshot.contents;
  Scene& scene = contents.scene;
  scene.simulator = record.simulator();
  scene.model = wire::ReadStruct(record.model());
  RETURN_IF_ERROR(reader.Read(record.scene(), scene));
  RETURN_IF_ERROR(reader.Read(record.state(), contents.state));
  if (!IsState(contents.state) || contents.version > kMaxCount)
    return DamagedSnapshot("its state is not valid");
  for (const auto& [name, given] : record.draws()) {
    const TensorMap& inputs = scene.batch.contains(name) ? scene.batch : scene.inputs;
    if (!inputs.contains(name)) return DamagedSnapshot("it has a draw for an input that it lacks");
    Draw& draw = contents.draws[name] = {inputs.at(name).shape()};
    RETURN_IF_ERROR(reader.Read(given, draw));
    if (const absl::Status status = draw.Check(name); !status.ok())
      return DamagedSnapshot(std::string(status.message()));
  }
  if (record.has_optimization()) {
    const auto kept = std::make_shared<Session::KeptOptimization>();
    RETURN_IF_ERROR(reader.Read(record.optimization(), *kept));
    contents.optimization = kept;
  }
  return snapshot;
}

absl::Status DamagedSnapshot(const std::string& why) {
  return Error(absl::StatusCode::kInvalidArgument, reason::kDamagedSnapshot,
               "the snapshot is damaged: " + why);
}

}  // namespace pullback
