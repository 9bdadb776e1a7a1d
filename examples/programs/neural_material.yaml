# Fits a network to the motion of a sheet's bottom row, as it drops and swings. It never sees a stress.
# ../make_programs.py writes the nodes, and that motion with `material: rubber`.
simulator: program
model: {file: neural_material.py}
settings: {steps: 200, dt: 0.005}
inputs:
  x: {file: data/sheet_nodes.npy}
  spacing: 0.125
  gravity: [2, -14]
  w1: [4, 4, 4, 4, 4, 4, 4, 4]
  b1: [1, 0.3, -0.3, -1, -1.7, -2.3, -3, -3.7]
  w2: [1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5]
  probes: [1, 1.05, 1.1, 1.15, 1.2, 1.25, 1.3, 1.35, 1.4, 1.45, 1.5]
outputs: [x, curve]
objective:
  - {kind: squared_distance, output: x, elements: [8], frames: {every: 5}, target: {file: data/sheet_tracks.npy}}
optimizer:
  method: lbfgs
  iterations: 100
  # With no negative weight the stress rises with the stretch, so the material is stable.
  variables: [{input: w1, lower: 0}, b1, {input: w2, lower: 0}]
