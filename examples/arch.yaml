# An arch of four equilateral triangles learns to walk to the right: 6 nodes and 9 springs.
simulator: springs
settings: {steps: 682, dt: 0.004, ground: sticky, clock_waves: 10, clock_omega: 25, sensors: true, sensor_scale: 0.05}
inputs:
  x: [[0, 0], [0.1039, 0], [0.052, 0.03], [0, 0.06], [0.1039, 0.06], [0.052, 0.09]]
  edges: [[0, 2], [0, 3], [1, 2], [1, 4], [2, 3], [2, 4], [2, 5], [3, 5], [4, 5]]
  rest_length: 0.06
  stiffness: 3.0e+4
  actuation_gain: 0.15
  damping: 15
  gravity: [0, -4.8]
  policy_w0: {shape: [32, 36], normal: {std: 0.2, seed: 10}}
  policy_w1: {shape: [9, 32], normal: {std: 0.2, seed: 11}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: squared_distance, output: v, mean: true, frames: {every: 2}, target: [0.2, 0]}  # A steady pace.
  - {kind: squared_distance, output: x, mean: true, frames: {every: 2}, target: [0, 0.04], weight: [0, 100]}  # No hops.
truncate: 62
optimizer:
  iterations: 200
  learning_rate: 0.003
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
