# Finds the initial velocity that blows a chequerboard of smoke into a picture. make_fields.py draws both.
simulator: smoke
settings: {precision: float32, steps: 100, dt: 1, pressure_iterations: 6}
inputs:
  density: {file: fields/chequerboard.png}
  velocity: {shape: [128, 128, 2], fill: 0}  # At rest, with a value for each cell.
outputs: [density]
objective:
  - {kind: squared_distance, output: density, target: {file: fields/cat.png}}
optimizer: {method: adam, learning_rate: 0.01, iterations: 200, variables: [velocity]}
