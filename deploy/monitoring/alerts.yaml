# Prometheus rules for servers that are scraped as the job `pullback`.
groups:
  - name: pullback
    rules:
      - alert: PullbackDown
        expr: up{job="pullback"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer scrapes."}
      - alert: PullbackDeviceFailed
        expr: pullback_device_failed == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.device }} of {{ $labels.instance }} has failed. Restart the server."}
      # A count appears with its first error, which `increase` would miss.
      - alert: PullbackInternalErrors
        expr: |
          sum by (instance) (increase(pullback_calls_total{code=~"INTERNAL|UNKNOWN"}[10m])) > 0
          or count by (instance) (
            pullback_calls_total{code=~"INTERNAL|UNKNOWN"} unless pullback_calls_total offset 10m
          )
        labels: {severity: warning}
        annotations: {summary: "Calls fail inside {{ $labels.instance }}. See its log."}
      - alert: PullbackSavesFail
        expr: increase(pullback_snapshot_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot save its sessions. Is the disk full?"}
      - alert: PullbackSnapshotsUnread
        expr: pullback_snapshots_unread > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} could not restore some sessions. See its log."}
      - alert: PullbackQueueIsLong
        expr: pullback_queue_depth > 4 * pullback_running_calls
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Calls on {{ $labels.instance }} get under a fifth of their speed."}
      - alert: PullbackHostMemoryIsShort
        expr: pullback_host_memory_bytes / pullback_host_memory_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is near --host-memory."}
      - alert: PullbackDeviceMemoryIsShort
        expr: pullback_device_memory_bytes / pullback_device_memory_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.device }} of {{ $labels.instance }} is near --device-memory."}
      - alert: PullbackRefusesCalls
        expr: |
          sum by (instance) (rate(pullback_calls_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (instance) (rate(pullback_calls_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} refuses over a tenth of its calls for its limits."}
