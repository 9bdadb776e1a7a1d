simulator: hybrid
settings: {steps: 2, dt: 0.5}
model: {state: [y], flow: {y: -k * y + c}}
inputs: {k: 1, c: 0.5}
batch:
  y: {shape: [2], normal: {mean: 1, std: 0.1, seed: 3}}
frames: all
objective: [{kind: squared_distance, output: y, target: 0.4, weight: 2}]
batch_mean: true
optimizer: {iterations: 2, variables: [{input: c, lower: 0, upper: 1}], resample: [y]}
sweep: {vary: {k: {low: 1, high: 4, count: 3, log: true}}}
