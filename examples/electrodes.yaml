# Eight electrodes round the unit square learn to lead a charge along any path, from 16 fresh ones an iteration.
simulator: electric
settings: {steps: 200, dt: 0.02, sensors: true}
inputs:
  x: [0.5, 0.5]
  electrode_position: [[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]]
  strength: 1
  damping: 2
  policy_w0: {shape: [32, 8], normal: {std: 0.3, seed: 10}}  # It sees the charge's x and v, and the path's.
  policy_w1: {shape: [8, 32], normal: {std: 0.01, seed: 11}}
batch:
  signal: {shape: [16, 200, 4], path: {low: 0.2, high: 0.8, start: [0.5, 0.5], velocity_dt: 0.02, seed: 1}}
outputs: [x]
objective:
  - {kind: squared_distance, output: x, target_input: signal}
batch_mean: true
optimizer:
  iterations: 600
  learning_rate: 0.003
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
  resample: [signal]
