#include "server/sessions.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/simulators/registry.h"

namespace pullback {
namespace {

// 128 random bits, so that an id from before a restart never names something else.
std::string NewId() {
  std::random_device entropy;
  std::string id;
  for (int word = 0; word < 4; ++word) absl::StrAppend(&id, absl::Hex(entropy(), absl::kZeroPad8));
  return id;
}

absl::Status NotFound(const char* reason, const std::string& kind, const std::string& id) {
  return Error(absl::StatusCode::kNotFound, reason, absl::StrCat(kind, "_id \"", id, "\" names no ", kind),
               Violation{kind + "_id", id, "must name a " + kind});
}

bool ChangesState(const Simulation& simulation, const SceneValues& changes) {
  for (const auto& [name, input] : simulation.inputs) {
    if (input.spec->state && (changes.inputs.contains(name) || changes.batch.contains(name))) return true;
  }
  return changes.settings.contains("start_step");
}

}  // namespace

Session::Session(std::string id, Scene scene, Draws draws, Runtime runtime)
    : id_(std::move(id)), runtime_(std::move(runtime)), current_{std::move(scene), std::move(draws)} {}

absl::Status Session::CheckVersion(std::optional<uint64_t> expected) const {
  if (expected.value_or(current_.version) == current_.version) return absl::OkStatus();
  const std::string rule = absl::StrCat("the session has moved on to version ", current_.version);
  return Error(absl::StatusCode::kAborted, reason::kStaleVersion,
               absl::StrCat("expected_state_version is ", *expected, ", but ", rule),
               Violation{"expected_state_version", absl::StrCat(*expected), rule});
}

absl::StatusOr<Session::Snapshot> Session::Read(std::optional<uint64_t> expected) const {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckVersion(expected));
  return current_;
}

absl::Status Session::Update(const SceneValues& changes, const Draws& draws, bool reset_state,
                             std::optional<uint64_t> expected) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(CheckVersion(expected));
  Scene scene = current_.scene;
  scene.Apply(changes);
  ASSIGN_OR_RETURN(const Simulation simulation, Bind(scene));
  current_.scene = std::move(scene);
  std::erase_if(current_.draws, [&](const auto& entry) {
    return changes.inputs.contains(entry.first) || changes.batch.contains(entry.first);
  });
  current_.draws.insert(draws.begin(), draws.end());
  if (reset_state || ChangesState(simulation, changes)) current_.state = {};
  ++current_.version;
  ++current_.updates;
  return absl::OkStatus();
}

absl::StatusOr<Session::Departure> Session::Depart(const SceneValues& changes, bool resume,
                                                   std::optional<uint64_t> expected) const {
  ASSIGN_OR_RETURN(Snapshot snapshot, Read(expected));
  if (resume) {
    snapshot.scene.Apply(snapshot.state);
    // Of two rollouts that go on from one state, only the first to finish may move it.
    expected = snapshot.version;
  }
  snapshot.scene.Apply(changes);
  return Departure{std::move(snapshot), expected};
}

absl::StatusOr<uint64_t> Session::MoveState(const Departure& start, std::optional<SceneValues> state) {
  const std::lock_guard lock(mutex_);
  if (!state) return current_.version;
  RETURN_IF_ERROR(CheckVersion(start.expected));
  if (current_.updates != start.snapshot.updates) return current_.version;
  current_.state = *std::move(state);
  return ++current_.version;
}

std::string Session::AddTape(std::shared_ptr<const Tape> tape) {
  const std::lock_guard lock(mutex_);
  return tapes_.emplace(NewId(), std::move(tape)).first->first;
}

absl::StatusOr<std::shared_ptr<const Tape>> Session::FindTape(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = tapes_.find(id);
  if (found == tapes_.end()) return NotFound(reason::kTapeNotFound, "tape", id);
  return found->second;
}

absl::Status Session::DeleteTape(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return tapes_.erase(id) > 0 ? absl::OkStatus() : NotFound(reason::kTapeNotFound, "tape", id);
}

std::vector<std::string> Session::TapeIds() const {
  const std::lock_guard lock(mutex_);
  return KeysOf(tapes_);
}

std::shared_ptr<Session> Sessions::Add(Scene scene, Draws draws, Runtime runtime) {
  auto session = std::make_shared<Session>(NewId(), std::move(scene), std::move(draws), std::move(runtime));
  const std::lock_guard lock(mutex_);
  return sessions_[session->id()] = session;
}

absl::StatusOr<std::shared_ptr<Session>> Sessions::Find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(id);
  if (found == sessions_.end()) return NotFound(reason::kSessionNotFound, "session", id);
  return found->second;
}

absl::Status Sessions::Delete(const std::string& id) {
  // Held past the lock, so that freeing its tapes delays nobody.
  ASSIGN_OR_RETURN(const std::shared_ptr<Session> session, Find(id));
  const std::lock_guard lock(mutex_);
  sessions_.erase(id);
  return absl::OkStatus();
}

std::vector<std::shared_ptr<Session>> Sessions::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Session>> all;
  all.reserve(sessions_.size());
  for (const auto& entry : sessions_) all.push_back(entry.second);
  return all;
}

}  // namespace pullback
