#ifndef PULLBACK_SERVER_METRICS_H_
#define PULLBACK_SERVER_METRICS_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace pullback {

// The server's Prometheus metrics; docs/api.md lists them. Safe to share between threads.
class Metrics {
 public:
  struct Levels {
    double sessions;
    double tapes;
    double device_bytes;
  };

  // `read_levels` is called on each scrape.
  explicit Metrics(std::function<Levels()> read_levels);
  ~Metrics();

  // Serves /metrics on HOST:PORT, and returns the port that was bound.
  absl::StatusOr<int> Listen(const std::string& host, int port);
  void RecordCall(const char* method, absl::StatusCode code, double seconds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_METRICS_H_
