#ifndef PULLBACK_SERVER_COMMON_OPTIONS_H_
#define PULLBACK_SERVER_COMMON_OPTIONS_H_

// What an operator may set. docs/operations.md has the flags, and the reasons for their defaults.

#include <cstdint>
#include <string>
#include <vector>

namespace pullback {

struct Limits {
  int64_t host_memory = 0;     // 0: three eighths of what the process may use.
  int64_t user_memory = 0;     // On the host, and again on devices. 0: half of each if there are users.
  int64_t session_memory = 0;  // Likewise. 0: only the user's limit holds.
  int max_calls = 1024;
  int user_calls = 0;  // 0: a quarter of `max_calls` if there are users.
  int user_sessions = 2048;
  double max_work = 1e14;
  int jobs = 0;  // The long calls that compute at once, and as many short ones. 0: the number of cores.
  double session_idle = 24 * 3600;  // Seconds; 0 is never.
  double tape_idle = 3600;
};

// Paths of files, each empty if it is not used.
struct AccessOptions {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  bool allow_unauthenticated = false;

  bool has_users() const { return !tls_client_ca.empty() || !token_file.empty(); }
};

enum class LogLevel { kInfo, kWarning, kError, kOff };

struct ServerOptions {
  std::string listen;           // HOST:PORT (0 is a free one) or unix:PATH. Empty: in-process calls only.
  std::string metrics_listen;   // HOST:PORT for Prometheus. Empty: no endpoint.
  std::string health_listen;    // HOST:PORT for the health check with no TLS. Empty: only `listen` has it.
  std::string advertise;        // HOST:PORT that sessions give as their address. Empty: `listen`.
  std::string device = "auto";  // auto, cpu or cuda.
  std::string instruction_set = "auto";  // Of the CPU: auto, avx512, avx2 or baseline.
  int threads = 0;          // CPU threads for one simulation. 0: every core that the process may use.
  int64_t tape_memory = 0;  // Bytes for one rollout's checkpoints. 0: 1 GiB, or a quarter of a GPU's memory.
  int64_t device_memory = 0;  // Bytes for a device's scenes and tapes. 0: most of what it has.
  bool no_programs = false;
  std::string program_cache;          // A folder for programs' machine code. Empty: none.
  std::vector<std::string> compiler;  // A command that runs CompileBitcode. Empty: the server's process does.
  Limits limits;
  AccessOptions access;
  std::string state_dir;      // Empty: sessions end with the server.
  double save_interval = 30;  // Seconds; 0 saves only at the end.
  double keepalive = 60;      // Seconds between pings, and for an answer to one.
  LogLevel log_level = LogLevel::kOff;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_COMMON_OPTIONS_H_
