# A neo-Hookean body on four legs, each of four vertical muscles: 29,952 particles, 27 to a cell.
simulator: mpm
settings: {precision: float32, grid: 64, dt: 2.0e-3, steps: 512, clock_waves: 4, clock_omega: 40}
boxes:
  - {corner: [0.125, 0.130208, 0.40625], size: [0.25, 0.0625, 0.1875], count: [48, 12, 36]}
  - {corner: [0.125, 0.046875, 0.40625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 0}}
  - {corner: [0.125, 0.046875, 0.4375], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 1}}
  - {corner: [0.15625, 0.046875, 0.40625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 2}}
  - {corner: [0.15625, 0.046875, 0.4375], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 3}}
  - {corner: [0.125, 0.046875, 0.53125], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 4}}
  - {corner: [0.125, 0.046875, 0.5625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 5}}
  - {corner: [0.15625, 0.046875, 0.53125], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 6}}
  - {corner: [0.15625, 0.046875, 0.5625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 7}}
  - {corner: [0.3125, 0.046875, 0.40625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 8}}
  - {corner: [0.3125, 0.046875, 0.4375], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 9}}
  - {corner: [0.34375, 0.046875, 0.40625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 10}}
  - {corner: [0.34375, 0.046875, 0.4375], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 11}}
  - {corner: [0.3125, 0.046875, 0.53125], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 12}}
  - {corner: [0.3125, 0.046875, 0.5625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 13}}
  - {corner: [0.34375, 0.046875, 0.53125], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 14}}
  - {corner: [0.34375, 0.046875, 0.5625], size: [0.03125, 0.083333, 0.03125], count: [6, 16, 6], inputs: {actuator: 15}}
inputs:
  mass: 1
  volume: 1
  material: 2
  lame_mu: 10
  lame_lambda: 10
  gravity: [0, -10, 0]
  friction: 0.5
  muscle_strength: 5
  policy_w0: {shape: [16, 4], normal: {std: 0.3, seed: 1}}
  policy_b0: {shape: [16], normal: {std: 0.1, seed: 2}}
outputs: [{name: x, mean: true}]
cotangents: {x: [[-1, 0, 0]]}  # The loss is minus the final mean x.
wrt: [policy_w0, policy_b0]
