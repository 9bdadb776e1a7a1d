# Finds the bending stiffness at which a square cloth's corners hang 0.25 below the round table that holds it.
# ../make_programs.py writes the mesh.
simulator: program
model: {file: cloth.py}
settings: {steps: 800, dt: 0.0015}
inputs:
  x: {file: data/cloth_nodes.npy}
  rest: {file: data/cloth_nodes.npy}
  edges: {file: data/cloth_edges.npy}
  hinges: {file: data/cloth_hinges.npy}
  held: {file: data/cloth_held.npy}
  mass: 0.001
  stretching: 40
  drag: 10
  bending: 0.015  # The first guess.
outputs: [x]
objective:
  - {kind: squared_distance, output: x, elements: [0, 14, 210, 224], mean: true, target: [0, -0.25, 0]}
optimizer:
  method: lbfgs
  iterations: 10
  variables: [{input: bending, scale: log, upper: 0.08}]  # Stiffer cloth would need a shorter dt.
