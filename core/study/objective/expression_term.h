#ifndef PULLBACK_CORE_STUDY_OBJECTIVE_EXPRESSION_TERM_H_
#define PULLBACK_CORE_STUDY_OBJECTIVE_EXPRESSION_TERM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/expression/program.h"
#include "core/study/objective/objective.h"

namespace pullback {

// Σ weight · expression over members and frames, where the expression reads single numbers of outputs and
// inputs.
class ExpressionTerm {
 public:
  // One number that the expression reads.
  struct Operand {
    bool is_output;
    std::string name;
    int64_t offset;  // In an input's full shape, or in one frame of an output's probe.
    bool integer;
    std::string key;  // Of an output's probe.

    bool operator==(const Operand&) const = default;
  };

  // Adds to `probes` one for each output that is read. Errors name `field`.
  static absl::StatusOr<ExpressionTerm> Make(const Problem& problem, const std::string& field,
                                             const Term& term, std::vector<Probe>& probes);

  // The operations that Add takes.
  int64_t work() const { return members_ * frames() * program_.size(); }
  bool Reads(const std::string& input) const;
  absl::Status Add(const Problem& problem, const TensorMap& results, const Device& device,
                   const YieldCallback& yield, Objective::Value& total) const;
  // The same term of `count` members from `first` on.
  ExpressionTerm OfMembers(int64_t first, int64_t count) const;

 private:
  // An operand that is in a log of events.
  struct LogEntry {
    EventLog log;
    int64_t offset;  // In the whole log.
  };

  int64_t frames() const { return steps_.empty() ? 1 : std::ssize(steps_); }
  absl::Status ProbeOutputs(const Problem& problem, const FrameRequest& request, std::vector<Probe>& probes);
  absl::Status NotFinite(const std::string& what, int64_t point) const;

  std::string field_;
  std::vector<Operand> operands_;
  std::vector<LogEntry> log_entries_;
  // From the operands to the derivative by each, and then the value. It has one more input for each log
  // entry, its number from 1 if it is missing and otherwise 0, and one more output: such a number that
  // matters, or 0.
  expression::Program program_;
  Tensor weight_;
  int64_t members_ = 1;         // 1 if it reads only what they share.
  std::vector<int64_t> steps_;  // Empty if it reads nothing that has frames.
};

}  // namespace pullback

#endif  // PULLBACK_CORE_STUDY_OBJECTIVE_EXPRESSION_TERM_H_
