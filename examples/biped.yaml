# A torso on two legs, each with a hip, a knee and an ankle, learns to walk upright to the right.
simulator: rigid
settings: {steps: 2048, dt: 0.001, ground: coulomb, solver_iterations: 2,
           clock_waves: 10, clock_omega: 15, sensors: true, sensor_scale: 0.05}
inputs:
  # The torso, and then each leg's thigh, shin and foot. The knees are bent, at a slope of 3 in 4.
  x: [[0, 0.23], [0.03, 0.14], [0.03, 0.06], [0.01, 0.01], [0.03, 0.14], [0.03, 0.06], [0.01, 0.01]]
  angle: [0, 0.6435, -0.6435, 0, 0.6435, -0.6435, 0]
  half_size: [[0.04, 0.05], [0.012, 0.05], [0.012, 0.05], [0.07, 0.01], [0.012, 0.05], [0.012, 0.05], [0.07, 0.01]]
  density: [50, 100, 100, 200, 100, 100, 200]
  # Six joints, and then a spring across each.
  links: [[0, 1], [1, 2], [2, 3], [0, 4], [4, 5], [5, 6],
          [0, 1], [1, 2], [2, 3], [0, 4], [4, 5], [5, 6]]
  is_joint: [1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
  anchor_a: [[0, -0.05], [0, -0.05], [0, -0.05], [0, -0.05], [0, -0.05], [0, -0.05],
             [0.03, -0.05], [0, 0], [0, 0], [0.03, -0.05], [0, 0], [0, 0]]
  anchor_b: [[0, 0.05], [0, 0.05], [-0.01, 0.01], [0, 0.05], [0, 0.05], [-0.01, 0.01],
             [0, 0], [0, 0], [0.02, 0.01], [0, 0], [0, 0], [0.02, 0.01]]
  rest_length: [0, 0, 0, 0, 0, 0, 0.04, 0.08, 0.04, 0.04, 0.08, 0.04]
  actuation_gain: [0, 0, 0, 0, 0, 0, 0.35, 0.2, 0.35, 0.35, 0.2, 0.35]
  stiffness: 1.0e+4
  damping: 8
  gravity: [0, -9.8]
  friction: 1
  policy_w0: {shape: [32, 54], normal: {std: 0.2, seed: 10}}
  policy_w1: {shape: [12, 32], normal: {std: 0.07, seed: 11}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: squared_distance, output: v, mean: true, frames: {every: 16}, target: [0.35, 0], weight: 2}  # A steady pace.
  # The torso is high and upright, and the feet are level. The tanh keeps a fall from swamping the gradient.
  - {expression: "2 * tanh(100 * (x[0][1] - 0.23)^2 + 2 * angle[0]^2 + angle[3]^2 + angle[6]^2)", frames: {every: 16}}
  # Steps: a reward while the higher foot overtakes the lower.
  - {expression: "-tanh(50 * (x[3][1] - x[6][1])) * tanh(v[3][0] - v[6][0])", frames: {every: 16}}
truncate: 256
optimizer:
  iterations: 80
  learning_rate: 0.002
  clip_norm: 1
  variables: [policy_w0, policy_b0, policy_w1, policy_b1]
