# Untested: no Docker engine has built this. From the repository's root:
#   docker build -f examples/deploy/Dockerfile -t freshet .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/out

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/freshet freshet \
    && install -d -o freshet -g freshet /var/lib/freshet
COPY --from=build /out /usr/local
COPY examples/deploy/entrypoint.sh /usr/local/bin/freshet-entrypoint
USER 10001
WORKDIR /var/lib/freshet
VOLUME /var/lib/freshet
EXPOSE 4566 5691
ENTRYPOINT ["freshet-entrypoint"]
CMD ["start"]
