# What the pods of the StatefulSet and of the Deployment share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60  # For --grace, and then for saving.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: pullback
          command:
            - pullback
            - serve
            - --listen=0.0.0.0:50051
            - --health-listen=0.0.0.0:50052
            - --metrics-listen=0.0.0.0:9090
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --token-file=/secrets/tokens/tokens
            - --program-cache=/cache/pullback
            - --device=$(DEVICE)
            - --threads=$(CORES)
            - --jobs=$(CORES)
          env:
            - {name: DEVICE, value: cpu}
            - name: CORES  # With no limit, the server would count all of the node's.
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}  # The server's budgets follow from it.
          # The kubelet's probes speak no TLS. Restoring sessions, or checking a GPU, may take minutes.
          startupProbe: {grpc: {port: 50052}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
          readinessProbe: {grpc: {port: 50052}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: 50052}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            - {name: cache, mountPath: /cache}
      volumes:
        - name: cache
          emptyDir: {}
        - name: tls
          secret: {secretName: pullback-tls, defaultMode: 288}  # 0440
        - name: tokens
          secret: {secretName: pullback-tokens, defaultMode: 288}  # 0440
