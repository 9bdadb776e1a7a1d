# Recovers the stiffness of a cloth that swings down from two corners, from the noisy tracks of five markers.
# make_cloth.py writes the arrays: 12 by 12 nodes, observed with a stiffness of 40.
simulator: springs
settings: {steps: 100, dt: 0.02, integrator: backward_euler}
inputs:
  x: {file: cloth/x.npy}
  pinned: {file: cloth/pinned.npy}
  edges: {file: cloth/edges.npy}
  rest_length: {file: cloth/rest_length.npy}
  mass: 0.002
  stiffness: 10  # The first guess.
  damping: 1.5
  gravity: [0, -9.8, 0]
outputs: [{name: x, elements: [5, 65, 132, 137, 143], label: markers}]
objective:
  - {kind: squared_distance, output: x, elements: [5, 65, 132, 137, 143], frames: {every: 5},
     target: {file: cloth/observed.npy}}
optimizer: {method: lbfgs, learning_rate: 5, tolerance: 1.0e-6, variables: [{input: stiffness, lower: 1}]}
