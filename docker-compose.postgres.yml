# Two coordinators on one PostgreSQL. See docs/postgres.md.
#
#   docker compose -f docker-compose.yml -f docker-compose.postgres.yml up --wait

x-on-postgres: &on-postgres
  environment:
    # This hop stays on the project's own network, as the others do.
    RELAY_DATABASE_URL: postgres://relay:${POSTGRES_PASSWORD:?set it in .env, to letters and digits}@postgres:5432/relay?sslmode=disable
  depends_on:
    postgres: { condition: service_healthy }

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15-bookworm}
    restart: unless-stopped
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relay]
      interval: 2s
      start_period: 1m

  coordinator:
    <<: *on-postgres

  coordinator-2:
    <<: *on-postgres
    extends: { file: docker-compose.yml, service: coordinator }
    ports: !override ["127.0.0.1:7450:7440"]
    # A home of its own, in place of the first one's.
    volumes: [store-2:/var/lib/relay]

volumes:
  database:
  store-2:
