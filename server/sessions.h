#ifndef PULLBACK_SERVER_SESSIONS_H_
#define PULLBACK_SERVER_SESSIONS_H_

// The lifetimes of sessions and tapes. No lock is held while a simulation runs: a call takes a snapshot or a
// counted handle, so a session may change or go away under it without harm.

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/tape.h"
#include "core/scene/scene.h"
#include "core/study/draw.h"

namespace pullback {

class Session {
 public:
  struct Snapshot {
    Scene scene;
    Draws draws;        // Of the scene's inputs that were drawn.
    SceneValues state;  // The changes that start the scene from the current state. Empty at the start.
    uint64_t version = 1;
    uint64_t updates = 0;  // Of the scene.
  };

  // Where a rollout starts, and what it must find when it ends.
  struct Departure {
    Snapshot snapshot;  // Its scene is the rollout's own.
    std::optional<uint64_t> expected;
  };

  Session(std::string id, Scene scene, Draws draws, Runtime runtime);

  const std::string& id() const { return id_; }
  const Runtime& runtime() const { return runtime_; }

  // Those with `expected` fail with ABORTED unless it is the version.
  absl::StatusOr<Snapshot> Read(std::optional<uint64_t> expected = std::nullopt) const;
  absl::Status Update(const SceneValues& changes, const Draws& draws, bool reset_state,
                      std::optional<uint64_t> expected);
  // With `resume` it is from the current state. `changes` hold for that rollout alone.
  absl::StatusOr<Departure> Depart(const SceneValues& changes, bool resume,
                                   std::optional<uint64_t> expected) const;
  // Makes `state`, which a rollout reached from `start`, current, and returns the version. Does nothing if
  // there is none, or if the scene has been updated since, which the older scene's state would undo.
  absl::StatusOr<uint64_t> MoveState(const Departure& start, std::optional<SceneValues> state);

  std::string AddTape(std::shared_ptr<const Tape> tape);
  absl::StatusOr<std::shared_ptr<const Tape>> FindTape(const std::string& id) const;
  absl::Status DeleteTape(const std::string& id);
  std::vector<std::string> TapeIds() const;

 private:
  absl::Status CheckVersion(std::optional<uint64_t> expected) const;

  const std::string id_;
  const Runtime runtime_;
  mutable std::mutex mutex_;
  Snapshot current_;
  std::map<std::string, std::shared_ptr<const Tape>> tapes_;
};

class Sessions {
 public:
  std::shared_ptr<Session> Add(Scene scene, Draws draws, Runtime runtime);
  absl::StatusOr<std::shared_ptr<Session>> Find(const std::string& id) const;
  absl::Status Delete(const std::string& id);
  std::vector<std::shared_ptr<Session>> All() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_H_
