simulator: bounce
settings: {steps: 1, dt: 0.8}
inputs: {x: [[0, 1.25]], restitution: 0.8, gravity: [0, -10]}
outputs: [x]
objective: "x[0][1]"
wrt: [restitution]
sweep:
  sampling: latin_hypercube
  count: 3
  seed: 7
  vary:
    restitution: {low: 0.5, high: 1}
    x[0][0]: [1, 2, 3]
