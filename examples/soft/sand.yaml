# Recovers a sand's friction angle from the heap that a column of it leaves. make_soft.py writes the heap, with 35 degrees.
simulator: mpm
settings:
  domain: {low: [-0.5, 0], high: [0.5, 0.5], cell: 0.005}
  duration: 0.5
  walls: sticky
bodies:
  - {box: {size: [0.1, 0.08]}, position: [0, 0.04], spacing: 0.0025}
inputs:
  material: 4
  gravity: [0, -9.81]
  density: 1600
  youngs_modulus: 1.0e+5
  poissons_ratio: 0.3
  viscosity: 2
  friction_angle: 0.35  # The first guess, 20 degrees.
outputs: [{name: x, mean: true}]
objective:
  - {kind: grid_mass, output: x, cell_size: 0.02, target: {file: heap.npy}}
optimizer:
  iterations: 40
  variables: [{input: friction_angle, lower: 0.1, upper: 1}]
