# Recovers the stiffness of a block that is dropped over the floor, from the noisy tracks of its corners.
# make_fields.py writes the tracks, with a lame_mu of 6 and a lame_lambda of 9.
simulator: mpm
settings: {grid: 32, dt: 2.0e-3, steps: 120}
boxes:
  - {corner: [0.40625, 0.15, 0.40625], size: [0.1875, 0.1875, 0.1875], count: [12, 12, 12]}
inputs:
  v: [0, -1, 0]
  lame_mu: 2  # The first guesses.
  lame_lambda: 2
  gravity: [0, -10, 0]
outputs: [{name: x, elements: &corners [0, 11, 132, 143, 1584, 1595, 1716, 1727], label: corners}]
objective:
  - {kind: squared_distance, output: x, elements: *corners, frames: {every: 5}, target: {file: fields/corners.npy}}
optimizer:
  method: lbfgs
  learning_rate: 1
  tolerance: 1.0e-7
  iterations: 30
  variables: [{input: lame_mu, lower: 1, upper: 30}, {input: lame_lambda, lower: 1, upper: 30}]
