export CGO_ENABLED := 0
# No test may look for a real AWS account.
export AWS_EC2_METADATA_DISABLED := true

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X lakehouse.example/ingest/stream/command.release=$(VERSION)
INSTALL := integration/tools/install.sh
SERVERS := python minio kafka postgres mysql pgbouncer
FOR_INTEGRATION := $(SERVERS) spark_engine prometheus chromium
# Tests skip go vet, since lint runs all of it.
INTEGRATION := go test -vet=off -tags integration -count=1 ./integration/...
# These run once more with reused buffers overwritten, so that a stale read shows.
POISONED := ./internal/value/... ./internal/query/aggregate ./internal/format/... ./internal/exec/... \
	./internal/testkit/sparktest ./stream

PYTHON := integration/scripts deploy/airflow internal/extension/python

# A pattern for the benchmarks to run, as in: make bench BENCH='Throughput|Nexmark'
BENCH ?= .

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

.PHONY: build demo tools test lint integration conformance soak bench dist clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ingest ./cmd/ingest

demo: build
	rm -rf examples/orders/out
	bin/ingest run examples/orders/job.yaml --finalize
	bin/ingest table cat examples/orders/out/sales

# What lint and integration need. Each also installs its own.
tools:
	$(INSTALL) lint $(FOR_INTEGRATION)

test:
	go test -vet=off ./...
	go test -vet=off -tags invariants $(POISONED)

lint:
	$(INSTALL) lint python
	go vet -tags integration ./...
	.tools/lint/bin/golangci-lint run ./...
	.tools/python/bin/ruff check --line-length 120 $(PYTHON)
	.tools/python/bin/mypy --strict --ignore-missing-imports $(PYTHON)

integration: build
	$(INSTALL) $(FOR_INTEGRATION)
	$(INTEGRATION) -timeout 18m -skip '^Test(Conformance|Soak|Bench)'

conformance: build
	$(INSTALL) $(SERVERS) spark_engine spark_formats spark_s3 java deploy airflow debezium gcs azurite clouds
	$(INTEGRATION) -timeout 2h -v -run '^TestConformance'

soak: build
	$(INSTALL) $(SERVERS) spark
	$(INTEGRATION) -timeout 3h -v -p 1 -run '^TestSoak'
	INGEST_TEST_SPILL=all go test -count=1 -timeout 1h ./stream/... ./internal/exec/...
	go test -count=1 -timeout 4h ./internal/testkit/simulation -run 'Schedules$$' \
		-schedules 100000 -pipelines 20000 -drawn 100000
	go test -count=1 ./internal/exec/operator -run WhatHasSpilled -seeds 50

bench: build
	$(INSTALL) $(SERVERS) spark peers flink java
	$(INTEGRATION) -timeout 2h -v -p 1 -run '^TestBench($(BENCH))'
	go test -count=1 ./internal/query/plan -run Width -stopwatch

dist:
	rm -rf $(DIST)
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=ingest-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '$(LDFLAGS)' -o $(DIST)/$$name/ingest ./cmd/ingest; \
		cp LICENSE README.md $(DIST)/$$name; \
		tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; \
		rm -r $(DIST)/$$name; \
	done
	cd $(DIST) && shasum -a 256 *.tar.gz > SHA256SUMS

clean:
	rm -rf bin dist examples/*/out
