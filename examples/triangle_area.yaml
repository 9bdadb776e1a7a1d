# Tunes the rest lengths of a triangle that hangs from one corner, until it settles at an area of 0.2.
simulator: springs
settings: {steps: 400, dt: 0.01}
inputs:
  x: [[0, 0], [-0.2, -0.3], [0.2, -0.3]]
  pinned: [1, 0, 0]
  edges: [[0, 1], [1, 2], [2, 0]]
  rest_length: [0.3, 0.4, 0.3]
  stiffness: 100
  damping: 6
  gravity: [0, -9.8]
outputs: [x]
objective:  # With one corner at the origin, the area is half the cross product of the others.
  - "((x[1][0] * x[2][1] - x[1][1] * x[2][0]) / 2 - 0.2)^2"
optimizer: {method: lbfgs, tolerance: 1.0e-10, variables: [{input: rest_length, lower: 0.1}]}
