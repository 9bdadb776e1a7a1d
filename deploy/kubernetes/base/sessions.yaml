# Servers that hold sessions. Each has a name and a disk of its own, to which a client returns.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pullback
spec:
  serviceName: pullback
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/component: sessions}
  template:
    metadata:
      labels: {app.kubernetes.io/component: sessions}
    spec:
      containers:
        - name: server
          args:
            - --advertise=$(POD).pullback.$(NAMESPACE).svc:50051
            - --state-dir=/state/sessions
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          volumeMounts:
            - {name: state, mountPath: /state}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: pullback
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: sessions}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pullback
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: sessions}
