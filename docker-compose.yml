# Start:            docker compose up --detach --scale worker=3
# Web login:        admin, with BOTWORKER_ADMIN_PASSWORD from .env or else the password in
#                   docker compose logs web
# Flower's login:   admin, with BOTWORKER_ADMIN_PASSWORD from .env or else the output of
#                   docker compose exec flower cat /data/secrets/flower
#
# Postgres and Redis publish no port. Before you publish one, set POSTGRES_PASSWORD and
# REDIS_PASSWORD in .env (letters and digits). Postgres reads its own only on the first start.
name: botworker

x-environment: &environment
  DATABASE_URL: postgresql://botworker:${POSTGRES_PASSWORD:-compose-network-only}@postgres:5432/botworker
  REDIS_URL: redis://:${REDIS_PASSWORD:-compose-network-only}@redis:6379/0
  # These override what a .env written for the host may say.
  BOTWORKER_HOME: /data
  BOTWORKER_ROOT: /files
  BOTWORKER_PROGRAMS: ""
  BOTWORKER_WEB_HOST: 0.0.0.0
  BOTWORKER_WEB_PORT: "8080"
  BOTWORKER_FLOWER_HOST: 0.0.0.0
  BOTWORKER_FLOWER_PORT: "5555"
  BOTWORKER_LOG_FILE: ""
  BOTWORKER_PID_FILE: ""

x-image: &image
  build: .
  init: true
  env_file:
    - path: .env
      required: false
  environment: *environment
  volumes:
    # The embedding model, the index of the docs, and Flower's password.
    - home:/data
    # Your prompt files, indexes and config/conversation.yaml.
    - ./files:/files

x-process: &process
  <<: *image
  restart: unless-stopped
  # Calls in flight get their 60 s. Raise this together with BOTWORKER_CALL_SECONDS.
  stop_grace_period: 75s
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-check: &check
  interval: 30s
  timeout: 20s
  start_period: 60s
  retries: 3

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=200, -c, autovacuum_naptime=10s]
    environment:
      POSTGRES_USER: botworker
      POSTGRES_DB: botworker
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-compose-network-only}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, botworker]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command:
      - redis-server
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:-compose-network-only}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-compose-network-only}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  migrate:
    <<: *image
    command: [botworker, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  listener:
    <<: *process
    command: [botworker, listener]
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, listener]

  worker:
    <<: *process
    command: [botworker, worker]
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, worker]

  beat:
    <<: *process
    command: [botworker, beat]
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, beat]

  web:
    <<: *process
    command: [botworker, web]
    ports:
      - 127.0.0.1:${BOTWORKER_WEB_PORT:-8080}:8080
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, web]

  # It idles until a bot is on a platform outside the web chat, such as Discord.
  gateway:
    <<: *process
    command: [botworker, gateway]
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, gateway]

  flower:
    <<: *process
    command: [botworker, flower]
    ports:
      - 127.0.0.1:${BOTWORKER_FLOWER_PORT:-5555}:5555
    healthcheck:
      <<: *check
      test: [CMD, botworker, status, --role, flower]

volumes:
  postgres:
  redis:
  home:
