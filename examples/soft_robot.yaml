# A soft body on two legs learns to walk to the right. Each leg is two vertical muscles.
simulator: mpm
settings: {precision: float32, grid: 128, dt: 1.0e-3, steps: 1024, walls: sticky, clock_waves: 4, clock_omega: 20}
boxes:  # A spacing of 1/256 puts four particles in a cell.
  - {corner: [0.10, 0.13], size: [0.30, 0.1], spacing: 0.00390625}
  - {corner: [0.10, 0.03], size: [0.05, 0.1], spacing: 0.00390625, inputs: {actuator: 0}}
  - {corner: [0.15, 0.03], size: [0.05, 0.1], spacing: 0.00390625, inputs: {actuator: 1}}
  - {corner: [0.30, 0.03], size: [0.05, 0.1], spacing: 0.00390625, inputs: {actuator: 2}}
  - {corner: [0.35, 0.03], size: [0.05, 0.1], spacing: 0.00390625, inputs: {actuator: 3}}
inputs:
  lame_mu: 10
  lame_lambda: 10
  gravity: [0, -3.8]
  muscle_strength: 4
  policy_w0: {shape: [4, 4], normal: {std: 0.01, seed: 1}}
  policy_b0: [0, 0, 0, 0]
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: linear, output: x, mean: true, weight: [-1, 0]}
optimizer:
  method: adam
  learning_rate: 0.05
  iterations: 60
  variables: [policy_w0, policy_b0]
