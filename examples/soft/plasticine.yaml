# Two fingers learn to pinch a bar of plasticine into a scanned shape, which make_soft.py writes.
simulator: mpm
settings:
  domain: {low: [-0.1, 0, -0.1], high: [0.1, 0.2, 0.1], cell: 0.005}
  duration: 0.3
  steps: 600
bodies:
  - {box: {size: [0.06, 0.015, 0.03]}, position: [0, 0.0075, 0], spacing: 0.0025}
tools:
  - {capsule: {radius: 0.008, height: 0.03}, position: [0, 0.015, 0.023], friction: 0.5, path: [[0, 0, -0.004], [0, 0, -0.008], [0, 0, -0.008], [0, 0, 0]]}
  - {capsule: {radius: 0.008, height: 0.03}, position: [0, 0.015, -0.023], friction: 0.5, path: [[0, 0, 0.004], [0, 0, 0.008], [0, 0, 0.008], [0, 0, 0]]}
inputs:
  material: 3
  gravity: [0, -9.81, 0]
  friction: 0.5
  density: 1500
  youngs_modulus: 2.0e+4
  poissons_ratio: 0.3
  yield_stress: 600
outputs: [tool_force]
objective:
  - {kind: grid_mass, output: x, cell_size: 0.005, target: {file: pinched.npy}}
optimizer:
  iterations: 50
  variables: [{input: tool_path, lower: -0.02, upper: 0.02}]
