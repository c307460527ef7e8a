ARG RUST_IMAGE=rust:1.95-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package relay --bin relay

FROM ${RUNTIME_IMAGE} AS runtime
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home relay \
    && install -d -o relay -g relay -m 0700 /var/lib/relay /var/lib/relay-shared
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/relay /usr/local/bin/
USER relay
WORKDIR /home/relay
ENV RELAY_HOME=/var/lib/relay

FROM build AS build-demo
RUN cargo build --release --locked --package relay-tests --bin demo-host

FROM ${NODE_IMAGE} AS codex
ARG CODEX_VERSION=0.177.3
RUN npm install --ignore-scripts --prefix /tmp/npm "@openai/codex@${CODEX_VERSION}" \
    && mv /tmp/npm/node_modules/@openai/codex-*/vendor/* /opt/codex

FROM runtime AS demo
COPY --from=codex /opt/codex /opt/codex
COPY --from=build-demo /src/target/release/demo-host /usr/local/bin/
ENV PATH=/opt/codex/bin:${PATH}

# Last, so that a plain `docker build` makes it.
FROM runtime AS relay
CMD ["relay", "up"]
