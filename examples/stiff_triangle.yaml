# A stretched triangle, with a step too long for symplectic_euler. Try the other integrators in place of avf.
simulator: springs
settings: {steps: 120, dt: 0.033, potential: stvk, integrator: avf, tolerance: 1.0e-13}
inputs:
  x: [[0, 0], [1, 0], [2, 0.5]]
  edges: [[0, 1], [1, 2], [2, 0]]
  rest_length: [1, 1.3, 1.4]
  stiffness: 80
outputs: [energy]
frames: {every: 10}
