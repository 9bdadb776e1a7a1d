apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: pullback, newTag: 0.1.0-cuda}
patches:
  - path: gpu.yaml
    target: {group: apps}
  # A new pod may need the GPU that the old one holds.
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/strategy, value: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
  # A sweep keeps about one core busy, to feed the GPU.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 4}
      - {op: replace, path: /spec/metrics/0/resource/target, value: {type: AverageValue, averageValue: 600m}}
