#include "core/simulators/hybrid/dynamics.h"

namespace pullback::hybrid {

Dynamics::Dynamics(const Settings& settings, std::span<Body> bodies, Arena& arena)
    : settings_(settings),
      model_(*settings.model),
      bodies_(bodies),
      inputs_(arena.Take(model_.slots.count)),
      results_(arena.Take(model_.slots.count + model_.watch_size())),
      registers_(arena.Take(model_.registers)),
      of_parameters_(arena.Take(model_.parameters)),
      old_modes_(arena.Take(model_.modes)),
      solver_(settings.tableau, size(), arena.Take(int64_t{Solver::kVectors} * size())) {}

void Dynamics::ReadParameters(Mode mode) {
  events::Clear(of_parameters_, model_.parameters);
  for (int i = 0; i < model_.parameters; ++i) {
    for (int lane = 0; lane < lanes(); ++lane) {
      const events::Operand<1> parameter = bodies_[lane].Element<1>(i);
      inputs_[model_.slots.parameters + i].at[lane] = parameter[0];
      if (mode == Mode::kJvp && parameter.derivative != nullptr)
        of_parameters_[i].at[lane] = *parameter.derivative;
    }
  }
}

void Dynamics::AddGradients() const {
  for (int i = 0; i < model_.parameters; ++i) {
    for (int lane = 0; lane < lanes(); ++lane) {
      if (double* const gradient = bodies_[lane].Element<1>(i).derivative)
        *gradient += of_parameters_[i].at[lane];
    }
  }
}

void Dynamics::LoadTangents(const Lanes& of_time, const Lanes* of_state) {
  inputs_[model_.slots.of_time] = of_time;
  events::Copy(of_state, size(), inputs_ + model_.slots.of_state);
  events::Copy(of_parameters_, model_.parameters, inputs_ + model_.slots.of_parameters);
}

void Dynamics::LoadFired(const Lanes& fired) {
  for (int event = 0; event < model_.events; ++event) {
    for (int lane = 0; lane < lanes(); ++lane) {
      inputs_[model_.slots.fired + event].at[lane] =
          static_cast<double>(static_cast<uint64_t>(fired.at[lane]) >> event & 1U);
    }
  }
}

void Dynamics::TakeVjp(const Lanes& mask, Lanes* adjoints) {
  for (int i = 0; i < size(); ++i) adjoints[i] += Where(mask, results_[1 + i], 0);
  for (int i = 0; i < model_.parameters; ++i) of_parameters_[i] += Where(mask, results_[1 + size() + i], 0);
}

// A switch may read those inside it, so each pass settles at least one more.
void Dynamics::ChooseModes(Lanes* z) {
  const Lanes* const wanted = results_ + 2 * model_.guards.size();
  Lanes* const modes = z + settings_.modes_slot();
  for (int pass = 0; pass <= model_.modes; ++pass) {
    Load(z, 0, z);
    Run(kWatch, results_);
    bool settled = true;
    for (int i = 0; i < model_.modes; ++i) {
      for (int lane = 0; lane < lanes(); ++lane) {
        const double mode = wanted[i].at[lane];
        settled =
            settled && (mode == modes[i].at[lane] || (std::isnan(mode) && std::isnan(modes[i].at[lane])));
        modes[i].at[lane] = mode;
      }
    }
    if (settled) return;
  }
}

void Dynamics::Fire(const Lanes& fired, Lanes* z) {
  Load(z, 0, z);
  LoadFired(fired);
  Run(kReset, z);
  ChooseModes(z);
}

void Dynamics::Field(const Lanes* z, Lanes* rates) {
  Load(z, 0, z);
  Run(kFlow, rates);
  Lanes running;
  for (int lane = 0; lane < lanes(); ++lane)
    running.at[lane] = z[settings_.status_slot()].at[lane] == double{kRunning} ? 1 : 0;
  KeepWhere(running, rates, size());
}

template <Mode kMode>
PULLBACK_WIDE void Dynamics::Flow(const Segment& segment, State z) {
  const Lanes& length = segment.duration;
  const auto field = [&](double c, const Lanes* point, Lanes* slope) {
    Load(z.value, c * length, point);
    Run(kFlow, slope);
    KeepWhere(length, slope, size());
  };
  events::Copy(z.value, size(), solver_.point(0));
  field(0, solver_.point(0), solver_.slope(0));
  solver_.Step<kMode == Mode::kValue>(length, field);
  if constexpr (kMode == Mode::kValue) {
    events::Copy(solver_.end(), size(), z.value);
    Lanes& time = z.value[settings_.time_slot()];
    for (int lane = 0; lane < lanes(); ++lane) time.at[lane] = Future(time.at[lane], length.at[lane]);
  } else if constexpr (kMode == Mode::kJvp) {
    solver_.PushForward(z.derivative, length,
                        [&](double c, const Lanes* point, const Lanes* of_point, Lanes* of_slope) {
                          Load(z.value, c * length, point);
                          LoadTangents(0, of_point);
                          Run(kFlowWithTangents, results_);
                          events::Copy(results_ + size(), size(), of_slope);
                          KeepWhere(length, of_slope, size());
                        });
  } else {
    solver_.PullBack(z.derivative, length,
                     [&](double c, const Lanes* point, Lanes* of_point, const Lanes* of_slope) {
                       Load(z.value, c * length, point);
                       events::Copy(of_slope, size(), inputs_ + model_.slots.of_state);
                       Run(kFlowVjp, results_);
                       TakeVjp(length, of_point);
                     });
  }
}

template <Mode kMode>
void Dynamics::Guard(const Segment& segment, State z, Lanes& derivative) {
  Load(z.value, 0, z.value);
  inputs_[model_.slots.guard] = segment.first;
  if constexpr (kMode == Mode::kJvp) {
    LoadTangents(0, z.derivative);
    Run(kGuardJvp, &derivative);
    KeepWhere(segment.inverse_rate, &derivative, 1);
  } else {
    inputs_[model_.slots.of_time] = derivative;
    Run(kGuardVjp, results_);
    TakeVjp(segment.inverse_rate, z.derivative);
  }
}

template <Mode kMode>
void Dynamics::Log(const Segment& segment, Lanes* z, Lanes& shift) {
  const events::Pass<HostMachine, kMode> pass;
  for (int lane = 0; lane < lanes(); ++lane) {
    const Body& body = bodies_[lane];
    double& status = z[settings_.status_slot()].at[lane];
    auto entry = static_cast<int64_t>(z[settings_.events_slot()].at[lane]);
    double time = body.Clock(z[settings_.time_slot()].at[lane]);
    for (int event = 0; event < model_.events; ++event) {
      if ((static_cast<uint64_t>(segment.second.at[lane]) >> event & 1U) == 0) continue;
      if (kMode == Mode::kValue && model_.guards[event].stops) status = kStopped;
      if (entry++ >= settings_.logged_events) continue;
      const double index = event;
      pass.Store(body.Element<1>(settings_.time_log(), entry - 1),
                 events::Operand<1>{&time, &shift.at[lane]});
      pass.Store(body.Element<1>(settings_.index_log(), entry - 1), events::Fixed<1>(&index));
    }
    if (kMode != Mode::kValue) continue;
    z[settings_.events_slot()].at[lane] = static_cast<double>(entry);
    if (segment.event.at[lane] == double{kHalt}) status = kOutOfEvents;
  }
}

template <Mode kMode>
void Dynamics::Reset(const Segment& segment, State z, Lanes& shift) {
  Log<kMode>(segment, z.value, shift);
  if constexpr (kMode == Mode::kValue) {
    Lanes* const modes = z.value + settings_.modes_slot();
    events::Copy(modes, model_.modes, old_modes_);
    Fire(segment.second, z.value);
    for (int lane = 0; lane < lanes(); ++lane) {
      if (segment.event.at[lane] != double{kOneSwitch}) continue;
      const int own = model_.guards[static_cast<size_t>(segment.first.at[lane])].mode;
      for (int i = 0; i < model_.modes; ++i) modes[i].at[lane] = (i == own ? modes : old_modes_)[i].at[lane];
    }
  } else {
    Load(z.value, 0, z.value);
    LoadFired(segment.second);
    if constexpr (kMode == Mode::kJvp) {
      LoadTangents(shift, z.derivative);
      Run(kResetJvp, z.derivative);
    } else {
      events::Copy(z.derivative, size(), inputs_ + model_.slots.of_state);
      Run(kResetVjp, results_);
      events::Clear(z.derivative, size());
      TakeVjp(1, z.derivative);
      shift += results_[0];
    }
  }
}

template void Dynamics::Flow<Mode::kValue>(const Segment&, State);
template void Dynamics::Flow<Mode::kJvp>(const Segment&, State);
template void Dynamics::Flow<Mode::kVjp>(const Segment&, State);
template void Dynamics::Guard<Mode::kJvp>(const Segment&, State, Lanes&);
template void Dynamics::Guard<Mode::kVjp>(const Segment&, State, Lanes&);
template void Dynamics::Reset<Mode::kValue>(const Segment&, State, Lanes&);
template void Dynamics::Reset<Mode::kJvp>(const Segment&, State, Lanes&);
template void Dynamics::Reset<Mode::kVjp>(const Segment&, State, Lanes&);

}  // namespace pullback::hybrid
