# Relay as three services, with Jaeger for its traces. See docs/operations.md.
name: relay

x-service: &service
  build: &build
    context: .
    target: relay
  init: true
  cap_drop: [ALL]
  restart: unless-stopped
  # A send in flight may take two minutes to get its answer.
  stop_grace_period: 150s
  extra_hosts: ["host.docker.internal:host-gateway"]

x-environment: &environment
  RELAY_HOME: /var/lib/relay
  # Whichever service starts first makes it.
  RELAY_CARRIER_TOKEN_FILE: /var/lib/relay-shared/carrier-token
  # These hops stay on the project's own network, and ports are published on loopback only.
  RELAY_ALLOW_PLAINTEXT: "true"
  RELAY_LOG_FORMAT: json
  # Jaeger takes no metrics.
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4317

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 15s
  start_period: 2m

services:
  coordinator:
    <<: *service
    command: [relay, serve, coordinator]
    environment:
      <<: *environment
      RELAY_LISTEN: 0.0.0.0:7440
      RELAY_CARRIERS: >-
        native=http://carrier-native:7441,
        host=http://carrier-native:7443,
        browser=http://carrier-browser:7442
    ports: ["127.0.0.1:7440:7440"]
    volumes: [store:/var/lib/relay, carrier-token:/var/lib/relay-shared]
    healthcheck:
      <<: *healthcheck
      test: [CMD, relay, health, "http://127.0.0.1:7440"]

  carrier-native:
    <<: *service
    command: [relay, serve, carrier-native]
    environment:
      <<: *environment
      RELAY_NATIVE_LISTEN: 0.0.0.0:7441
      # The default is where the demo service listens.
      RELAY_CODEX_URL: ${CODEX_URL:-ws://127.0.0.1:4500}
      RELAY_CODEX_TOKEN: ${CODEX_TOKEN:-}
      RELAY_OPENCODE_URL: ${OPENCODE_URL:-}
      RELAY_OPENCODE_PASSWORD: ${OPENCODE_PASSWORD:-}
    volumes: [native-journal:/var/lib/relay, carrier-token:/var/lib/relay-shared]
    healthcheck:
      <<: *healthcheck
      test: [CMD, relay, health, "http://127.0.0.1:7441"]

  carrier-browser:
    <<: *service
    command: [relay, serve, carrier-browser]
    environment:
      <<: *environment
      RELAY_BROWSER_LISTEN: 0.0.0.0:7442
      RELAY_BROWSER_PAIRING_LISTEN: 0.0.0.0:7444
      RELAY_BROWSER_CDP_URL: ${BROWSER_CDP_URL:-}
    # The extension dials this port, under the same number.
    ports: ["127.0.0.1:7444:7444"]
    volumes: [browser-journal:/var/lib/relay, carrier-token:/var/lib/relay-shared]
    healthcheck:
      <<: *healthcheck
      test: [CMD, relay, health, "http://127.0.0.1:7442"]

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.16.0}
    restart: unless-stopped
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    # Its page, and OTLP for your orchestrators' own spans.
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4317:4317"]

  # The real Codex on a model that echoes, with one thread bound as `demo`. It needs no account.
  demo:
    profiles: [demo]
    build:
      <<: *build
      target: demo
    init: true
    cap_drop: [ALL]
    command: [demo-host, "127.0.0.1:4500"]
    network_mode: service:carrier-native
    depends_on:
      coordinator: { condition: service_healthy }
      carrier-native: { condition: service_healthy, restart: true }
    environment:
      RELAY_HOME: /var/lib/relay
      RELAY_URL: http://coordinator:7440
      RELAY_TOKEN_FILE: /var/lib/relay/token
    volumes: ["store:/var/lib/relay:ro"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, relay, read, demo]

volumes:
  store:
  native-journal:
  browser-journal:
  carrier-token:
