# Untested: this passes `docker compose config`, but no Docker engine has run it. See README.md.
name: freshet

x-role: &role
  image: freshet
  pull_policy: never
  restart: unless-stopped
  secrets: [key]
  volumes: ["store:/var/lib/freshet"]

services:
  meta1:
    <<: *role
    command: >-
      meta --listen meta1:5690
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
  meta2:
    <<: *role
    command: >-
      meta --listen meta2:5690
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
  compute1:
    <<: *role
    command: >-
      compute --listen compute1:5688
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
  compute2:
    <<: *role
    command: >-
      compute --listen compute2:5688
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
  compactor:
    <<: *role
    command: >-
      compactor --listen compactor:6660
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
  frontend:
    <<: *role
    command: >-
      frontend
      --store /var/lib/freshet/store --key-file /run/secrets/key --meta meta1:5690,meta2:5690
    environment:
      FRESHET_ROOT_PASSWORD: ${FRESHET_ROOT_PASSWORD:?choose a password for root}
    ports: ["127.0.0.1:4566:4566", "127.0.0.1:5691:5691"]

secrets:
  key:
    environment: FRESHET_KEY

volumes:
  store:
