# WEIR_API_KEY=$(openssl rand -hex 24) docker compose up
services:
  weir:
    build:
      context: .
      dockerfile: Containerfile
    # To keep rules in git, mount what `weir export` wrote, and add: command: [--apply, /etc/weir/objects.json]
    environment:
      WEIR_API_KEY: ${WEIR_API_KEY:?choose the first API key}
      WEIR_SINKD_WORKERS: 2
    ports:
      - 1883:1883
      - 127.0.0.1:18083:18083
    volumes:
      - data:/var/lib/weir
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
