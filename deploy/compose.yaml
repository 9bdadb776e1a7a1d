# A server and Prometheus, for this machine alone: docker compose -f deploy/compose.yaml up
name: pullback
services:
  pullback:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: pullback:0.1.0
    command:
      - serve
      - --listen=0.0.0.0:50051
      - --allow-unauthenticated  # Its port is published on loopback only.
      - --metrics-listen=0.0.0.0:9090
      - --state-dir=/state/sessions
      - --program-cache=/state/programs
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["state:/state"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./monitoring:/etc/prometheus:ro", "metrics:/prometheus"]
volumes:
  state:
  metrics:
