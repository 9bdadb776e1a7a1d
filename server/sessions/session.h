#ifndef PULLBACK_SERVER_SESSIONS_SESSION_H_
#define PULLBACK_SERVER_SESSIONS_SESSION_H_

// A scene, with its current state and its tapes. No lock is held while a simulation runs: a call
// takes a copy or a counted handle, so a session may change or go away under it without harm.

#include <chrono>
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
#include "core/study/optimize.h"
#include "server/devices/placement.h"
#include "server/quota/budget.h"

namespace pullback {

// 128 random bits, so that an id cannot be guessed, and one from before a restart never names something else.
std::string NewId();

class Session {
 public:
  using Clock = std::chrono::steady_clock;

  struct KeptOptimization {
    std::string fingerprint;
    OptimizerState state;
    std::string run_id;
  };

  // The result of checking a scene, which its first call leaves for the others.
  struct Checked {
    std::mutex mutex;
    std::shared_ptr<const Simulation> simulation;
  };

  // All that a snapshot holds. Copies share their numbers.
  struct Contents {
    Scene scene;
    Draws draws;        // Of the scene's inputs that were drawn.
    SceneValues state;  // The changes that start the scene from the current state. Empty at the start.
    uint64_t version = 1;
    std::shared_ptr<const KeptOptimization> optimization;
    // A call may hold a copy long after its session has moved on, so the numbers count until the last goes.
    std::shared_ptr<const Reservation> memory;
    std::shared_ptr<Checked> checked;  // Null for a scene that is a call's own.

    void Apply(const SceneValues& changes);
  };

  // Where a rollout or an optimisation starts, and what it must find to leave its mark.
  struct Departure {
    Contents contents;  // Its scene is the call's own.
    std::optional<uint64_t> expected;
    uint64_t updates;
    uint64_t number;  // A later departure has a higher one.
  };

  struct TapeTotals {
    int64_t count = 0;
    int64_t bytes = 0;
  };

  Session(std::string id, std::string owner, Contents contents, Placement placement,
          std::shared_ptr<Budget> budget);

  const std::string& id() const { return id_; }
  const std::string& owner() const { return owner_; }
  const Placement& placement() const { return placement_; }
  const std::shared_ptr<Budget>& budget() const { return budget_; }

  Contents Read() const;
  // Fails if the session is older than a version that a client has seen, as it may be after a crash.
  absl::Status CheckHasReached(uint64_t version) const;
  // Grows whenever the contents change.
  uint64_t revision() const;
  // Those with `expected` fail with ABORTED unless it is the version.
  absl::Status Update(const SceneValues& changes, const Draws& draws, bool reset_state,
                      std::optional<uint64_t> expected, const AdmitNumbers& admit = nullptr);
  // With `resume` it is from the current state. `changes` hold for that call alone.
  absl::StatusOr<Departure> Depart(const SceneValues& changes = {}, bool resume = false,
                                   std::optional<uint64_t> expected = std::nullopt);
  // Makes `state`, which a rollout reached from `start`, current, and returns the version. Does nothing if
  // there is none, or if the scene has been updated since, which the older scene's state would undo.
  absl::StatusOr<uint64_t> MoveState(const Departure& start, std::optional<SceneValues> state);
  // Does nothing if the scene has been updated since, or if a later optimisation has kept its own.
  void KeepOptimization(const Departure& start, KeptOptimization optimization);

  std::string AddTape(std::shared_ptr<const Tape> tape);
  absl::StatusOr<std::shared_ptr<const Tape>> FindTape(const std::string& id);
  absl::Status DeleteTape(const std::string& id);
  std::vector<std::string> TapeIds() const;
  TapeTotals tape_totals() const;
  // Frees the tapes that no call has used since `oldest`, and returns how many.
  int ExpireTapes(Clock::time_point oldest);

  // A call is using the session from the one until the other.
  void BeginUse();
  void EndUse();
  bool IdleSince(Clock::time_point oldest) const;

 private:
  struct KeptTape {
    std::shared_ptr<const Tape> tape;
    Clock::time_point last_used;
  };

  // These need the lock.
  absl::Status CheckVersion(std::optional<uint64_t> expected) const;
  void NoteChange();
  void ChargeResident();

  const std::string id_;
  const std::string owner_;
  const Placement placement_;
  const std::shared_ptr<Budget> budget_;
  mutable std::mutex mutex_;
  Contents current_;
  Reservation resident_memory_;
  uint64_t revision_ = 0;
  uint64_t updates_ = 0;  // Of the scene.
  uint64_t departures_ = 0;
  uint64_t optimizing_ = 0;  // The departure whose optimisation is kept.
  std::map<std::string, KeptTape> tapes_;
  int uses_ = 0;
  Clock::time_point last_used_ = Clock::now();
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_SESSIONS_SESSION_H_
