# Recovers a material's restitution and tangential loss from where three throws landed, four times each.
simulator: bounce
settings: {steps: 1, dt: 10, max_impacts: 4}
inputs:
  x: [0, 1]
  v: [[2.5, 0], [3, 1], [4, -1]]
  gravity: [0, -9.81]
  bump_height: [0.1, 0.15]
  bump_center: [[1.5], [3]]
  bump_width: 0.5
  restitution: 0.5  # The first guesses.
  tangential_loss: 0.3
objective:
  - kind: squared_distance
    output: impact_x
    target: [  # Simulated at 0.75 and 0.15, with normal noise of 0.01 added.
      [[1.091, 0.080], [2.016, 0.067], [2.676, 0.131], [2.888, 0.155]],
      [[1.630, 0.103], [3.344, 0.124], [4.416, 0.001], [5.214, 0.006]],
      [[1.357, 0.094], [3.538, 0.080], [4.876, -0.003], [5.828, 0.010]]]
optimizer:
  method: lbfgs
  tolerance: 1.0e-6
  variables: [{input: restitution, upper: 1}, tangential_loss]
