# For `promtool test rules`. Each alert is quiet at 10 minutes, and fires at 30.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pullback",instance="a"}', values: 1x10 0x30}
    alert_rule_test:
      - {alertname: PullbackDown, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "critical", instance: "a", job: "pullback"}
            exp_annotations: {summary: "a does not answer scrapes."}
  - interval: 1m
    input_series:
      - {series: 'pullback_device_failed{instance="a",device="cuda:1"}', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: PullbackDeviceFailed, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackDeviceFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "critical", instance: "a", device: "cuda:1"}
            exp_annotations: {summary: "cuda:1 of a has failed. Restart the server."}
  - interval: 1m
    input_series:
      - {series: 'pullback_calls_total{instance="a",method="Vjp",code="INTERNAL"}', values: _x25 1x15}
      - {series: 'pullback_calls_total{instance="a",method="Vjp",code="INVALID_ARGUMENT"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: PullbackInternalErrors, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackInternalErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a"}
            exp_annotations: {summary: "Calls fail inside a. See its log."}
  - interval: 1m
    input_series:
      - {series: 'pullback_snapshot_failures_total{instance="a"}', values: 0x20 1+1x20}
    alert_rule_test:
      - {alertname: PullbackSavesFail, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackSavesFail
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "critical", instance: "a"}
            exp_annotations: {summary: "a cannot save its sessions. Is the disk full?"}
  - interval: 1m
    input_series:
      - {series: 'pullback_snapshots_unread{instance="a"}', values: 0x20 2x20}
    alert_rule_test:
      - {alertname: PullbackSnapshotsUnread, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackSnapshotsUnread
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a"}
            exp_annotations: {summary: "a could not restore some sessions. See its log."}
  - interval: 1m
    input_series:
      - {series: 'pullback_queue_depth{instance="a"}', values: 9x40}
      - {series: 'pullback_running_calls{instance="a"}', values: 2x40}
    alert_rule_test:
      - {alertname: PullbackQueueIsLong, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackQueueIsLong
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a"}
            exp_annotations: {summary: "Calls on a get under a fifth of their speed."}
  - interval: 1m
    input_series:
      - {series: 'pullback_host_memory_bytes{instance="a"}', values: 50x10 95x30}
      - {series: 'pullback_host_memory_limit_bytes{instance="a"}', values: 100x40}
    alert_rule_test:
      - {alertname: PullbackHostMemoryIsShort, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackHostMemoryIsShort
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a"}
            exp_annotations: {summary: "a is near --host-memory."}
  - interval: 1m
    input_series:
      - {series: 'pullback_device_memory_bytes{instance="a",device="cpu"}', values: 50x10 95x30}
      - {series: 'pullback_device_memory_limit_bytes{instance="a",device="cpu"}', values: 100x40}
    alert_rule_test:
      - {alertname: PullbackDeviceMemoryIsShort, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackDeviceMemoryIsShort
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a", device: "cpu"}
            exp_annotations: {summary: "cpu of a is near --device-memory."}
  - interval: 1m
    input_series:
      - {series: 'pullback_calls_total{instance="a",method="Vjp",code="RESOURCE_EXHAUSTED"}', values: 0+2x40}
      - {series: 'pullback_calls_total{instance="a",method="Vjp",code="OK"}', values: 0+8x40}
    alert_rule_test:
      - {alertname: PullbackRefusesCalls, eval_time: 10m, exp_alerts: []}
      - alertname: PullbackRefusesCalls
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: "warning", instance: "a"}
            exp_annotations: {summary: "a refuses over a tenth of its calls for its limits."}
