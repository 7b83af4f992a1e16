# Put events.csv, items.csv and users.csv, or those that you have, in ./data. Without any it serves the demo shop.
# All of ./.env reaches the containers: POLYREC_* settings and keys, RETRAIN_EVERY, IMPORT_FLAGS, which may name a bucket
# or a database, and their AWS_* and PG* variables. See docs/operations.md.
name: polyrec

x-polyrec: &polyrec
  # No `image`: services that build under one name race to tag it. Their three images share every layer.
  build: .
  init: true
  env_file: [{ path: .env, required: false }]
  environment:
    POLYREC_STORE_URL: redis://redis:6379
  # A name for a database or a bucket on the machine that runs Docker.
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - home:/var/lib/polyrec
    - ./data:/data:ro

services:
  redis:
    image: redis:7.4-alpine
    # `always` syncs before each reply, so an acknowledged event survives a crash.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 10m

  trainer:
    <<: *polyrec
    command: [first-model]
    depends_on:
      redis: { condition: service_healthy }

  retrainer:
    <<: *polyrec
    command: [retrain]
    restart: unless-stopped
    depends_on:
      trainer: { condition: service_completed_successfully }

  api:
    <<: *polyrec
    # What guards it is the port below, which only this machine can reach. Set keys before you widen that.
    command: [serve, --host, 0.0.0.0, --port, "8000", --guarded]
    ports: ["127.0.0.1:8000:8000"]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      trainer: { condition: service_completed_successfully }
    healthcheck:
      test:
        - CMD
        - python
        - -c
        # Docker may pass the host's proxy settings into the container.
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open("http://127.0.0.1:8000/ready")
      interval: 10s
      start_period: 5m

volumes:
  home:
  redis:
