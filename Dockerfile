ARG RUST_IMAGE=rust:1.95-bookworm
ARG NODE_IMAGE=node:22-bookworm-slim
ARG RUNTIME_IMAGE=debian:bookworm-slim

# The manifests beside empty crates. It changes only when a manifest does, or a crate is added.
FROM ${RUST_IMAGE} AS manifests
WORKDIR /src
COPY . .
RUN find . -type f ! -name 'Cargo.*' ! -name lib.rs ! -name main.rs ! -name build.rs \
        ! -path '*/src/bin/*' -delete \
    && find . -type d -empty -delete \
    && echo '#[allow(unused)] fn main() {}' > /tmp/empty.rs \
    && find . -name '*.rs' -exec cp /tmp/empty.rs {} ';' \
    && find . -exec touch --date=@0 {} +

FROM ${RUST_IMAGE} AS build
# `release` builds sooner, and gives a slower program.
ARG PROFILE=optimised
WORKDIR /src
COPY --from=manifests /src .
RUN cargo build --locked --profile "${PROFILE}" --package relay --package relay-demo
COPY . .
# Cargo goes by modification times, and the sources may be older than the layer above.
RUN find . -name '*.rs' ! -path './target/*' -exec touch {} + \
    && cargo build --locked --profile "${PROFILE}" --package relay --package relay-demo \
    && mkdir /built && cp "target/${PROFILE}/relay" "target/${PROFILE}/demo-host" /built

FROM ${RUNTIME_IMAGE} AS runtime
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home relay \
    && install -d -o relay -g relay -m 0700 /var/lib/relay /var/lib/relay-shared
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/relay /usr/local/bin/
USER relay
WORKDIR /home/relay
ENV RELAY_HOME=/var/lib/relay

FROM ${NODE_IMAGE} AS codex
ARG CODEX_VERSION=0.177.3
RUN npm install --ignore-scripts --prefix /tmp/npm "@openai/codex@${CODEX_VERSION}" \
    && mv /tmp/npm/node_modules/@openai/codex-*/vendor/* /opt/codex

FROM runtime AS demo
COPY --from=codex /opt/codex /opt/codex
COPY --from=build /built/demo-host /usr/local/bin/
ENV PATH=/opt/codex/bin:${PATH}

# Last, so that a plain `docker build` makes it.
FROM runtime AS relay
EXPOSE 7440
# A published port does not reach the container's loopback. Without TLS this refuses to start, and
# says which setting allows plain text.
CMD ["relay", "up", "--listen", "0.0.0.0:7440"]
