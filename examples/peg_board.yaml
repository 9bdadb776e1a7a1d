# Moves seven pegs so that three falling balls end in the left, right and middle bins.
simulator: balls
settings: {steps: 5, dt: 0.9, max_impacts: 300}
inputs:
  x: [[0.27, 1.2], [0.66, 1.2], [0.84, 1.2]]
  radius: 0.025
  gravity: [0, -9.81]
  restitution: 0.6
  friction: 0.1
  wall_normal: [[0, 1], [1, 0], [-1, 0]]
  wall_offset: [0, 0, -1.2]
  peg_position: [
    [0.3, 0.9], [0.6, 0.9], [0.9, 0.9], [0.15, 0.6], [0.45, 0.6], [0.75, 0.6], [1.05, 0.6],
    [0.4, 0.03], [0.4, 0.09], [0.4, 0.15], [0.4, 0.21],  # Two fixed columns divide the floor into bins.
    [0.8, 0.03], [0.8, 0.09], [0.8, 0.15], [0.8, 0.21]]
  peg_radius: [0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.06, 0.03, 0.03, 0.03, 0.03, 0.03, 0.03, 0.03, 0.03]
objective:  # Read after the first step, since the rattling in the bins would make the loss rough.
  - {kind: squared_distance, output: x, frames: [1], target: [[0.2, 0.15], [1.0, 0.15], [0.6, 0.15]]}
optimizer:
  method: lbfgs
  iterations: 300
  tolerance: 1.0e-6
  variables: [{input: peg_position, elements: [0, 1, 2, 3, 4, 5, 6], lower: [0.05, 0.4], upper: [1.15, 1]}]
