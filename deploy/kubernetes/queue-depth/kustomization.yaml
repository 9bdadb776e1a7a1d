# Also adds pods when calls wait for a turn. It needs an adapter that serves Prometheus's metrics to the autoscaler.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - op: add
        path: /spec/metrics/-
        value:
          type: Pods
          pods:
            metric: {name: pullback_queue_depth}
            target: {type: AverageValue, averageValue: "2"}
