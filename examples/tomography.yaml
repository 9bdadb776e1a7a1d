# Recovers a volume from seven views. make_fields.py renders them, from a knotted tube.
simulator: volume
settings: {precision: float32, resolution: 512, ray_step: 0.0078125, shading: absorption}
inputs:
  density: {shape: [128, 128, 128], fill: 0}  # Empty, with a value for each voxel.
  camera_angle: [0, 0.4488, 0.8976, 1.3464, 1.7952, 2.244, 2.6928]  # Sevenths of half a turn.
  camera_distance: 2
  field_of_view: 0.27
objective:
  - kind: squared_distance
    output: image
    target:
      files: [fields/view_0.png, fields/view_1.png, fields/view_2.png, fields/view_3.png,
              fields/view_4.png, fields/view_5.png, fields/view_6.png]
optimizer:  # The gradient shrinks fast, so Adam is given a short memory.
  method: adam
  learning_rate: 1
  beta1: 0.6
  beta2: 0.9
  iterations: 30
  variables: [{input: density, lower: 0}]
