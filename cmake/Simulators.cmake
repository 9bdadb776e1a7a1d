# The registry. Each name is a folder of core/simulators with a physics.cc, which the generator traces, and
# further sources that define `const Simulator& pullback::NAME::Get()`.
set(PULLBACK_SIMULATORS
  mpm
)
