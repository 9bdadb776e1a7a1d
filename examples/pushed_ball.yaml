# Optimal control through an impact: push ball 0 so that it knocks ball 1 to the origin, with little effort.
# This is task 3 of Zhong, Han and Brikis, arXiv 2207.05060.
simulator: balls
settings: {steps: 480, dt: 0.0020833333333333333}  # One second.
inputs:
  x: [[-2, -2], [-1, -1]]
  radius: 0.2
  force: {shape: [480, 2, 2], normal: {mean: 3, std: 0}}  # All 3. The bounds below hold ball 1's at 0 from the start.
objective:
  - {kind: squared_distance, output: x, elements: [1]}
  - {kind: squared_distance, input: force, weight: 0.00020833333333333333}  # 0.1 dt
optimizer:
  method: lbfgs
  learning_rate: 10
  variables: [{input: force, lower: [[-.inf, -.inf], [0, 0]], upper: [[.inf, .inf], [0, 0]]}]
