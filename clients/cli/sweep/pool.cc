#include "clients/cli/sweep/pool.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/terminal/progress_bar.h"

namespace pullback::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookUpPause = 2s;
constexpr auto kRetryPause = 500ms;
// A call that is refused fails sooner.
constexpr auto kSettlingTime = 2s;
// After these, a server counts as gone until it gives results, however long its calls last.
constexpr int kMostRefusals = 3;

void Sleep(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
}

absl::StatusOr<std::vector<std::string>> LookUp(const std::string& name) {
  if (name.starts_with("unix:")) return std::vector{name};
  const size_t colon = name.rfind(':');
  const std::string host = name.starts_with('[') ? name.substr(1, colon - 2) : name.substr(0, colon);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first); error != 0)
    return absl::UnavailableError(absl::StrCat("cannot look up ", host, ": ", gai_strerror(error)));
  std::map<int, std::vector<std::string>> by_family;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0)
      continue;
    const bool brackets = entry->ai_family == AF_INET6;
    by_family[entry->ai_family].push_back(
        absl::StrCat(brackets ? "[" : "", text.data(), brackets ? "]" : "", name.substr(colon)));
  }
  freeaddrinfo(first);
  // A server with both kinds of address is one server.
  return by_family.contains(AF_INET) ? by_family[AF_INET] : by_family[AF_INET6];
}

// Whether the same request might yet succeed there.
bool MayPass(const absl::Status& status) {
  const std::optional<v1::Status> details = client::ErrorDetails(status);
  if (details && details->reason() == "TOO_LARGE") return false;
  return !absl::IsInvalidArgument(status) && !absl::IsUnauthenticated(status) &&
         !absl::IsUnimplemented(status);
}

}  // namespace

bool IsServerName(const std::string& name) {
  if (name.starts_with("unix:")) return true;
  const size_t colon = name.rfind(':');
  int port = 0;
  return colon != 0 && colon != std::string::npos && absl::SimpleAtoi(name.substr(colon + 1), &port) &&
         port > 0 && port <= 65535 && name.find('/') == std::string::npos;
}

Pool::Pool(PoolOptions options, const SweepWork& work)
    : options_(std::move(options)),
      work_(work),
      watcher_([this](const std::stop_token& stop) { Watch(stop); }) {}

Pool::~Pool() {
  watcher_ = {};
  for (Worker& worker : workers_) worker.thread.request_stop();
  for (Worker& worker : workers_) worker.thread = {};
}

void Pool::Watch(const std::stop_token& stop) {
  for (; !stop.stop_requested(); Sleep(kLookUpPause, stop)) {
    std::map<std::string, std::string> names_by_address;
    for (const std::string& name : options_.names) {
      const absl::StatusOr<std::vector<std::string>> addresses = LookUp(name);
      for (const std::string& address : addresses.value_or(std::vector<std::string>()))
        names_by_address[address] = name;
      const std::lock_guard lock(mutex_);
      if (!addresses.ok()) failure_ = addresses.status();
    }
    Hire(names_by_address);
  }
}

void Pool::Hire(const std::map<std::string, std::string>& names_by_address) {
  const std::lock_guard lock(mutex_);
  workers_.remove_if([](const Worker& worker) { return worker.has_left; });
  std::map<std::string, int> calls;
  for (const Worker& worker : workers_) ++calls[worker.address];
  listed_.clear();
  work_.queue.set_workers(std::ssize(names_by_address) * options_.calls);
  for (const auto& [address, name] : names_by_address) {
    listed_.insert(address);
    for (int i = calls[address]; i < options_.calls; ++i) {
      Worker& worker = workers_.emplace_back(address, name);
      worker.thread = std::jthread([this, &worker](const std::stop_token& stop) { Work(worker, stop); });
    }
  }
}

void Pool::Work(Worker& worker, const std::stop_token& stop) {
  client::ConnectOptions connect = options_.connect;
  connect.authority = worker.name;
  connect.stop = stop;
  const auto on_sound = [&](bool has_delivered) {
    const std::lock_guard lock(mutex_);
    if (!has_delivered) worker.opened = Clock::now();
    worker.has_delivered = has_delivered;
    if (!has_delivered) return;
    worker.failure = absl::OkStatus();
    worker.refusals = 0;
  };
  for (; !stop.stop_requested(); Sleep(kRetryPause, stop)) {
    const absl::StatusOr<client::Client> client = client::Client::Connect(worker.address, connect);
    const absl::Status status = client.ok() ? Feed(*client, work_, on_sound, stop) : client.status();
    if (stop.stop_requested() || !NoteFailure(worker, status)) return;
  }
}

bool Pool::NoteFailure(Worker& worker, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  const bool was_open = std::exchange(worker.opened, std::nullopt).has_value();
  const bool is_named = !was_open && absl::IsUnavailable(status);
  failure_ =
      is_named ? status : absl::Status(status.code(), absl::StrCat(worker.address, ": ", status.message()));
  if (std::exchange(worker.failure, status).ok() && (workers_.size() > 1 || MayPass(status)))
    PrintNotice(absl::StrCat(was_open ? "lost " : "", failure_.message()));
  if (was_open && !absl::IsUnavailable(status) && client::ErrorDetails(status)) ++worker.refusals;
  worker.has_left = !listed_.contains(worker.address);
  return !worker.has_left;
}

int64_t Pool::size() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> addresses;
  for (const Worker& worker : workers_) {
    if (worker.opened) addresses.insert(worker.address);
  }
  return std::ssize(addresses);
}

void Pool::Check() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  bool has_hope = workers_.empty();
  bool is_trying = failure_.ok();
  for (const Worker& worker : workers_) {
    const bool is_open = worker.opened && worker.refusals < kMostRefusals;
    if (is_open && (worker.has_delivered || now - *worker.opened > kSettlingTime)) last_sound_ = now;
    is_trying = is_trying || is_open || worker.failure.ok();
    has_hope = has_hope || MayPass(worker.failure);
  }
  if (is_trying) return;
  const double waited = std::chrono::duration<double>(now - last_sound_).count();
  if (!has_hope || waited >= options_.patience) return work_.queue.Fail(failure_);
  if (!std::exchange(told_of_waiting_, true)) {
    PrintNotice(absl::StrCat(workers_.empty() ? absl::StrCat(failure_.message(), "; ") : "", "waiting up to ",
                             options_.patience, " s for a server (--reconnect)"));
  }
}

}  // namespace pullback::cli
