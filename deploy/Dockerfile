# Build from the repository's root: docker build -f deploy/Dockerfile -t ingest .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION

# This base has root certificates, /tmp and the user 65532, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/ingest /usr/local/bin/ingest
USER 65532:65532
# State past memory_limit goes under $XDG_CACHE_HOME/ingest, or else under /tmp. Mount a volume there for much of it.
ENV XDG_CACHE_HOME=/home/nonroot/.cache
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/ingest"]
CMD ["run", "/etc/ingest/job.yaml", "--listen", "0.0.0.0:9464"]
