#ifndef PULLBACK_CORE_EVENTS_BRACKET_H_
#define PULLBACK_CORE_EVENTS_BRACKET_H_

#include "core/events/numbers.h"

namespace pullback::events {

// Narrows the times between which a margin turns negative, by the Illinois method with bisection as a
// safeguard. The caller evaluates the margin, so many brackets can advance side by side.
class Bracket {
 public:
  Bracket() = default;
  // Times count from `origin` on the clock, whose rounding is as near as they can come.
  PULLBACK_KERNEL Bracket(double far, double near_margin, double far_margin, double origin)
      : far_(far),
        near_margin_(near_margin),
        far_margin_(far_margin),
        origin_(origin + 1e-3 * Min(far, 1)),
        old_width_(far) {}

  PULLBACK_KERNEL double near() const { return near_; }
  PULLBACK_KERNEL double far() const { return far_; }
  PULLBACK_KERNEL bool tight() const { return far_ - near_ <= 2 * resolution(); }

  PULLBACK_KERNEL double Next() {
    const double width = far_ - near_;
    const bool due = ++trials_ % 4 == 0;
    const bool slow = due && width > 0.25 * old_width_;
    if (due) old_width_ = width;
    const double nudge = nudges_ * resolution();
    const double step = width * near_margin_ / (near_margin_ - far_margin_);
    if (slow || !(step >= 0 && step <= width) || width <= 2 * nudge) return near_ + 0.5 * width;
    const double inside = Min(Max(step, nudge), width - nudge);
    // A margin may be flat to rounding for many resolutions.
    if (inside != step) nudges_ *= 4;
    return near_ + inside;
  }

  PULLBACK_KERNEL void Update(double time, double margin, bool crossed) {
    (crossed ? far_ : near_) = time;
    (crossed ? far_margin_ : near_margin_) = margin;
    if (trials_ > 1 && crossed == crossed_last_) (crossed ? near_margin_ : far_margin_) *= 0.5;
    crossed_last_ = crossed;
  }

 private:
  PULLBACK_KERNEL double resolution() const { return Max(DBL_EPSILON * (origin_ + far_), DBL_MIN); }

  double near_ = 0;
  double far_ = 0;
  double near_margin_ = 0;
  double far_margin_ = 0;
  double origin_ = 0;
  double nudges_ = 1;
  double old_width_ = 0;
  int trials_ = 0;
  bool crossed_last_ = false;
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_BRACKET_H_
