#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <exception>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

class LevelGauges : public prometheus::Collectable {
 public:
  explicit LevelGauges(std::function<Metrics::Levels()> read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const Metrics::Levels levels = read_();
    return {Gauge("pullback_sessions", "Open sessions.", levels.sessions),
            Gauge("pullback_tapes", "Tapes that sessions hold.", levels.tapes),
            Gauge("pullback_device_memory_bytes", "Device memory that scenes and tapes take.",
                  levels.device_bytes)};
  }

 private:
  static prometheus::MetricFamily Gauge(const char* name, const char* help, double value) {
    prometheus::ClientMetric metric;
    metric.gauge.value = value;
    return {name, help, prometheus::MetricType::Gauge, {metric}};
  }

  std::function<Metrics::Levels()> read_;
};

}  // namespace

struct Metrics::State {
  std::shared_ptr<LevelGauges> levels;
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& calls =
      prometheus::BuildCounter().Name("pullback_calls_total").Help("Finished calls.").Register(*registry);
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("pullback_call_seconds")
                                                           .Help("How long calls took.")
                                                           .Register(*registry);
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics(std::function<Levels()> read_levels)
    : state_(new State{std::make_shared<LevelGauges>(std::move(read_levels))}) {}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Listen(const std::string& host, int port) {
  const std::string address = absl::StrCat(host, ":", port);
  try {
    state_->exposer = std::make_unique<prometheus::Exposer>(address, 2);
  } catch (const std::exception&) {
    return absl::UnavailableError("--metrics-listen: cannot listen on " + address + "; is the port in use?");
  }
  state_->exposer->RegisterCollectable(state_->registry);
  state_->exposer->RegisterCollectable(state_->levels);
  return state_->exposer->GetListeningPorts().at(0);
}

void Metrics::RecordCall(const char* method, absl::StatusCode code, double seconds) {
  state_->calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
  const prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.003, 0.01, 0.03, 0.1, 0.3,
                                                           1,     3,     10,   30,   100};
  state_->seconds.Add({{"method", method}}, buckets).Observe(seconds);
}

}  // namespace pullback
