# A free bar twists and bends, and keeps its energy. ../make_programs.py writes the mesh.
simulator: program
model: {file: avf_solid.py}
settings: {steps: 100, dt: 0.01}
inputs:
  x: {file: data/bar_nodes.npy}
  v: {file: data/bar_flex.npy}
  rest: {file: data/bar_nodes.npy}
  tets: {file: data/bar_tets.npy}
  mass: 0.0008
  lame_mu: 100
  lame_lambda: 100
outputs: [energy]
frames: {every: 10}
