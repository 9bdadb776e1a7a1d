# A back on two long legs, all of equilateral triangles, learns to walk to the right: 15 nodes and 27 springs.
simulator: springs
settings: {steps: 682, dt: 0.004, ground: sticky, clock_waves: 10, clock_omega: 20, sensors: true, sensor_scale: 0.05}
inputs:
  x: [
    [0.025, 0], [0.225, 0], [0, 0.0433], [0.05, 0.0433], [0.2, 0.0433], [0.25, 0.0433], [0.025, 0.0866],
    [0.075, 0.0866], [0.125, 0.0866], [0.175, 0.0866], [0.225, 0.0866], [0.05, 0.1299], [0.1, 0.1299],
    [0.15, 0.1299], [0.2, 0.1299]]
  edges: [
    [0, 2], [0, 3], [1, 4], [1, 5], [2, 3], [2, 6], [3, 6], [3, 7], [4, 5], [4, 9], [4, 10], [5, 10], [6, 7],
    [6, 11], [7, 8], [7, 11], [7, 12], [8, 9], [8, 12], [8, 13], [9, 10], [9, 13], [9, 14], [10, 14], [11, 12],
    [12, 13], [13, 14]]
  rest_length: 0.05
  stiffness: 3.0e+4
  actuation_gain: 0.15
  damping: 15
  gravity: [0, -4.8]
  policy_w0: {shape: [32, 72], normal: {std: 0.2, seed: 10}}
  policy_w1: {shape: [27, 32], normal: {std: 0.1, seed: 11}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: squared_distance, output: v, mean: true, frames: {every: 2}, target: [0.25, 0]}  # A steady pace.
truncate: 62
optimizer:
  iterations: 200
  learning_rate: 0.003
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
