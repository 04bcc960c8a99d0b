# Set POSTGRES_PASSWORD and ANCHORLINE_ADMIN_KEY, then: docker compose up --build
name: anchorline

x-settings: &settings
  ANCHORLINE_DATABASE_URL: postgresql://anchorline@postgres:5432/anchorline
  ANCHORLINE_BROKER_URL: redis://redis:6379/0
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}

x-anchorline: &anchorline
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  migrate:
    <<: *anchorline
    command: [anchorline, migrate]
    environment: *settings
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *anchorline
    command: [anchorline, serve, --host, 0.0.0.0, --port, "8000", --workers, "${API_PROCESSES:-2}"]
    environment:
      <<: *settings
      ANCHORLINE_ADMIN_KEY: ${ANCHORLINE_ADMIN_KEY:?choose the first admin key}
    # On loopback only: put a TLS proxy in front.
    ports: ["127.0.0.1:${ANCHORLINE_PORT:-8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *anchorline
    command: [anchorline, worker]
    environment:
      <<: *settings
      ANCHORLINE_HEALTH_FILE: worker.alive
    healthcheck:
      test: [CMD-SHELL, "find worker.alive -mmin -1 | grep -q ."]
      interval: 10s
      timeout: 5s
      start_period: 30s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: anchorline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, anchorline]
      interval: 5s
      retries: 12

  # Redis holds nothing that the database does not, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  postgres:
