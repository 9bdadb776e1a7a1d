#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "clients/cli/commands/commands.h"
#include "clients/cli/formats/files.h"
#include "clients/cli/terminal/stop_signal.h"

namespace pullback::cli {
namespace {

bool StderrIsStdout() {
  struct stat out{};
  struct stat error{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 && out.st_dev == error.st_dev &&
         out.st_ino == error.st_ino;
}

}  // namespace

Outcome RunServe(const ServerOptions& options, double grace) {
  const StopSignal stop;
  const absl::StatusOr<std::unique_ptr<Server>> started = Server::Start(options);
  if (!started.ok()) return started.status();
  Server& server = **started;
  const std::string device = "device: " + server.device_description() + "\n";
  std::string banner = "listening on " + server.address() + "\n";
  if (!server.metrics_address().empty()) banner += "metrics on " + server.metrics_address() + "\n";
  if (absl::Status status = Print(banner + device); !status.ok()) return status;
  if (options.device == "auto" && !StderrIsStdout()) PrintToStderr(device);
  stop.Wait();
  // Someone at a terminal means now.
  if (absl::Status status = server.Stop(stop.number() == SIGINT ? 0 : grace); !status.ok()) return status;
  return EXIT_SUCCESS;
}

}  // namespace pullback::cli
