# Shapes the ground so that two particles, alike but for their restitution, end at x = 2.8 and x = 4.4.
simulator: bounce
settings: {steps: 1, dt: 2.2, max_impacts: 8}
inputs:
  # The last two particles are plumb lines: each falls straight down, and its first impact marks a target on the terrain.
  x: [[0, 1], [0, 1], [2.8, 1], [4.4, 1]]
  v: [[2, 0.4], [2, 0.4], [0, 0], [0, 0]]
  restitution: [0.5, 0.8, 1, 1]
  tangential_loss: 0.1
  gravity: [0, -9.81]
  bump_height: [0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
                0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05]
  bump_width: 0.18
  bump_center: [  # Evenly from 0.4 to 5.4.
    [0.4], [0.6173913043478], [0.8347826086957], [1.0521739130435], [1.2695652173913], [1.4869565217391],
    [1.704347826087], [1.9217391304348], [2.1391304347826], [2.3565217391304], [2.5739130434783], [2.7913043478261],
    [3.0086956521739], [3.2260869565217], [3.4434782608696], [3.6608695652174], [3.8782608695652], [4.095652173913],
    [4.3130434782609], [4.5304347826087], [4.7478260869565], [4.9652173913043], [5.1826086956522], [5.4]]
objective:
  - "(x[0][0] - 2.8)^2 + (x[0][1] - impact_x[2][0][1])^2"
  - "(x[1][0] - 4.4)^2 + (x[1][1] - impact_x[3][0][1])^2"
optimizer:
  method: lbfgs
  iterations: 200
  tolerance: 1.0e-6
  variables: [{input: bump_height, lower: 0, upper: 0.4}]
