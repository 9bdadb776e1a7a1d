# Recovers a rubber beam's three moduli from the tracks of the four corners of its tip.
# ../make_programs.py writes the mesh, and the tracks for c1 = 60, c2 = 25 and bulk = 400.
simulator: program
model: {file: beam.py}
settings: {steps: 600, dt: 0.001}
inputs:
  x: {file: data/bar_nodes.npy}
  v: {file: data/bar_twist.npy}
  rest: {file: data/bar_nodes.npy}
  tets: {file: data/bar_tets.npy}
  held: {file: data/bar_held.npy}
  damping: 1
  c1: 30  # The first guesses.
  c2: 40
  bulk: 200
outputs: [x]
objective:
  - {kind: squared_distance, output: x, elements: [72, 74, 78, 80], frames: {every: 20},
     target: {file: data/beam_tracks.npy}}
optimizer:
  method: lbfgs
  iterations: 40
  variables:  # Stiffer rubber would need a shorter dt.
    - {input: c1, lower: 1, upper: 150}
    - {input: c2, lower: 1, upper: 150}
    - {input: bulk, lower: 1, upper: 1000}
