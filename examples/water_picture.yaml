# Finds the water surface that turns into a picture after 256 steps. make_fields.py draws the picture.
simulator: wave
settings: {precision: float32, steps: 256, dt: 0.5, dx: 1}
inputs:
  height: {shape: [256, 256], fill: 0}  # Flat, with a value for each cell.
  speed: 1
  damping: 0.001
outputs: [height]
objective:
  - {kind: squared_distance, output: height, target: {file: fields/boat.png, range: [-1, 1]}}
optimizer: {method: lbfgs, learning_rate: 10, iterations: 100, variables: [height]}
