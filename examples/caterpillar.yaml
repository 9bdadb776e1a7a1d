# A long back on five feet, all of equilateral triangles, learns to crawl to the right: 26 nodes and 49 springs.
simulator: springs
settings: {steps: 682, dt: 0.004, ground: sticky, clock_waves: 10, clock_omega: 20, sensors: true, sensor_scale: 0.05}
inputs:
  x: [
    [0.05, 0], [0.15, 0], [0.25, 0], [0.35, 0], [0.45, 0], [0.025, 0.0433], [0.075, 0.0433], [0.125, 0.0433],
    [0.175, 0.0433], [0.225, 0.0433], [0.275, 0.0433], [0.325, 0.0433], [0.375, 0.0433], [0.425, 0.0433],
    [0.475, 0.0433], [0, 0.0866], [0.05, 0.0866], [0.1, 0.0866], [0.15, 0.0866], [0.2, 0.0866], [0.25, 0.0866],
    [0.3, 0.0866], [0.35, 0.0866], [0.4, 0.0866], [0.45, 0.0866], [0.5, 0.0866]]
  edges: [
    [0, 5], [0, 6], [1, 7], [1, 8], [2, 9], [2, 10], [3, 11], [3, 12], [4, 13], [4, 14], [5, 6], [5, 15], [5, 16],
    [6, 7], [6, 16], [6, 17], [7, 8], [7, 17], [7, 18], [8, 9], [8, 18], [8, 19], [9, 10], [9, 19], [9, 20],
    [10, 11], [10, 20], [10, 21], [11, 12], [11, 21], [11, 22], [12, 13], [12, 22], [12, 23], [13, 14], [13, 23],
    [13, 24], [14, 24], [14, 25], [15, 16], [16, 17], [17, 18], [18, 19], [19, 20], [20, 21], [21, 22], [22, 23],
    [23, 24], [24, 25]]
  rest_length: 0.05
  stiffness: 3.0e+4
  actuation_gain: 0.15
  damping: 15
  gravity: [0, -4.8]
  policy_w0: {shape: [32, 116], normal: {std: 0.2, seed: 10}}
  policy_w1: {shape: [49, 32], normal: {std: 0.1, seed: 11}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: squared_distance, output: v, mean: true, frames: {every: 2}, target: [0.3, 0]}  # A steady pace.
truncate: 124
optimizer:
  iterations: 200
  learning_rate: 0.003
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
