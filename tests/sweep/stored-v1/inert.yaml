simulator: rigid
settings: {steps: 10, dt: 0.1}
inputs: {x: [[0, 1]], half_size: [0.1, 0.1], friction: 0.5}
objective: "x[0][0]"
sweep: {vary: {"v[0][0]": [1, 2, 3]}}
