// `pullback sessions`: lists, exports, imports and deletes the caller's sessions on a server.

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "clients/cli/commands/backend.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/terminal/table.h"

namespace pullback::cli {
namespace {

constexpr size_t kMaxSnapshotBytes = size_t{64} << 30;

absl::Status List(const client::Client& client) {
  const absl::StatusOr<std::vector<v1::Session>> sessions = client.ListSessions();
  if (!sessions.ok()) return sessions.status();
  Table rows = {{"ID", "SIMULATOR", "DEVICE", "STEP", "VERSION", "TAPES", "ITERATION"}};
  for (const v1::Session& session : *sessions) {
    rows.push_back({session.id(), session.simulator(), session.device(), absl::StrCat(session.current_step()),
                    absl::StrCat(session.state_version()), absl::StrCat(session.tape_ids_size()),
                    session.has_optimizer_iteration() ? absl::StrCat(session.optimizer_iteration()) : ""});
  }
  return Print(sessions->empty() ? "no sessions\n" : FormatTable(rows));
}

absl::Status Export(const client::Client& client, const std::string& id, const std::string& out) {
  absl::StatusOr<client::Session> session = client.AttachSession(id);
  if (!session.ok()) return session.status();
  const absl::StatusOr<std::string> snapshot = session->Export();
  session->Release();
  if (!snapshot.ok()) return snapshot.status();
  const std::string path = out.empty() ? id + ".snapshot" : out;
  if (absl::Status status = ReplacePrivateFile(path, *snapshot); !status.ok()) return status;
  return Print(path + "\n");
}

absl::Status Import(const client::Client& client, const std::string& path) {
  const absl::StatusOr<std::string> snapshot = ReadFile(path, kMaxSnapshotBytes);
  if (!snapshot.ok()) return snapshot.status();
  absl::StatusOr<client::Session> session = client.ImportSession(*snapshot);
  if (!session.ok()) return {session.status().code(), absl::StrCat(path, ": ", session.status().message())};
  return Print(session->Release() + "\n");
}

// Goes on after a failure, and returns the first.
absl::Status Delete(const client::Client& client, const std::vector<std::string>& ids) {
  absl::Status status;
  for (const std::string& id : ids) {
    absl::StatusOr<client::Session> session = client.AttachSession(id);
    status.Update(session.ok() ? session->Close() : session.status());
  }
  return status;
}

absl::Status Act(const client::Client& client, const SessionsOptions& options) {
  if (options.export_id) return Export(client, *options.export_id, options.out);
  if (options.import_path) return Import(client, *options.import_path);
  return options.delete_ids.empty() ? List(client) : Delete(client, options.delete_ids);
}

}  // namespace

Outcome RunSessions(const BackendOptions& backend_options, const SessionsOptions& options) {
  const absl::StatusOr<Backend> backend = OpenBackend(backend_options);
  if (!backend.ok()) return backend.status();
  if (absl::Status status = Act(backend->client, options); !status.ok()) return status;
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
