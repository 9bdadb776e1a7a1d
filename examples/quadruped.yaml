# A neo-Hookean body on four legs learns to walk along axis 0. Each leg is four vertical muscles.
simulator: mpm
settings: {precision: float32, grid: 64, dt: 2.0e-3, steps: 512, clock_waves: 4, clock_omega: 40}
boxes:  # 27 particles to a cell.
  - {corner: [0.125, 0.109375, 0.40625], size: [0.21875, 0.078125, 0.1875], count: [42, 15, 36]}
  - &muscle {corner: [0.125, 0.046875, 0.40625], size: [0.03125, 0.0625, 0.03125], count: [6, 12, 6],
             inputs: {actuator: 0}}
  - {<<: *muscle, corner: [0.125, 0.046875, 0.4375], inputs: {actuator: 1}}
  - {<<: *muscle, corner: [0.15625, 0.046875, 0.40625], inputs: {actuator: 2}}
  - {<<: *muscle, corner: [0.15625, 0.046875, 0.4375], inputs: {actuator: 3}}
  - {<<: *muscle, corner: [0.125, 0.046875, 0.53125], inputs: {actuator: 4}}
  - {<<: *muscle, corner: [0.125, 0.046875, 0.5625], inputs: {actuator: 5}}
  - {<<: *muscle, corner: [0.15625, 0.046875, 0.53125], inputs: {actuator: 6}}
  - {<<: *muscle, corner: [0.15625, 0.046875, 0.5625], inputs: {actuator: 7}}
  - {<<: *muscle, corner: [0.28125, 0.046875, 0.40625], inputs: {actuator: 8}}
  - {<<: *muscle, corner: [0.28125, 0.046875, 0.4375], inputs: {actuator: 9}}
  - {<<: *muscle, corner: [0.3125, 0.046875, 0.40625], inputs: {actuator: 10}}
  - {<<: *muscle, corner: [0.3125, 0.046875, 0.4375], inputs: {actuator: 11}}
  - {<<: *muscle, corner: [0.28125, 0.046875, 0.53125], inputs: {actuator: 12}}
  - {<<: *muscle, corner: [0.28125, 0.046875, 0.5625], inputs: {actuator: 13}}
  - {<<: *muscle, corner: [0.3125, 0.046875, 0.53125], inputs: {actuator: 14}}
  - {<<: *muscle, corner: [0.3125, 0.046875, 0.5625], inputs: {actuator: 15}}
inputs:
  material: 2
  lame_mu: 10
  lame_lambda: 10
  gravity: [0, -10, 0]
  friction: 0.5
  muscle_strength: 5
  policy_w0: {shape: [16, 4], normal: {std: 0.05, seed: 1}}
  policy_b0: {shape: [16], normal: {std: 0.01, seed: 2}}
outputs: [{name: x, mean: true, label: centre}]
objective:
  - {kind: linear, output: x, mean: true, weight: [-1, 0, 0]}
optimizer: {method: adam, learning_rate: 0.06, iterations: 30, variables: [policy_w0, policy_b0]}
