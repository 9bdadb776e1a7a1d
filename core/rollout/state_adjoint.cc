#include "core/rollout/state_adjoint.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/errors.h"
#include "core/exec/step_error.h"

namespace pullback {
namespace {

// Scaled by the largest, so that no square overflows or vanishes.
double Norm(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(value));
  }
  if (largest == 0) return 0;
  double squares = 0;
  for (const double value : values) squares += (value / largest) * (value / largest);
  return largest * std::sqrt(squares);
}

}  // namespace

std::vector<std::string> RealStateNames(const Problem& problem) {
  std::vector<std::string> names;
  for (const auto& [name, input] : problem.inputs) {
    if (input.spec->state && !input.spec->integer) names.push_back(name);
  }
  return names;
}

absl::Status AdjointNorms::Record(int64_t frame, Stepper& stepper, std::vector<absl::Status>& statuses) {
  std::vector<double> norms(problem_.members);
  for (const std::string& name : RealStateNames(problem_)) {
    ASSIGN_OR_RETURN(const Tensor adjoint, stepper.Gradient(name));
    const int64_t each = adjoint.size() / problem_.members;
    for (int64_t member = 0; member < problem_.members; ++member) {
      norms[member] =
          std::hypot(norms[member], Norm(std::span(adjoint.values()).subspan(member * each, each)));
    }
  }
  for (int64_t member = 0; member < problem_.members; ++member) {
    if (!statuses[member].ok()) continue;
    if (std::isfinite(norms[member])) {
      norms_[member * (problem_.steps() + 1) + frame] = norms[member];
    } else {
      statuses[member] = Explain(member, StepError(reason::kNotFinite, frame, "the adjoint is not finite"));
    }
  }
  return absl::OkStatus();
}

absl::Status AdjointNorms::Explain(int64_t member, const absl::Status& status) const {
  constexpr int64_t kMostShown = 6;
  if (ReasonOf(status) != reason::kNotFinite) return status;
  const std::span norms = std::span(norms_).subspan(member * (problem_.steps() + 1), problem_.steps() + 1);
  std::vector<int64_t> frames;
  for (int64_t frame = problem_.steps(); frame >= 0; --frame) {
    if (norms[frame] > 0) frames.push_back(frame);
  }
  if (frames.empty()) return status;
  const int64_t count = std::min(kMostShown, std::ssize(frames));
  std::vector<std::string> shown;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t frame = frames[i * (std::ssize(frames) - 1) / std::max<int64_t>(count - 1, 1)];
    shown.push_back(absl::StrCat(norms[frame], " at frame ", frame));
  }
  return Error(status.code(), reason::kNotFinite,
               absl::StrCat(status.message(), "; the adjoint's norm was ", absl::StrJoin(shown, ", "),
                            "; `truncate` bounds its growth"));
}

}  // namespace pullback
