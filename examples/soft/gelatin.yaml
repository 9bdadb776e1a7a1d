# Recovers a gelatin's modulus and Poisson's ratio from noisy scans of its drop, in SI units. Each scan has
# other points. make_soft.py writes the mesh and the scans, with 20 kPa and 0.3.
simulator: mpm
settings:
  domain: {low: [-1, 0, -1], high: [1, 2, 1], cell: 0.006}
  duration: 0.048
  steps: 240
bodies:
  - {mesh: pudding.obj, scale: 0.001, position: [0, 0.008, 0], rotation: {axis: [0, 0, 1], degrees: 10}, spacing: 0.003}
inputs:
  v: [0, -1, 0]
  gravity: [0, -9.81, 0]
  friction: 0.3
  density: 1200
  youngs_modulus: 6667  # The first guesses.
  poissons_ratio: 0.1
outputs: [{name: x, mean: true}]
objective:
  - {kind: grid_mass, output: x, cell_size: 0.008, frames: [40, 80, 120, 160, 200, 240], target: {file: scans.npy}}
optimizer:
  variables: [{input: youngs_modulus, scale: log}, {input: poissons_ratio, lower: 0, upper: 0.45}]
