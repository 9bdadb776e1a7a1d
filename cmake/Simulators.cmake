# The registry. Each name is a folder of core/simulators, whose sources define
# `const Simulator& pullback::NAME::Get()`. Four files there are special, and each is optional:
#   NAME.py       its program, which becomes `kSource` in NAME/source.h
#   physics.cc    kernels, which the generator traces into NAME/kernels.h and NAME/specs.h
#   functions.cc  pure functions, which it traces into NAME/functions.h
#   kernels.h     kernels that are written by hand around those functions
set(PULLBACK_SIMULATORS
  articulated
  balls
  bounce
  electric
  hybrid
  mpm
  program
  rigid
  smoke
  springs
  volume
  wave
)
