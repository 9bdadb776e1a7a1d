# Eight of the robots of examples/soft_robot.yaml, each of 3,354 particles and with a policy of its own. The
# `mpm2d-batch` row reads this file, but has more members, and draws their weights for itself at the same scales.
simulator: mpm
settings: {precision: float32, grid: 128, dt: 1.0e-3, steps: 1024, walls: sticky, clock_waves: 4, clock_omega: 20}
boxes:
  - {corner: [0.10, 0.13], size: [0.30, 0.1], count: [77, 26]}
  - {corner: [0.10, 0.03], size: [0.05, 0.1], count: [13, 26], inputs: {actuator: 0}}
  - {corner: [0.15, 0.03], size: [0.05, 0.1], count: [13, 26], inputs: {actuator: 1}}
  - {corner: [0.30, 0.03], size: [0.05, 0.1], count: [13, 26], inputs: {actuator: 2}}
  - {corner: [0.35, 0.03], size: [0.05, 0.1], count: [13, 26], inputs: {actuator: 3}}
inputs:
  mass: 1
  volume: 1
  lame_mu: 10
  lame_lambda: 10
  gravity: [0, -3.8]
  muscle_strength: 4
batch:
  policy_w0: {shape: [8, 4, 4], normal: {std: 0.1, seed: 1}}
  policy_b0: {shape: [8, 4], normal: {std: 0.1, seed: 2}}
outputs: [{name: x, mean: true}]
# The loss is minus the final mean x, summed over the members.
cotangents: {x: [[[-1, 0]], [[-1, 0]], [[-1, 0]], [[-1, 0]], [[-1, 0]], [[-1, 0]], [[-1, 0]], [[-1, 0]]]}
wrt: [policy_w0, policy_b0]
