# Finds the water surface through which, after 256 steps, a tiled floor looks like a fish.
# make_fields.py draws both pictures.
simulator: wave
settings: {precision: float32, steps: 256, dt: 0.5, dx: 1}
inputs:
  height: {shape: [256, 256], fill: 0}  # Flat, with a value for each cell.
  speed: 1
  damping: 0.001
  bottom: {file: fields/tiles.png}
  refraction: 10
outputs: [image]
objective:
  - {kind: squared_distance, output: image, target: {file: fields/fish.png}}
optimizer: {method: adam, learning_rate: 0.1, iterations: 200, variables: [height]}
