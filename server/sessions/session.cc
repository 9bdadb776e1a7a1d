#include "server/sessions/session.h"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/simulators/registry.h"
#include "server/sessions/held_bytes.h"

namespace pullback {
namespace {

absl::Status TapeNotFound(const std::string& id) {
  return Error(absl::StatusCode::kNotFound, reason::kTapeNotFound,
               absl::StrCat("tape_id \"", id, "\" names no tape"),
               Violation{"tape_id", id, "must name a tape"});
}

bool ChangesState(const Simulation& simulation, const SceneValues& changes) {
  for (const auto& [name, input] : simulation.inputs) {
    if (input.spec->state && (changes.inputs.contains(name) || changes.batch.contains(name))) return true;
  }
  return changes.settings.contains("start_step");
}

// The tape counts against `budget` until its last holder lets go, which may be a VJP after it was deleted.
std::shared_ptr<const Tape> Charged(std::shared_ptr<const Tape> tape, const std::shared_ptr<Budget>& budget) {
  struct Holder {
    explicit Holder(const std::shared_ptr<Budget>& budget) : memory(budget) {}
    Reservation memory;
    std::shared_ptr<const Tape> tape;
  };
  const auto holder = std::make_shared<Holder>(budget);
  holder->memory.Force({HeldBytes(*tape), static_cast<double>(tape->store.bytes())});
  holder->tape = std::move(tape);
  return {holder, holder->tape.get()};
}

}  // namespace

std::string NewId() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy");
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

void Session::Contents::Apply(const SceneValues& changes) {
  if (changes.settings.empty() && changes.inputs.empty() && changes.batch.empty()) return;
  scene.Apply(changes);
  checked = nullptr;
}

Session::Session(std::string id, std::string owner, Contents contents, Placement placement,
                 std::shared_ptr<Budget> budget)
    : id_(std::move(id)),
      owner_(std::move(owner)),
      placement_(std::move(placement)),
      budget_(std::move(budget)),
      current_(std::move(contents)),
      resident_memory_(budget_) {
  current_.scene.AcceptInputs();
  current_.checked = std::make_shared<Checked>();
  NoteChange();
  ChargeResident();
}

absl::Status Session::CheckVersion(std::optional<uint64_t> expected) const {
  if (expected.value_or(current_.version) == current_.version) return absl::OkStatus();
  const std::string rule = absl::StrCat("the session has moved on to version ", current_.version);
  return Error(absl::StatusCode::kAborted, reason::kStaleVersion,
               absl::StrCat("expected_state_version is ", *expected, ", but ", rule),
               Violation{"expected_state_version", absl::StrCat(*expected), rule});
}

// The call that brought the change had reserved its memory.
void Session::NoteChange() {
  ++revision_;
  const auto memory = std::make_shared<Reservation>(budget_);
  current_.memory = memory;
  memory->Force({HeldBytes(current_), 0});
}

// Each array keeps its numbers on the host. Most are the scene's own, but a call's changes may be far larger.
void Session::ChargeResident() {
  const double own = HeldBytes(current_.scene.inputs) + HeldBytes(current_.scene.batch);
  Bytes bytes;
  for (const std::optional<Runtime>& runtime : {placement_.gpu, std::optional(placement_.cpu)}) {
    if (!runtime) continue;
    bytes.host += std::max(static_cast<double>(runtime->resident->host_bytes()) - own, 0.0);
    bytes.device += static_cast<double>(runtime->resident->bytes());
  }
  resident_memory_.Force(bytes);
}

Session::Contents Session::Read() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

absl::Status Session::CheckHasReached(uint64_t version) const {
  const std::lock_guard lock(mutex_);
  if (version <= current_.version) return absl::OkStatus();
  return Error(absl::StatusCode::kNotFound, reason::kSessionRolledBack,
               absl::StrCat("session ", id_, " was at state version ", version,
                            ", but the server restarted from a save of version ", current_.version,
                            "; attach to it again to go on from there"));
}

uint64_t Session::revision() const {
  const std::lock_guard lock(mutex_);
  return revision_;
}

absl::Status Session::Update(const SceneValues& changes, const Draws& draws, bool reset_state,
                             std::optional<uint64_t> expected, const AdmitNumbers& admit) {
  // A large scene takes long to check, so that is done with no lock, and again if another update came first.
  while (true) {
    ASSIGN_OR_RETURN(Departure start, Depart(changes, false, expected));
    RETURN_IF_ERROR(ChooseSteps(start.contents.scene, admit));
    ASSIGN_OR_RETURN(const Simulation simulation, Bind(start.contents.scene, admit));
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(CheckVersion(expected));
    if (updates_ != start.updates) continue;
    std::swap(current_.scene, start.contents.scene);
    current_.scene.AcceptInputs();
    current_.checked = std::make_shared<Checked>();
    std::erase_if(current_.draws, [&](const auto& entry) {
      return changes.inputs.contains(entry.first) || changes.batch.contains(entry.first);
    });
    current_.draws.insert(draws.begin(), draws.end());
    if (reset_state || ChangesState(simulation, changes)) current_.state = {};
    current_.optimization = nullptr;
    ++current_.version;
    ++updates_;
    NoteChange();
    return absl::OkStatus();
  }
}

absl::StatusOr<Session::Departure> Session::Depart(const SceneValues& changes, bool resume,
                                                   std::optional<uint64_t> expected) {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(CheckVersion(expected));
  Departure start{current_, expected, updates_, ++departures_};
  lock.unlock();
  if (resume) {
    start.contents.Apply(start.contents.state);
    // Of two rollouts that go on from one state, only the first to finish may move it.
    start.expected = start.contents.version;
  }
  start.contents.Apply(changes);
  return start;
}

absl::StatusOr<uint64_t> Session::MoveState(const Departure& start, std::optional<SceneValues> state) {
  const std::lock_guard lock(mutex_);
  if (!state) return current_.version;
  RETURN_IF_ERROR(CheckVersion(start.expected));
  if (updates_ != start.updates) return current_.version;
  std::swap(current_.state, *state);
  NoteChange();
  return ++current_.version;
}

void Session::KeepOptimization(const Departure& start, KeptOptimization optimization) {
  auto kept = std::make_shared<const KeptOptimization>(std::move(optimization));
  const std::lock_guard lock(mutex_);
  if (updates_ != start.updates || start.number < optimizing_) return;
  optimizing_ = start.number;
  current_.optimization.swap(kept);
  NoteChange();
}

std::string Session::AddTape(std::shared_ptr<const Tape> tape) {
  KeptTape kept{Charged(std::move(tape), budget_), Clock::now()};
  std::string id = NewId();
  const std::lock_guard lock(mutex_);
  tapes_.emplace(id, std::move(kept));
  return id;
}

absl::StatusOr<std::shared_ptr<const Tape>> Session::FindTape(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = tapes_.find(id);
  if (found == tapes_.end()) return TapeNotFound(id);
  found->second.last_used = Clock::now();
  return found->second.tape;
}

absl::Status Session::DeleteTape(const std::string& id) {
  decltype(tapes_)::node_type freed;  // After the lock is let go.
  const std::lock_guard lock(mutex_);
  freed = tapes_.extract(id);
  return freed.empty() ? TapeNotFound(id) : absl::OkStatus();
}

std::vector<std::string> Session::TapeIds() const {
  const std::lock_guard lock(mutex_);
  return KeysOf(tapes_);
}

Session::TapeTotals Session::tape_totals() const {
  const std::lock_guard lock(mutex_);
  TapeTotals totals{std::ssize(tapes_)};
  for (const auto& entry : tapes_) totals.bytes += entry.second.tape->store.bytes();
  return totals;
}

int Session::ExpireTapes(Clock::time_point oldest) {
  std::vector<std::shared_ptr<const Tape>> freed;  // After the lock is let go.
  const std::lock_guard lock(mutex_);
  for (auto entry = tapes_.begin(); entry != tapes_.end();) {
    KeptTape& kept = entry->second;
    if (kept.tape.use_count() > 1) kept.last_used = Clock::now();
    const bool idle = kept.tape.use_count() == 1 && kept.last_used < oldest;
    if (idle) freed.push_back(kept.tape);
    entry = idle ? tapes_.erase(entry) : std::next(entry);
  }
  return static_cast<int>(freed.size());
}

void Session::BeginUse() {
  const std::lock_guard lock(mutex_);
  ++uses_;
}

void Session::EndUse() {
  const std::lock_guard lock(mutex_);
  --uses_;
  last_used_ = Clock::now();
  ChargeResident();
}

bool Session::IdleSince(Clock::time_point oldest) const {
  const std::lock_guard lock(mutex_);
  return uses_ == 0 && last_used_ < oldest;
}

}  // namespace pullback
