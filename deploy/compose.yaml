# docker compose -f deploy/compose.yaml up --build
name: rating-worker

x-ours: &ours
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: &settings
    RATING_REDIS_URL: redis://redis:6379
    RATING_DATABASE_URL: postgresql://rating_reader@postgres/ratings
  depends_on: [redis, postgres]
  restart: unless-stopped

services:
  redis:
    image: redis:8
    # There is no password, so only this machine may connect.
    ports: ["127.0.0.1:6379:6379"]
    volumes: [redis:/data]
    restart: unless-stopped

  postgres:
    image: postgres:17
    # It asks for no password, so it publishes no port.
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - ./postgresql.sql:/docker-entrypoint-initdb.d/ratings.sql:ro
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

  worker:
    <<: *ours
    command: [run, --ruleset, petteia, --keep-days, "30", --http, "0.0.0.0:9464"]
    environment:
      <<: *settings
      RATING_DATABASE_URL: postgresql://rating_ops@postgres/ratings
    deploy:
      replicas: 2
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/healthz')
      interval: 10s

  web:
    <<: *ours
    command: [serve, --host, "0.0.0.0", --port, "8000"]
    environment:
      <<: *settings
      # From your shell. Without a write token, there is no POST /v1/events. Without
      # staff or a read token, there are only boards and players, and no status page.
      RATING_STAFF: ${RATING_STAFF:-}
      RATING_VISITORS: ${RATING_VISITORS:-}
      RATING_READ_TOKEN: ${RATING_READ_TOKEN:-}
      RATING_WRITE_TOKEN: ${RATING_WRITE_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]

  # Only with `--profile webhook`, and these two set in your shell.
  deliver:
    <<: *ours
    profiles: [webhook]
    command: [deliver]
    environment:
      <<: *settings
      RATING_WEBHOOK_URL: ${RATING_WEBHOOK_URL:-}
      RATING_WEBHOOK_SECRET: ${RATING_WEBHOOK_SECRET:-}

  notifier:
    <<: *ours
    entrypoint: [python, /examples/notifier.py]
    volumes:
      - ../docs/examples:/examples:ro
      - notifier:/data

volumes:
  redis:
  postgres:
  notifier:
