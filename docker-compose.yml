# `docker compose up` serves on http://127.0.0.1:8000. Settings go in a file named .env; see docs/team.md.
name: lnt

x-lnt: &lnt
  build:
    context: .
    args:
      EXTRAS: ${LNT_EXTRAS:-s3}
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    LNT_DATABASE_URL: ${LNT_DATABASE_URL:-postgresql://lnt@postgres:5432/lnt}
    LNT_REDIS_URL: ${LNT_REDIS_URL:-redis://redis:6379/0}
    LNT_STORAGE_URL: ${LNT_STORAGE_URL:-/data/files}
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-internal-network-only}
  volumes: ["files:/data"]
  networks: [default, backend]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  api:
    <<: *lnt
    command: [lnt, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports: ["${LNT_BIND:-127.0.0.1}:${LNT_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/health', trust_env=False).raise_for_status()"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *lnt
    command: [lnt, worker]
    deploy:
      replicas: ${LNT_WORKERS:-2}
    healthcheck:
      test: [CMD, lnt, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lnt
      POSTGRES_DB: lnt
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [backend]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, lnt]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # It saves nothing: it holds only wake-ups for workers, which are sent again from the database.
    command: [redis-server, --save, "", --appendonly, "no"]
    networks: [backend]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 3s
      retries: 20

networks:
  backend:
    internal: true

volumes:
  database:
  files:
