# Four boxes, hinged into an M, learn to crawl to the right.
simulator: rigid
settings: {steps: 2048, dt: 0.001, ground: coulomb, solver_iterations: 2,
           clock_waves: 10, clock_omega: 26, sensors: true, sensor_scale: 0.05}
inputs:
  x: [[0.04, 0.038], [0.12, 0.038], [0.2, 0.038], [0.28, 0.038]]
  angle: [0.6435, -0.6435, 0.6435, -0.6435]  # A slope of 3 in 4.
  half_size: [0.05, 0.01]
  density: 100
  # Three joints, and then a spring across each, from centre to centre.
  links: [[0, 1], [1, 2], [2, 3], [0, 1], [1, 2], [2, 3]]
  is_joint: [1, 1, 1, 0, 0, 0]
  anchor_a: [[0.05, 0], [0.05, 0], [0.05, 0], [0, 0], [0, 0], [0, 0]]
  anchor_b: [[-0.05, 0], [-0.05, 0], [-0.05, 0], [0, 0], [0, 0], [0, 0]]
  rest_length: 0.08
  stiffness: 2000
  actuation_gain: 0.2
  damping: 4
  gravity: [0, -9.8]
  friction: 1
  policy_w0: {shape: [32, 36], normal: {std: 0.2, seed: 10}}
  policy_w1: {shape: [6, 32], normal: {std: 0.1, seed: 11}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: squared_distance, output: v, mean: true, frames: {every: 16}, target: [0.6, 0]}  # A steady pace.
  - {kind: squared_distance, output: x, frames: {every: 16}, target: [0, 0.038], weight: [0, 50]}  # No rearing up.
truncate: 256
optimizer:
  iterations: 80
  learning_rate: 0.002
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
