# How near a thrown ball is to a target after its bounces, for each speed and restitution.
simulator: bounce
settings: {steps: 1, dt: 2}
inputs: {x: [[0, 1]], v: [2, 0], restitution: 0.8, tangential_loss: 0.1, gravity: [0, -9.81]}
outputs: [x]
objective: "hypot(x[0][0] - 3, x[0][1] - 0.3)"
wrt: [v, restitution]
sweep:
  vary:
    v[0]: {low: 1, high: 3, count: 101}
    restitution: {low: 0.5, high: 1, count: 101}
