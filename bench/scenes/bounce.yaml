# 1,024 particles of two restitutions bounce over 24 bumps. It is like the `bounce` row, but not the same numbers: a
# draw has one mean for all axes, so here the starts are scattered, and not the velocities.
simulator: bounce
settings: {dt: 2.2, steps: 1, max_impacts: 8}
boxes:
  - corner: [-0.05, 0.95]
    size: [0.1, 0.1]
    count: [32, 16]
    inputs: {restitution: {shape: [512], normal: {mean: 0.5, std: 0.03, seed: 1}}}
  - corner: [-0.05, 0.95]
    size: [0.1, 0.1]
    count: [32, 16]
    inputs: {restitution: {shape: [512], normal: {mean: 0.8, std: 0.03, seed: 2}}}
inputs:
  v: [2, 0.4]
  tangential_loss: 0.1
  gravity: [0, -9.81]
  bump_height: {shape: [24], uniform: {low: 0, high: 0.15, seed: 3}}
  bump_center: [
    [0.4000], [0.6174], [0.8348], [1.0522], [1.2696], [1.4870], [1.7043], [1.9217],
    [2.1391], [2.3565], [2.5739], [2.7913], [3.0087], [3.2261], [3.4435], [3.6609],
    [3.8783], [4.0957], [4.3130], [4.5304], [4.7478], [4.9652], [5.1826], [5.4000]]
  bump_width: {shape: [24], uniform: {low: 0.17, high: 0.19, seed: 4}}
outputs: [{name: x, mean: true}]
cotangents: {x: [[1, 0]]}
wrt: [bump_height, bump_center, bump_width]
