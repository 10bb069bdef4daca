# A fleet on one machine. docs/operations.md says what goes in the .env file beside this one.
name: everdict

x-everdict: &everdict
  image: ${EVERDICT_IMAGE:-everdict:0.2.0}
  pull_policy: never
  # Any other EVERDICT_* or AWS_* setting in the file reaches every process.
  env_file: [{path: .env, required: false}]
  environment:
    EVERDICT_DATABASE_URL: postgres://everdict:${POSTGRES_PASSWORD:?Set it in .env, to letters and digits}@postgres/everdict
    EVERDICT_REDIS_URL: redis://redis/0
    EVERDICT_SECRET_KEY: ${EVERDICT_SECRET_KEY:?Set it in .env, to a long random text}
  volumes: [data:/data, /tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-looping: &looping
  <<: *everdict
  healthcheck:
    test: [CMD-SHELL, find /tmp/alive -mmin -1 | grep -q .]
    interval: 5s
    start_period: 2m

# Whoever has the engine's socket is root on its machine, so only those that start sandboxes get it.
x-sandboxing: &sandboxing
  <<: *looping
  volumes: [data:/data, /tmp, "${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock"]
  group_add: ["${DOCKER_GID:?Set it in .env, to the group that owns the Docker socket}"]

services:
  migrate:
    <<: *everdict
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *everdict
    ports: ["${WEB_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python3, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 2m

  cases:
    <<: *sandboxing
    command: [worker, --queues=cases, "--concurrency=${CASES_CONCURRENCY:-16}", --alive-file=/tmp/alive]

  judges:
    <<: *sandboxing
    command: [worker, --queues=judges, --alive-file=/tmp/alive]

  control:
    <<: *looping
    command: [worker, --queues=control, --alive-file=/tmp/alive]

  beat:
    <<: *looping
    command: [beat, --alive-file=/tmp/alive]

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: everdict
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    shm_size: 256m
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=everdict]
      interval: 3s
      start_period: 1m

  redis:
    image: ${REDIS_IMAGE:-redis:8}
    # It holds nothing that matters, and publishes no port.
    command: [redis-server, --save, "", --protected-mode, "no"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s

volumes:
  data:
  postgres:
