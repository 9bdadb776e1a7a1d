# Finds a map of the kill rate under which a chequerboard grows into a picture.
simulator: program
model: {file: gray_scott.py}
settings: {precision: float32, steps: 600, dt: 1}
inputs:
  u: {file: ../fields/chequerboard.png, size: [96, 96], range: [1, 0.5]}
  v: {file: ../fields/chequerboard.png, size: [96, 96], range: [0, 0.25]}
  kill: {shape: [96, 96], fill: 0.06}
outputs: [v]
objective:
  - {kind: squared_distance, output: v, target: {file: ../fields/cat.png, size: [96, 96], range: [0, 0.35]}}
optimizer:
  method: adam
  learning_rate: 0.001
  iterations: 80
  variables: [{input: kill, lower: 0.045, upper: 0.08}]
