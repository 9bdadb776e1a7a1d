#ifndef PULLBACK_SERVER_TELEMETRY_METRICS_H_
#define PULLBACK_SERVER_TELEMETRY_METRICS_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace pullback {

// Serves Prometheus metrics; docs/monitoring.md lists them. Safe to share between threads.
class Metrics {
 public:
  // A number that is kept elsewhere. It is a counter if its name ends in _total, and else a gauge.
  struct Reading {
    std::string name;
    std::string help;
    double value;
    std::map<std::string, std::string> labels;
  };

  // `read` is called on each scrape.
  explicit Metrics(std::function<std::vector<Reading>()> read);
  ~Metrics();

  // Serves /metrics on HOST:PORT, and returns the port that was bound.
  absl::StatusOr<int> Listen(const std::string& host, int port);
  // `waited` is for a call that asked for a turn to compute.
  void RecordCall(const std::string& method, absl::StatusCode code, double seconds,
                  std::optional<double> waited);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pullback

#endif  // PULLBACK_SERVER_TELEMETRY_METRICS_H_
