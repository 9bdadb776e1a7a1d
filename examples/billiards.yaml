# Finds the shot, a place on the line x = 0.4 and a velocity, that has the rack's last ball at a target after 1.5 s.
simulator: balls
settings: {steps: 1, dt: 1.5}
inputs:
  x: [[0.40, 0.50],
      [1.20, 0.50],
      [1.27, 0.46], [1.27, 0.54],
      [1.34, 0.42], [1.34, 0.50], [1.34, 0.58],
      [1.41, 0.38], [1.41, 0.46], [1.41, 0.54], [1.41, 0.62]]
  v: [[1, 0.01], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0], [0, 0]]
  radius: 0.03
  restitution: 0.8
  wall_normal: [[1, 0], [-1, 0], [0, 1], [0, -1]]  # The cushions of a table of 2 by 1.
  wall_offset: [0, -2, 0, -1]
objective:
  - {kind: squared_distance, output: x, elements: [10], target: [1.9, 0.9]}
optimizer:
  method: lbfgs
  tolerance: 1.0e-9
  variables:
    - {input: v, elements: [0], lower: -3, upper: 3}
    - {input: x, elements: [0], lower: [0.4, 0.1], upper: [0.4, 0.9]}
