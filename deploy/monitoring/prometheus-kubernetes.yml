# For a Prometheus in the cluster. The alerts expect this job's name.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: pullback
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [pullback]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
