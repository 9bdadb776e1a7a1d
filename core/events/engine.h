#ifndef PULLBACK_CORE_EVENTS_ENGINE_H_
#define PULLBACK_CORE_EVENTS_ENGINE_H_

// The event engine. A time step is a chain of segments: a flow of fixed length, and then perhaps a jump.
//
// Derivatives are taken at fixed times. A jump happens where a guard g(z, p) is zero, so its time moves by
// δ = −dg / ġ, and with f the vector field on either side, the reset R gives the saltation
//
//   dz⁺ = dR(dz⁻ + f⁻ δ, dp, δ) − f⁺ δ.
//
// dg and dR have terms for the parameters, so geometry is differentiable. The VJP is the transpose, line by
// line. A state that freezes has f⁺ = 0, so its derivative includes that of the event's time.
//
// A System provides:
//   Real                           double, or lanes of it
//   size(), width()                the differentiable numbers that its state z starts with, and all of them
//   Begin(z)                       sets z to the step's start
//   Advance(z, segment)            finds the next segment and flows z along it; false when there is none
//   Jumps(segment), Shifts(segment)   whether it ends in a jump, and whether that jump's time can move
//   Jumping(segment)               1 in the lanes that jump, and 0 in the others
//   Flow<mode>(segment, z), Guard<mode>(segment, z, dg), Reset<mode>(segment, z, δ)   in place; see pass.h
//   Field(z, f)
//   Prefetch(record)               optional: a VJP will soon read this record of the journal
// and, if it has many things that meet in pairs:
//   IsLocal(index)                 whether that segment of a step takes no time, and reads only a part of z
//   CopyPart(segment, from, to)    copies that part

#include "core/events/pass.h"

namespace pullback::events {

template <class Real>
struct Segment {
  Real duration = 0;
  Real inverse_rate = 0;  // 1 / ġ, or 0 for a jump at a fixed time.
  Real inherits = 0;      // 1 if the jump's time moves with that of the one before it.
  Real event = 0;         // The system gives these three their meaning.
  Real first = 0;
  Real second = 0;
};

inline constexpr int kSegmentSize = sizeof(Segment<double>) / sizeof(double);
inline constexpr int kEngineVectors = 4;

// A ring of a step's last segments, each followed by the state at its start.
template <class Real>
struct Journal {
  Real* records;
  int64_t capacity;
};

template <class System>
class Engine {
 public:
  using Real = typename System::Real;

  // `work` has room for kEngineVectors states.
  PULLBACK_KERNEL Engine(System& system, Real* work)
      : system_(system),
        width_(system.width()),
        state_(work),
        other_(work + width_),
        third_(other_ + width_),
        field_(third_ + width_) {}

  PULLBACK_KERNEL const Real* state() const { return state_; }

  // Runs the step, or only its first `limit` segments, and returns their number. With kJvp the tangents go
  // along.
  template <Mode kMode>
  PULLBACK_ROUTINE int64_t Run(Real* tangents, Journal<Real> journal, int64_t limit = INT64_MAX) {
    system_.Begin(state_);
    last_shift_ = 0;
    int64_t count = 0;
    for (; count < limit; ++count) {
      Segment<Real> segment;
      const bool local = IsLocal(count);
      if (!local) Copy(state_, width_, other_);
      if (!system_.Advance(state_, segment)) break;
      Real* const record = Record(journal, count);
      *reinterpret_cast<Segment<Real>*>(record) = segment;
      CopyStart(segment, local, local ? state_ : other_, record + kSegmentSize);
      if constexpr (kMode == Mode::kJvp) system_.template Flow<kMode>(segment, {other_, tangents});
      if (!system_.Jumps(segment)) continue;
      if constexpr (kMode == Mode::kJvp) {
        PushThroughJump(segment, tangents);
      } else {
        system_.template Reset<Mode::kValue>(segment, {state_}, last_shift_);
      }
    }
    return count;
  }

  // Takes `adjoints` back through a step of `count` segments. Those that `residuals` has lost are made again,
  // as many at a time as `spare` holds.
  PULLBACK_ROUTINE void Reverse(Real* adjoints, int64_t count, Journal<Real> residuals, Journal<Real> spare) {
    Real inherited = 0;
    for (Journal<Real> journal = residuals;; journal = spare) {
      for (int64_t left = journal.capacity; left > 0 && count > 0; --left) {
        Real* const record = Record(journal, --count);
        const auto& segment = *reinterpret_cast<const Segment<Real>*>(record);
        if constexpr (kPrefetches) system_.Prefetch(Record(journal, count > 0 ? count - 1 : 0));
        if (system_.Jumps(segment)) {
          CopyStart(segment, IsLocal(count), record + kSegmentSize, other_);
          PullThroughJump(segment, adjoints, inherited);
        }
        system_.template Flow<Mode::kVjp>(segment, {record + kSegmentSize, adjoints});
      }
      if (count == 0 || Run<Mode::kValue>(nullptr, spare, count) < count) return;
    }
  }

 private:
  static constexpr bool kHasLocalSegments = requires { &System::IsLocal; };
  static constexpr bool kPrefetches = requires { &System::Prefetch; };

  PULLBACK_KERNEL bool IsLocal(int64_t index) const {
    if constexpr (kHasLocalSegments) {
      return system_.IsLocal(index);
    } else {
      return false;
    }
  }

  PULLBACK_KERNEL void CopyStart(const Segment<Real>& segment, bool local, const Real* from, Real* to) const {
    if constexpr (kHasLocalSegments) {
      if (local) return system_.CopyPart(segment, from, to);
    }
    Copy(from, width_, to);
  }

  PULLBACK_KERNEL Real* Record(Journal<Real> journal, int64_t index) const {
    return journal.records +
           (index < journal.capacity ? index : index % journal.capacity) * (kSegmentSize + width_);
  }

  PULLBACK_KERNEL void AddField(const Real* state, const Real& scale, Real* tangents) {
    system_.Field(state, field_);
    for (int i = 0; i < system_.size(); ++i) tangents[i] += field_[i] * scale;
  }

  PULLBACK_KERNEL Real DotField(const Real* state, const Real* adjoints) {
    system_.Field(state, field_);
    Real sum = 0;
    for (int i = 0; i < system_.size(); ++i) sum += field_[i] * adjoints[i];
    return sum;
  }

  PULLBACK_KERNEL void PushThroughJump(const Segment<Real>& segment, Real* tangents) {
    const bool shifts = system_.Shifts(segment);
    Real gap = 0;
    if (shifts) system_.template Guard<Mode::kJvp>(segment, {state_, tangents}, gap);
    const Real jumping = system_.Jumping(segment);
    last_shift_ = (1.0 - jumping + segment.inherits) * last_shift_ - gap * segment.inverse_rate;
    Real shift = jumping * last_shift_;
    if (shifts) AddField(state_, shift, tangents);
    system_.template Reset<Mode::kJvp>(segment, {state_, tangents}, shift);
    system_.template Reset<Mode::kValue>(segment, {state_}, shift);
    if (shifts) AddField(state_, -shift, tangents);
  }

  // From the segment's start in `other_`.
  PULLBACK_KERNEL void PullThroughJump(const Segment<Real>& segment, Real* adjoints, Real& inherited) {
    const bool shifts = system_.Shifts(segment);
    system_.template Flow<Mode::kValue>(segment, {other_});
    const Real jumping = system_.Jumping(segment);
    Real shift = jumping * inherited;
    if (shifts) {
      Copy(other_, width_, third_);
      system_.template Reset<Mode::kValue>(segment, {third_}, shift);
      shift -= DotField(third_, adjoints);
    }
    system_.template Reset<Mode::kVjp>(segment, {other_, adjoints}, shift);
    if (shifts) shift += DotField(other_, adjoints);
    inherited = (1.0 - jumping) * inherited + segment.inherits * shift;
    Real gap = -shift * segment.inverse_rate;
    if (shifts) system_.template Guard<Mode::kVjp>(segment, {other_, adjoints}, gap);
  }

  System& system_;
  const int64_t width_;
  Real* const state_;
  Real* const other_;
  Real* const third_;
  Real* const field_;
  Real last_shift_ = 0;
};

}  // namespace pullback::events

#endif  // PULLBACK_CORE_EVENTS_ENGINE_H_
