# Weir with all its drivers. docs/installing.md says how to build and run it.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends git
COPY . /source
RUN git -C /source init --quiet && /source/scripts/package

FROM debian:12-slim
RUN --mount=from=build,source=/source/build-package,target=/packages \
    apt-get update && apt-get install -y /packages/*/*.deb && rm -r /var/lib/apt/lists/*
RUN install -d -m 700 -o weir -g weir /var/lib/weir

USER weir
VOLUME /var/lib/weir
# Ports reach the outside only where they are published.
ENV WEIR_CONFIG=/etc/weir/weir.toml WEIR_LISTENERS_API_BIND=0.0.0.0:18083
EXPOSE 1883 18083
HEALTHCHECK --interval=10s --start-period=30s CMD ["weir", "health"]
ENTRYPOINT ["weir", "run"]
