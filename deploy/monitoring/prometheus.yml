# For compose.yaml.
global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: pullback
    static_configs:
      - targets: ["pullback:9090"]
