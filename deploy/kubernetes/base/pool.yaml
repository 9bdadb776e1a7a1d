# Servers for stateless calls and sweeps. The autoscaler owns their number.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pullback-pool
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: pool}
  template:
    metadata:
      labels: {app.kubernetes.io/component: pool}
    spec:
      containers:
        - name: server
---
# Its name gives every pod's address, which is what `pullback sweep --server` needs.
apiVersion: v1
kind: Service
metadata:
  name: pullback-pool
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: pool}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# One address, which takes each connection to some pod.
apiVersion: v1
kind: Service
metadata:
  name: pullback-any
spec:
  selector: {app.kubernetes.io/component: pool}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pullback-pool
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pullback-pool}
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pullback-pool
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: pool}
