#ifndef PULLBACK_CORE_SIMULATORS_BALLS_RELAXED_H_
#define PULLBACK_CORE_SIMULATORS_BALLS_RELAXED_H_

// Relaxed hard contact. The change u of the velocities, and each contact's impulse λ and next gap s, solve
//
//   M u = Jᵀ λ,    s = gap + dt J (v + u),    s λ = κ,
//
// with the normals J taken at the step's start. That makes the problem convex, and s is no more than the true
// gap. A primal-dual interior-point method solves it, and the implicit function theorem gives its
// derivatives.

#include "core/simulators/balls/table.h"

namespace pullback::balls {

template <int D, class Machine>
class Relaxation {
 public:
  using State = events::Vector<double>;

  PULLBACK_KERNEL Relaxation(const Table<D, Machine>& table, double* work)
      : table_(table),
        balls_(table.settings.balls),
        size_(balls_ * D),
        count_(table.settings.contacts()),
        dt_(table.body.dt()),
        matrix_(work),
        change_(matrix_ + size_ * size_),
        vector_(change_ + size_),
        after_(vector_ + size_),
        contacts_(reinterpret_cast<Contact*>(after_ + size_)) {}

  template <Mode kMode>
  PULLBACK_ROUTINE void Apply(State z) {
    if (!Solve(z.value)) table_.body.Fail(events::kNoSolution);
    if (table_.body.failed()) return;
    for (int64_t i = 0; i < size_; ++i) after_[i] = z.value[VelocitySlot(i)] + change_[i];
    if constexpr (kMode == Mode::kValue) {
      for (int64_t i = 0; i < size_; ++i) z.value[VelocitySlot(i)] = after_[i];
    } else {
      // The matrix times the new velocities' tangents is the tangent of the imbalance at the solution.
      Factor();
      for (int64_t i = 0; kMode == Mode::kVjp && i < size_; ++i) {
        vector_[i] = z.derivative[VelocitySlot(i)];
        z.derivative[VelocitySlot(i)] = 0;
      }
      if (kMode == Mode::kVjp) Substitute();
      if (kMode == Mode::kJvp) AddInertia<kMode>(z);
      for (int64_t c = 0; c < count_; ++c) AddImpulse<kMode>(contacts_[c], z);
      if (kMode == Mode::kVjp) AddInertia<kMode>(z);
      if (kMode == Mode::kJvp) Substitute();
      for (int64_t i = 0; kMode == Mode::kJvp && i < size_; ++i) z.derivative[VelocitySlot(i)] = vector_[i];
    }
  }

 private:
  struct Contact {
    double normal[D];
    double ball;
    double thing;
    double free_gap;  // The next gap if u is 0.
    double mobility;
    double gap;
    double impulse;
    double impulse_step;

    // The gap as the linearisation takes it. A stiffer contact would gain less than the factor loses to
    // rounding.
    PULLBACK_KERNEL double give() const { return events::Max(gap, 1e-8 * mobility * impulse); }
  };
  static_assert(sizeof(Contact) == (D + 7) * sizeof(double));

  static PULLBACK_KERNEL int64_t VelocitySlot(int64_t unknown) { return unknown + (unknown / D + 1) * D; }
  PULLBACK_KERNEL bool IsPair(const Contact& contact) const {
    return contact.thing < static_cast<double>(balls_);
  }
  static PULLBACK_KERNEL int64_t Row(double ball) { return static_cast<int64_t>(ball) * D; }

  // The contact's row of J times `velocities`, and the transpose.
  PULLBACK_KERNEL double Rate(const Contact& contact, const double* velocities) const {
    return events::Dot<D>(contact.normal, velocities + Row(contact.ball)) -
           (IsPair(contact) ? events::Dot<D>(contact.normal, velocities + Row(contact.thing)) : 0);
  }
  PULLBACK_KERNEL void ScatterAdd(const Contact& contact, double impulse, double* momenta) const {
    for (int i = 0; i < D; ++i) {
      momenta[Row(contact.ball) + i] += impulse * contact.normal[i];
      if (IsPair(contact)) momenta[Row(contact.thing) + i] -= impulse * contact.normal[i];
    }
  }
  PULLBACK_KERNEL double GapError(const Contact& contact) const {
    return contact.free_gap + dt_ * Rate(contact, change_) - contact.gap;
  }

  // Starts each contact at its solution alone, for a κ that is large enough for the deepest, and returns that
  // κ.
  PULLBACK_KERNEL double Start(const double* z, double kappa) {
    Contact* contact = contacts_;
    for (int64_t ball = 0; ball < balls_; ++ball) {
      for (int64_t thing = ball + 1; thing < table_.settings.things(); ++thing, ++contact) {
        const events::Result<2 * D + 4> met = table_.ContactAt(z, ball, thing);
        events::Copy(met.value + table_.kNormal, D, contact->normal);
        contact->ball = static_cast<double>(ball);
        contact->thing = static_cast<double>(thing);
        contact->free_gap =
            met[table_.kGap] + dt_ * events::Dot<D>(contact->normal, met.value + table_.kRelative);
        contact->mobility = dt_ * met[table_.kMobility];
        if (contact->free_gap < 0)
          kappa = events::Max(kappa, contact->free_gap * contact->free_gap / contact->mobility);
      }
    }
    for (contact = contacts_; contact < contacts_ + count_; ++contact) {
      contact->gap = 0.5 * (contact->free_gap +
                            std::sqrt(contact->free_gap * contact->free_gap + 4 * contact->mobility * kappa));
      contact->impulse = kappa / contact->gap;
    }
    events::Clear(change_, size_);
    return kappa;
  }

  PULLBACK_ROUTINE bool Solve(const double* z) {
    constexpr int kMostIterations = 300;
    const double kappa = table_.Input(kKappa)[0];
    double target = Start(z, kappa);
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      if (!table_.body.Spend(4 * count_ + size_ * size_ * size_ / 64) || !Factor()) return false;
      for (int64_t i = 0; i < size_; ++i) vector_[i] = -table_.Input(kMass, i / D)[0] * change_[i];
      const auto excess = [&](const Contact& contact) { return target - contact.gap * contact.impulse; };
      for (Contact* contact = contacts_; contact < contacts_ + count_; ++contact) {
        contact->impulse_step = (excess(*contact) - contact->impulse * GapError(*contact)) / contact->give();
        ScatterAdd(*contact, contact->impulse + contact->impulse_step, vector_);
      }
      Substitute();
      const auto gap_step = [&](const Contact& contact) {
        return (excess(contact) - contact.gap * contact.impulse_step) / contact.impulse;
      };
      double shrinkage = 0;
      double largest = 0;
      for (Contact* contact = contacts_; contact < contacts_ + count_; ++contact) {
        contact->impulse_step -= contact->impulse * dt_ * Rate(*contact, vector_) / contact->give();
        const double of_gap = gap_step(*contact) / contact->gap;
        const double of_impulse = contact->impulse_step / contact->impulse;
        shrinkage = events::Max(shrinkage, -events::Min(of_gap, of_impulse));
        largest = events::Max(largest, std::fabs(of_gap) + std::fabs(of_impulse));
      }
      const double length = shrinkage < 0.99 ? 1 : 0.99 / shrinkage;
      for (int64_t i = 0; i < size_; ++i) change_[i] += length * vector_[i];
      for (Contact* contact = contacts_; contact < contacts_ + count_; ++contact) {
        contact->gap += length * gap_step(*contact);
        contact->impulse += length * contact->impulse_step;
      }
      // Convergence is quadratic, so the error is now the square of this.
      if (target == kappa && largest < 1e-7) return true;
      if (length == 1) target = events::Max(kappa, 0.1 * target);
    }
    return false;
  }

  // The Cholesky factor of M + dt Jᵀ diag(λ / s) J, in the lower triangle.
  PULLBACK_ROUTINE bool Factor() {
    events::Clear(matrix_, size_ * size_);
    for (int64_t i = 0; i < size_; ++i) matrix_[i * size_ + i] = table_.Input(kMass, i / D)[0];
    for (int64_t c = 0; c < count_; ++c) {
      const Contact& contact = contacts_[c];
      for (int i = 0; i < D; ++i) {
        const double stiffness = dt_ * contact.impulse / contact.give() * contact.normal[i];
        ScatterAdd(contact, stiffness, matrix_ + (Row(contact.ball) + i) * size_);
        if (IsPair(contact)) ScatterAdd(contact, -stiffness, matrix_ + (Row(contact.thing) + i) * size_);
      }
    }
    for (int64_t i = 0; i < size_; ++i) {
      double* const row = matrix_ + i * size_;
      for (int64_t j = 0; j <= i; ++j) {
        const double* const above = matrix_ + j * size_;
        double rest = row[j];
        for (int64_t k = 0; k < j; ++k) rest -= row[k] * above[k];
        row[j] = j < i ? rest / above[j] : std::sqrt(rest);
      }
      if (!(row[i] > 0)) return false;
    }
    return true;
  }

  // Divides `vector_` by the matrix.
  PULLBACK_ROUTINE void Substitute() {
    for (int64_t i = 0; i < size_; ++i) {
      for (int64_t k = 0; k < i; ++k) vector_[i] -= matrix_[i * size_ + k] * vector_[k];
      vector_[i] /= matrix_[i * size_ + i];
    }
    for (int64_t i = size_ - 1; i >= 0; --i) {
      vector_[i] /= matrix_[i * size_ + i];
      for (int64_t k = 0; k < i; ++k) vector_[k] -= matrix_[i * size_ + k] * vector_[i];
    }
  }

  // A ball's imbalance of momentum. Only its derivative is of use.
  PULLBACK_KERNEL events::Operand<D> Imbalance(int64_t row) const { return {after_ + row, vector_ + row}; }

  template <Mode kMode>
  PULLBACK_KERNEL void AddInertia(State z) const {
    const events::Pass<Machine, kMode> pass;
    for (int64_t ball = 0; ball < balls_; ++ball) {
      const auto lost = pass.Apply(LostMomentum<D>{}, table_.Input(kMass, ball), table_.Velocity(z, ball),
                                   events::Fixed<D>(after_ + ball * D));
      pass.Store(Imbalance(ball * D), lost.all());
    }
  }

  template <Mode kMode>
  PULLBACK_KERNEL void AddImpulse(const Contact& contact, State z) const {
    const events::Pass<Machine, kMode> pass;
    double relative[D];
    for (int i = 0; i < D; ++i)
      relative[i] = after_[Row(contact.ball) + i] - (IsPair(contact) ? after_[Row(contact.thing) + i] : 0);
    const auto met =
        table_.Contact(pass, z, static_cast<int64_t>(contact.ball), static_cast<int64_t>(contact.thing));
    const auto impulse = pass.Apply(RelaxedImpulse<D>{}, met.template At<1 + D>(table_.kGap),
                                    events::Fixed<D>(relative), table_.Input(kKappa), dt_,
                                    events::Fixed<D>(contact.normal), contact.impulse, contact.give());
    for (int side = 0; side < (IsPair(contact) ? 2 : 1); ++side) {
      const events::Operand<D> imbalance = Imbalance(Row(side == 0 ? contact.ball : contact.thing));
      const auto sum = pass.Apply(AddScaled<D>{}, imbalance, side == 0 ? 1.0 : -1.0, impulse.all());
      pass.Store(imbalance, sum.all());
    }
  }

  const Table<D, Machine>& table_;
  const int64_t balls_;
  const int64_t size_;
  const int64_t count_;
  const double dt_;
  double* const matrix_;
  double* const change_;
  double* const vector_;  // A right-hand side, and then its solution.
  double* const after_;   // The new velocities.
  Contact* const contacts_;
};

}  // namespace pullback::balls

#endif  // PULLBACK_CORE_SIMULATORS_BALLS_RELAXED_H_
