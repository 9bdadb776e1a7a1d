# Trains the separator that stands scatter from 16 starting terrains. Each iteration draws 1024 fresh pairs of particles,
# and every finished terrain is then judged on the same 1024.
simulator: bounce
settings: {steps: 1, dt: 2.2, max_impacts: 8}
batch:
  v: {shape: [1024, 2, 2], normal: {mean: [2, 0.4], std: 0.2, seed: 1}}
  restitution: {shape: [1024, 2], normal: {mean: [0.5, 0.8], std: 0.05, seed: 2}}
inputs:
  x: [0, 1]
  tangential_loss: 0.1
  gravity: [0, -9.81]
  bump_height: {shape: [24], fill: 0.05}
  bump_width: 0.18
  bump_center: [  # Evenly from 0.4 to 5.4.
    [0.4], [0.6173913043478], [0.8347826086957], [1.0521739130435], [1.2695652173913], [1.4869565217391],
    [1.704347826087], [1.9217391304348], [2.1391304347826], [2.3565217391304], [2.5739130434783], [2.7913043478261],
    [3.0086956521739], [3.2260869565217], [3.4434782608696], [3.6608695652174], [3.8782608695652], [4.095652173913],
    [4.3130434782609], [4.5304347826087], [4.7478260869565], [4.9652173913043], [5.1826086956522], [5.4]]
objective:  # A softplus of how far each particle is on the wrong side.
  - "log(1 + exp((x[0][0] - 3.6) / 0.3))"
  - "log(1 + exp((3.6 - x[1][0]) / 0.3))"
batch_mean: true
outputs: [x]
optimizer:
  method: adam
  learning_rate: 0.005
  iterations: 120
  variables: [{input: bump_height, lower: 0, upper: 0.4}]
  resample: [v, restitution]
sweep:
  sampling: sobol
  count: 16
  vary:
    bump_height[*]: {low: 0, high: 0.15}
