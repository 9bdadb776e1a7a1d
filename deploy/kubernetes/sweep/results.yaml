apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pullback-results
spec:
  accessModes: [ReadWriteMany]  # Name a storageClassName if the default class cannot do this.
  resources:
    requests: {storage: 100Gi}
