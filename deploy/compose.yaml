# Two servers, PostgreSQL, Valkey and a proxy. docs/operations.md says how to start it.
name: threadkeep

x-server: &server
  build: ..
  restart: unless-stopped
  # Longer than THREADKEEP_SHUTDOWN_SECONDS, so that running replies can finish.
  stop_grace_period: 40s
  env_file: .env
  environment:
    THREADKEEP_DATABASE_URL: postgresql://threadkeep@postgres/threadkeep
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    THREADKEEP_REDIS_URL: redis://valkey
  depends_on:
    postgres:
      condition: service_healthy
    valkey:
      condition: service_started

services:
  server1: *server
  server2: *server

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, threadkeep]
      interval: 2s
      retries: 30

  valkey:
    image: valkey/valkey:8
    restart: unless-stopped
    # It holds nothing that must last.
    command: [valkey-server, --save, ""]

  proxy:
    image: nginx:1.28
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      server1:
        condition: service_healthy
        restart: true
      server2:
        condition: service_healthy
        restart: true

volumes:
  database:
