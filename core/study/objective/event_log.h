#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_EVENT_LOG_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_EVENT_LOG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/rollout/selection.h"

namespace pullback {

// An output with an entry for each event, such as impact_time. It is padded with zeros where the rollout had
// no such event, and an objective must not take those for results.
class EventLog {
 public:
  // Nothing if `output` is no log. Otherwise `probes` gains the count of its events.
  static absl::StatusOr<std::optional<EventLog>> Of(const Problem& problem, const std::string& field,
                                                    const std::string& output, std::vector<Probe>& probes);

  // Whether the number at `offset` in one member's log is from an event of this rollout.
  bool Holds(const Problem& problem, const TensorMap& results, int64_t member, int64_t offset) const;
  // The error of the term `field`, which reads a number that the log does not hold. `way_round` says how a
  // term of its kind leaves one out.
  absl::Status Missing(const Problem& problem, const TensorMap& results, int64_t member, int64_t offset,
                       const std::string& field, const std::string& way_round) const;

 private:
  struct Entry {
    int64_t body;
    int64_t event;  // By the body's running count, as are the next two.
    int64_t first;
    int64_t end;
  };

  Entry Locate(const Problem& problem, const TensorMap& results, int64_t member, int64_t offset) const;

  std::string output_;
  std::string count_;    // State, whose axes are the log's first ones.
  std::string key_;      // Of the count's probe.
  int64_t bodies_ = 1;   // Each has a count.
  int64_t entries_ = 0;  // For each body.
  int64_t numbers_ = 1;  // In an entry.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_EVENT_LOG_H_
