#include "server/handlers/server_state.h"

#include <malloc.h>

#include <chrono>
#include <string>
#include <utility>

namespace pullback {
namespace {

Session::Clock::time_point SecondsAgo(double seconds) {
  return Session::Clock::now() -
         std::chrono::duration_cast<Session::Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

ServerState::ServerState(std::vector<std::unique_ptr<Device>> devices, const ServerOptions& options, Log& log)
    : log_(log),
      devices_(std::move(devices), options),
      users_(options.limits, options.access.has_users(), devices_.ChosenMemory()),
      scheduler_({.slots = users_.limits().jobs}),
      handlers_(devices_, users_, sessions_) {}

absl::Status ServerState::Restore(const std::string& state_dir) {
  ASSIGN_OR_RETURN(state_dir_, StateDir::Open(state_dir, log_));
  RETURN_IF_ERROR(state_dir_->Load([this](const std::string& id, Snapshot snapshot) {
    return handlers_.Restore(id, std::move(snapshot));
  }));
  log_.Write(LogLevel::kInfo, "restored", {{"sessions", static_cast<double>(sessions_.All().size())}});
  return absl::OkStatus();
}

absl::Status ServerState::Save() {
  const std::lock_guard lock(saving_);
  return state_dir_ != nullptr ? state_dir_->Save(sessions_.All()) : absl::OkStatus();
}

void ServerState::Prune() {
  const std::lock_guard lock(saving_);
  if (state_dir_ != nullptr) state_dir_->Prune(sessions_.All());
}

void ServerState::ExpireSessions() {
  const double idle = users_.limits().session_idle;
  if (idle == 0) return;
  const std::lock_guard lock(saving_);
  for (const std::shared_ptr<Session>& session : sessions_.Expire(SecondsAgo(idle))) {
    if (state_dir_ != nullptr) state_dir_->Retire(*session);
    ++expired_sessions_;
    log_.Write(LogLevel::kInfo, "session_expired", {{"session", session->id()}, {"user", session->owner()}});
  }
}

void ServerState::ExpireTapes() {
  const double idle = users_.limits().tape_idle;
  if (idle == 0) return;
  for (const std::shared_ptr<Session>& session : sessions_.All())
    expired_tapes_ += session->ExpireTapes(SecondsAgo(idle));
}

void ServerState::GiveBackMemory() {
  for (const Devices::Entry& entry : devices_.all()) {
    // Freeing a GPU's memory waits for all of its kernels.
    if (entry.name == "cpu" || scheduler_.load().running == 0) entry.device->memory().FreeStale();
  }
  malloc_trim(0);
}

std::vector<Metrics::Reading> ServerState::Read() const {
  std::vector<Metrics::Reading> readings;
  const auto add = [&](const std::string& name, const char* help, auto value,
                       std::map<std::string, std::string> labels = {}) {
    readings.push_back({"pullback_" + name, help, static_cast<double>(value), std::move(labels)});
  };
  const Sessions::List sessions = sessions_.All();
  Session::TapeTotals tapes;
  for (const std::shared_ptr<Session>& session : sessions) {
    const Session::TapeTotals own = session->tape_totals();
    tapes = {tapes.count + own.count, tapes.bytes + own.bytes};
  }
  const Scheduler::Load load = scheduler_.load();
  add("open_calls", "Calls in flight.", users_.open_calls());
  add("running_calls", "Calls that are computing.", load.running);
  add("queue_depth", "Calls that wait for a turn to compute.", load.waiting);
  add("sessions", "Open sessions.", sessions.size());
  add("tapes", "Tapes that sessions hold.", tapes.count);
  add("tape_bytes", "Device memory that those tapes take.", tapes.bytes);
  add("expired_total", "Sessions and tapes that were freed for being idle.", expired_sessions_.load(),
      {{"kind", "session"}});
  add("expired_total", "", expired_tapes_.load(), {{"kind", "tape"}});
  add("host_memory_bytes", "Host memory that sessions and calls have reserved.", users_.budget().used().host);
  add("host_memory_limit_bytes", "The most that they may.", users_.limits().host_memory);
  const struct mallinfo2 heap = mallinfo2();
  add("heap_bytes", "Host memory that is in use, by the allocator's count.", heap.uordblks + heap.hblkhd);
  for (const auto& [device, name, steps] : devices_.all()) {
    add("device_memory_bytes", "Device memory that scenes, tapes and calls take.", device->memory().used(),
        {{"device", name}});
    add("device_memory_limit_bytes", "The most that they may.", device->memory().limit(), {{"device", name}});
    add("device_failed", "1 if the device is of no use until a restart.", !device->failure().ok(),
        {{"device", name}});
    for (const auto& [simulator, count] : steps) {
      add("steps_total", "Steps of members, forwards, again and backwards.", count.load(),
          {{"device", name}, {"simulator", simulator}});
    }
  }
  if (state_dir_ == nullptr) return readings;
  const StateDir::Counts& counts = state_dir_->counts();
  add("snapshots_saved_total", "Snapshots written to the state folder.", counts.saved.load());
  add("snapshot_failures_total", "Snapshots that could not be written.", counts.failed_saves.load());
  add("snapshots_unread", "Snapshots that were set aside or skipped at the start.", counts.unread.load());
  return readings;
}

}  // namespace pullback
