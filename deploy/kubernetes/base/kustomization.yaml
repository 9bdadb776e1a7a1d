apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pullback
labels:
  - pairs: {app.kubernetes.io/name: pullback}
    includeSelectors: true
resources:
  - namespace.yaml
  - sessions.yaml
  - pool.yaml
  - network-policy.yaml
patches:
  - path: server.yaml
    target: {group: apps}
