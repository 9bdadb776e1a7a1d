# A napkin learns the toss that leaves it draped over a ball, with its middle on the top.
simulator: springs
settings: {dt: 5.0e-4, steps: 1200}
bodies:
  - {mesh: napkin.obj, position: [-0.3, 0.25, 0.1], mass: 0.02}
tools:
  - {sphere: {radius: 0.08}, position: [0, 0.12, 0], friction: 0.8}
inputs:
  v: [1.4, 1, -0.3]  # The first toss.
  stiffness: 2
  bending_stiffness: 5.0e-5
  gravity: [0, -9.81, 0]
  damping: 3
outputs: [tool_force]
objective:
  - {kind: squared_distance, output: x, elements: [220], frames: [800, 1000, 1200], target: [0, 0.2, 0]}
optimizer:
  iterations: 60
  variables: [v]
