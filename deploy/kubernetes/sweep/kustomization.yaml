# The volume that sweeps share, and an example of what `pullback job` prints.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pullback
resources: [results.yaml, job.yaml]
