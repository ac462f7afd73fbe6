# The HTTP service, with `tallygate` and replay beside it to verify its log. docs/deploy.md explains it.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release \
    --package tallygate --package tallygate-replay --package tallygate-serve

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/tallygate tallygate \
    && install --directory --owner tallygate --group tallygate --mode 700 \
        /var/lib/tallygate /var/lib/tallygate-keys
COPY --from=build /source/target/release/tallygate /source/target/release/tallygate-replay \
    /source/target/release/tallygate-serve /usr/local/bin/

USER 10001:10001
ENV TALLYGATE_HOME=/var/lib/tallygate TALLYGATE_KEYS=/var/lib/tallygate-keys/keys.toml
VOLUME ["/var/lib/tallygate", "/var/lib/tallygate-keys"]
EXPOSE 8787
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--output", "/dev/null", "http://127.0.0.1:8787/healthz"]
ENTRYPOINT ["tallygate-serve"]
# The agents' files are not in the container. A missing policy must not look like one that observes.
ENV TALLYGATE_MANAGED_POLICY=/etc/tallygate/policy.toml
CMD ["--listen", "0.0.0.0:8787", "--facts", "request"]
