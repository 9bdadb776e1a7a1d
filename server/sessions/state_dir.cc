#include "server/sessions/state_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

namespace fs = std::filesystem;

constexpr char kSuffix[] = ".snapshot";

bool IsId(const std::string& name) {
  return name.size() == 32 && std::ranges::all_of(name, absl::ascii_isxdigit);
}

absl::StatusOr<uint64_t> RestoreFile(const std::string& path, const std::string& id,
                                     const StateDir::Restorer& restore) {
  try {
    ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path));
    ASSIGN_OR_RETURN(Snapshot snapshot, ReadSnapshot(bytes));
    return restore(id, std::move(snapshot));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("it does not fit in memory");
  }
}

}  // namespace

StateDir::StateDir(const std::string& path, Log& log)
    : path_(path), folder_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), log_(log) {}

absl::StatusOr<std::unique_ptr<StateDir>> StateDir::Open(const std::string& path, Log& log) {
  std::error_code error;
  // The names of the files are ids.
  if (fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  if (error) return absl::UnavailableError(path + ": " + error.message());
  std::unique_ptr<StateDir> folder(new StateDir(path, log));
  if (folder->folder_.number() < 0 || access(path.c_str(), W_OK) != 0) return FileError(path);
  // Some network file systems have no locks, and are used without.
  if (flock(folder->folder_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return absl::UnavailableError(path + ": another server is using it");
  return folder;
}

std::string StateDir::PathOf(const std::string& id) const { return path_ / (id + kSuffix); }

fs::path StateDir::MoveInto(const char* folder, const fs::path& file) const {
  std::error_code error;
  fs::create_directory(path_ / folder, error);
  fs::path place = path_ / folder / file.filename();
  for (int number = 2; fs::exists(place, error); ++number)
    place.replace_filename(absl::StrCat(file.filename().string(), ".", number));
  fs::rename(file, place, error);
  return error ? file : place;
}

absl::Status StateDir::Load(const Restorer& restore) {
  std::error_code error;
  std::vector<fs::path> files;
  for (fs::directory_iterator entry(path_, error); !error && entry != fs::end(entry); entry.increment(error))
    files.push_back(entry->path());
  if (error) return absl::UnavailableError(path_.string() + ": " + error.message());
  std::sort(files.begin(), files.end());
  for (const fs::path& file : files) {
    const std::string id = file.filename().string().substr(0, 32);
    // A save that was cut short. The one before it is whole.
    if (IsId(id) && file == PathOf(id) + kPartialSuffix) fs::remove(file, error);
    if (file.extension() != kSuffix) continue;
    const absl::Status status = [&] {
      if (!IsId(id) || file != PathOf(id))
        return absl::InvalidArgumentError("its name is no session's id; import it");
      ASSIGN_OR_RETURN(const uint64_t revision, RestoreFile(file, id, restore));
      revisions_[id] = revision;
      return absl::OkStatus();
    }();
    if (status.ok()) continue;
    ++counts_.unread;
    const bool damaged = ReasonOf(status) == reason::kDamagedSnapshot;
    const fs::path place = damaged ? MoveInto("damaged", file) : file;
    log_.Write(LogLevel::kError, damaged ? "snapshot_damaged" : "snapshot_skipped",
               {{"file", place.string()}, {"message", std::string(status.message())}});
  }
  return absl::OkStatus();
}

void StateDir::Prune(const Sessions::List& sessions) {
  std::set<std::string> ids;
  for (const std::shared_ptr<Session>& session : sessions) ids.insert(session->id());
  std::erase_if(revisions_, [&](const auto& entry) {
    return !ids.contains(entry.first) && (unlink(PathOf(entry.first).c_str()) == 0 || errno == ENOENT);
  });
}

absl::StatusOr<bool> StateDir::SaveIfChanged(const Session& session) {
  // Read before the contents, so that a change in between is saved again.
  const uint64_t revision = session.revision();
  const std::string path = PathOf(session.id());
  const auto saved = revisions_.find(session.id());
  if (saved != revisions_.end() && saved->second == revision && access(path.c_str(), F_OK) == 0) return false;
  const absl::Status status = ReplaceFile(
      path, [&](const ByteSink& sink) { return WriteSnapshot({session.owner(), session.Read()}, sink); });
  ++(status.ok() ? counts_.saved : counts_.failed_saves);
  RETURN_IF_ERROR(status);
  revisions_[session.id()] = revision;
  return true;
}

void StateDir::Retire(const Session& session) {
  if (const absl::Status status = SaveIfChanged(session).status(); !status.ok())
    log_.Write(LogLevel::kError, "save_failed", {{"message", std::string(status.message())}});
  MoveInto("expired", PathOf(session.id()));
  revisions_.erase(session.id());
}

absl::Status StateDir::Save(const Sessions::List& sessions) {
  Prune(sessions);
  absl::Status first_error;
  bool wrote = false;
  for (const std::shared_ptr<Session>& session : sessions) {
    const absl::StatusOr<bool> saved = SaveIfChanged(*session);
    wrote = wrote || saved.value_or(false);
    first_error.Update(saved.status());
  }
  if (wrote && fsync(folder_.number()) != 0 && errno != EINVAL) {
    first_error.Update(FileError(path_));
    ++counts_.failed_saves;
  }
  if (!first_error.ok())
    log_.Write(LogLevel::kError, "save_failed", {{"message", std::string(first_error.message())}});
  return first_error;
}

}  // namespace pullback
