#include "server/telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"

namespace pullback {
namespace {

prometheus::Histogram::BucketBoundaries Buckets() {
  return {0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100};
}

class Readings : public prometheus::Collectable {
 public:
  explicit Readings(std::function<std::vector<Metrics::Reading>()> read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    for (const Metrics::Reading& reading : read_()) {
      auto family = std::ranges::find(families, reading.name, &prometheus::MetricFamily::name);
      if (family == families.end()) {
        const auto type = reading.name.ends_with("_total") ? prometheus::MetricType::Counter
                                                           : prometheus::MetricType::Gauge;
        family = families.insert(family, {reading.name, reading.help, type});
      }
      prometheus::ClientMetric& metric = family->metric.emplace_back();
      metric.counter.value = metric.gauge.value = reading.value;
      for (const auto& [name, value] : reading.labels) metric.label.push_back({name, value});
    }
    return families;
  }

 private:
  std::function<std::vector<Metrics::Reading>()> read_;
};

}  // namespace

struct Metrics::State {
  std::shared_ptr<Readings> readings;
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& calls =
      prometheus::BuildCounter().Name("pullback_calls_total").Help("Finished calls.").Register(*registry);
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("pullback_call_seconds")
                                                           .Help("How long calls took.")
                                                           .Register(*registry);
  prometheus::Histogram& waits = prometheus::BuildHistogram()
                                     .Name("pullback_queue_wait_seconds")
                                     .Help("How long finished calls waited, in all, for turns to compute.")
                                     .Register(*registry)
                                     .Add({}, Buckets());
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics(std::function<std::vector<Reading>()> read)
    : state_(new State{std::make_shared<Readings>(std::move(read))}) {}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Listen(const std::string& host, int port) {
  const std::string address = absl::StrCat(host, ":", port);
  try {
    // A scraper that stalls holds one of the threads until the timeout.
    state_->exposer = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "4", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return absl::UnavailableError("--metrics-listen: cannot listen on " + address + "; is the port in use?");
  }
  state_->exposer->RegisterCollectable(state_->registry);
  state_->exposer->RegisterCollectable(state_->readings);
  return state_->exposer->GetListeningPorts().at(0);
}

void Metrics::RecordCall(const std::string& method, absl::StatusCode code, double seconds,
                         std::optional<double> waited) {
  state_->calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
  state_->seconds.Add({{"method", method}}, Buckets()).Observe(seconds);
  if (waited) state_->waits.Observe(*waited);
}

}  // namespace pullback
