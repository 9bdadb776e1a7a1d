# 80 x 80 particles at ((10 + i/2)/120, (25 + j/2)/120) fall onto the floor.
simulator: mpm
settings: {precision: float32, grid: 120, dt: 3.0e-4, steps: 1024}
boxes:
  - {corner: [0.08125, 0.20625], size: [0.3333333333333333, 0.3333333333333333], count: [80, 80]}
inputs: {v: [0, 0], mass: 1, volume: 1, lame_mu: 100, lame_lambda: 100, gravity: [0, -9.8]}
outputs: [{name: x, mean: true}]
cotangents: {x: [[-0.05208, -0.31971]]}  # Of the loss |mean x - (0.3, 0.6)|^2 / 2.
wrt: [v]
