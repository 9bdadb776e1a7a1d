# A back of five squares on two legs of two, each square with both diagonals: 20 nodes and 46 springs. The `robot` rows
# read this file, but draw the policy's weights for themselves, at the same scales.
simulator: springs
settings:
  precision: float32
  dt: 0.004
  steps: 682
  ground: sticky
  clock_waves: 10
  clock_omega: 10
  sensors: true
  sensor_scale: 0.05
inputs:
  x: [
    [0.10, 0.10], [0.10, 0.15], [0.10, 0.20], [0.10, 0.25], [0.15, 0.10], [0.15, 0.15], [0.15, 0.20],
    [0.15, 0.25], [0.20, 0.20], [0.20, 0.25], [0.25, 0.20], [0.25, 0.25], [0.30, 0.10], [0.30, 0.15],
    [0.30, 0.20], [0.30, 0.25], [0.35, 0.10], [0.35, 0.15], [0.35, 0.20], [0.35, 0.25]]
  edges: [
    [0, 1], [0, 4], [1, 2], [1, 5], [2, 3], [2, 6], [3, 7], [4, 5], [5, 6], [6, 7],
    [6, 8], [7, 9], [8, 9], [8, 10], [9, 11], [10, 11], [10, 14], [11, 15], [12, 13], [12, 16],
    [13, 14], [13, 17], [14, 15], [14, 18], [15, 19], [16, 17], [17, 18], [18, 19], [0, 5], [1, 4],
    [1, 6], [2, 5], [2, 7], [3, 6], [6, 9], [7, 8], [8, 11], [9, 10], [10, 15], [11, 14],
    [12, 17], [13, 16], [13, 18], [14, 17], [14, 19], [15, 18]]
  rest_length: [
    0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
    0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
    0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707,
    0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707, 0.0707]
  stiffness: 3.0e+4
  actuation_gain: 0.15
  damping: 15
  gravity: [0, -4.8]
  ground_height: 0.1
  policy_w0: {shape: [32, 92], normal: {std: 0.13, seed: 1}}
  policy_b0: {shape: [32], normal: {std: 0.1, seed: 2}}
  policy_w1: {shape: [46, 32], normal: {std: 0.16, seed: 3}}
  policy_b1: {shape: [46], normal: {std: 0.1, seed: 4}}
outputs: [{name: x, mean: true}]
cotangents: {x: [[-1, 0]]}
wrt: [policy_w0, policy_b0, policy_w1, policy_b1]
