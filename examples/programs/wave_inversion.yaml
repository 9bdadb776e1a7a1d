# Recovers a map of the speed of sound from six shots, each heard by a ring of receivers.
# ../make_programs.py writes the ring, and what it hears over data/wave_speed.npy.
simulator: program
model: {file: wave_inversion.py}
settings: {precision: float32, steps: 180, dt: 0.5}
inputs:
  speed: {shape: [64, 64], fill: 1}  # The first guess.
  receivers: {file: data/wave_receivers.npy}
batch:
  source: [[12, 32], [22, 49], [42, 49], [52, 32], [42, 15], [22, 15]]
outputs: [heard]
objective:
  - {kind: squared_distance, output: heard, frames: {every: 4}, target: {file: data/wave_heard.npy}}
optimizer:
  method: lbfgs
  iterations: 30
  learning_rate: 0.5
  variables: [{input: speed, lower: 0.7, upper: 1.3}]  # Over 1.41, dt would be unstable.
