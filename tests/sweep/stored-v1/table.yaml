simulator: bounce
settings: {steps: 1, dt: 0.8}
inputs: {x: [[0, 1.25]], restitution: 0.8, gravity: [0, -10]}
outputs: [x]
objective: "x[0][1]"
wrt: [restitution]
optimizer: {iterations: 2, variables: [restitution]}
sweep: {table: table.csv}
