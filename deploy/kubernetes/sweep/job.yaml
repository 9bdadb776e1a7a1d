# pullback job examples/separator_starts.yaml --shards 8
apiVersion: v1
kind: ConfigMap
metadata:
  name: "separator-starts-09f20de3"
  labels:
    app.kubernetes.io/name: pullback
    app.kubernetes.io/component: sweep
immutable: true
binaryData:
  file-0: "IyBUcmFpbnMgdGhlIHNlcGFyYXRvciB0aGF0IHN0YW5kcyBzY2F0dGVyIGZyb20gMTYgc3RhcnRpbmcgdGVycmFpbnMuIEVhY2ggaXRlcmF0aW9uIGRyYXdzIDEwMjQgZnJlc2ggcGFpcnMgb2YgcGFydGljbGVzLAojIGFuZCBldmVyeSBmaW5pc2hlZCB0ZXJyYWluIGlzIHRoZW4ganVkZ2VkIG9uIHRoZSBzYW1lIDEwMjQuCnNpbXVsYXRvcjogYm91bmNlCnNldHRpbmdzOiB7c3RlcHM6IDEsIGR0OiAyLjIsIG1heF9pbXBhY3RzOiA4fQpiYXRjaDoKICB2OiB7c2hhcGU6IFsxMDI0LCAyLCAyXSwgbm9ybWFsOiB7bWVhbjogWzIsIDAuNF0sIHN0ZDogMC4yLCBzZWVkOiAxfX0KICByZXN0aXR1dGlvbjoge3NoYXBlOiBbMTAyNCwgMl0sIG5vcm1hbDoge21lYW46IFswLjUsIDAuOF0sIHN0ZDogMC4wNSwgc2VlZDogMn19CmlucHV0czoKICB4OiBbMCwgMV0KICB0YW5nZW50aWFsX2xvc3M6IDAuMQogIGdyYXZpdHk6IFswLCAtOS44MV0KICBidW1wX2hlaWdodDoge3NoYXBlOiBbMjRdLCBmaWxsOiAwLjA1fQogIGJ1bXBfd2lkdGg6IDAuMTgKICBidW1wX2NlbnRlcjogWyAgIyBFdmVubHkgZnJvbSAwLjQgdG8gNS40LgogICAgWzAuNF0sIFswLjYxNzM5MTMwNDM0NzhdLCBbMC44MzQ3ODI2MDg2OTU3XSwgWzEuMDUyMTczOTEzMDQzNV0sIFsxLjI2OTU2NTIxNzM5MTNdLCBbMS40ODY5NTY1MjE3MzkxXSwKICAgIFsxLjcwNDM0NzgyNjA4N10sIFsxLjkyMTczOTEzMDQzNDhdLCBbMi4xMzkxMzA0MzQ3ODI2XSwgWzIuMzU2NTIxNzM5MTMwNF0sIFsyLjU3MzkxMzA0MzQ3ODNdLCBbMi43OTEzMDQzNDc4MjYxXSwKICAgIFszLjAwODY5NTY1MjE3MzldLCBbMy4yMjYwODY5NTY1MjE3XSwgWzMuNDQzNDc4MjYwODY5Nl0sIFszLjY2MDg2OTU2NTIxNzRdLCBbMy44NzgyNjA4Njk1NjUyXSwgWzQuMDk1NjUyMTczOTEzXSwKICAgIFs0LjMxMzA0MzQ3ODI2MDldLCBbNC41MzA0MzQ3ODI2MDg3XSwgWzQuNzQ3ODI2MDg2OTU2NV0sIFs0Ljk2NTIxNzM5MTMwNDNdLCBbNS4xODI2MDg2OTU2NTIyXSwgWzUuNF1dCm9iamVjdGl2ZTogICMgQSBzb2Z0cGx1cyBvZiBob3cgZmFyIGVhY2ggcGFydGljbGUgaXMgb24gdGhlIHdyb25nIHNpZGUuCiAgLSAibG9nKDEgKyBleHAoKHhbMF1bMF0gLSAzLjYpIC8gMC4zKSkiCiAgLSAibG9nKDEgKyBleHAoKDMuNiAtIHhbMV1bMF0pIC8gMC4zKSkiCmJhdGNoX21lYW46IHRydWUKb3V0cHV0czogW3hdCm9wdGltaXplcjoKICBtZXRob2Q6IGFkYW0KICBsZWFybmluZ19yYXRlOiAwLjAwNQogIGl0ZXJhdGlvbnM6IDEyMAogIHZhcmlhYmxlczogW3tpbnB1dDogYnVtcF9oZWlnaHQsIGxvd2VyOiAwLCB1cHBlcjogMC40fV0KICByZXNhbXBsZTogW3YsIHJlc3RpdHV0aW9uXQpzd2VlcDoKICBzYW1wbGluZzogc29ib2wKICBjb3VudDogMTYKICB2YXJ5OgogICAgYnVtcF9oZWlnaHRbKl06IHtsb3c6IDAsIGhpZ2g6IDAuMTV9Cg=="
---
apiVersion: batch/v1
kind: Job
metadata:
  name: "separator-starts-09f20de3"
  labels:
    app.kubernetes.io/name: pullback
    app.kubernetes.io/component: sweep
spec:
  completionMode: Indexed
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pullback
        app.kubernetes.io/component: sweep
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sweep
          command:
            - pullback
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: results
              mountPath: /results
            - name: scratch
              mountPath: /tmp
            - name: sweep
              mountPath: /sweep
              readOnly: true
          image: "pullback:0.1.0"
          args:
            - "sweep"
            - "/sweep/separator_starts.yaml"
            - "--out=/results/separator-starts-09f20de3"
            - "--program-cache=/results/.programs"
            - "--shard=$(JOB_COMPLETION_INDEX)/8"
            - "--device=cpu"
            - "--threads=1"
          resources:
            requests:
              cpu: "1"
              memory: "2048Mi"
            limits:
              memory: "2048Mi"
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: "pullback-results"
        - name: scratch
          emptyDir:
            {}
        - name: sweep
          configMap:
            name: "separator-starts-09f20de3"
            items:
              - key: file-0
                path: "separator_starts.yaml"
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 4
