# Recovers a map of the wave speed from six pulses, each recorded along the top and the bottom edge.
# make_fields.py writes the pulses, and the record that they leave over fields/speed.png.
simulator: wave
settings: {precision: float32, steps: 480, dt: 0.55, dx: 1}
inputs:
  speed: {shape: [256, 256], fill: 1}  # The first guess.
batch:
  height:
    files: [fields/pulse_0.png, fields/pulse_1.png, fields/pulse_2.png,
            fields/pulse_3.png, fields/pulse_4.png, fields/pulse_5.png]
outputs: [{name: height, elements: [4, 251], label: edges}]
objective:
  - {kind: squared_distance, output: height, elements: [4, 251], frames: {every: 12},
     target: {file: fields/edges.npy}}
optimizer:
  method: lbfgs
  iterations: 40
  learning_rate: 1
  variables: [{input: speed, lower: 0.8, upper: 1.2}]  # Over 1.28, dt would be unstable.
