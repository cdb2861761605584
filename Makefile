export CGO_ENABLED := 0
# No test may look for a real AWS account.
export AWS_EC2_METADATA_DISABLED := true

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X main.release=$(VERSION)
INSTALL := integration/tools/install.sh
SERVERS := python minio kafka postgres mysql pgbouncer
INTEGRATION := go test -tags integration -count=1 ./integration/...

.PHONY: build demo test lint integration conformance soak bench clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ingest ./cmd/ingest

demo: build
	rm -rf examples/orders/out
	bin/ingest run examples/orders/job.yaml --finalize
	bin/ingest table cat examples/orders/out/sales

test:
	go test ./...

lint:
	$(INSTALL) lint python
	go vet -tags integration ./...
	.tools/lint/bin/golangci-lint run ./...
	.tools/python/bin/ruff check --line-length 120 integration/scripts
	.tools/python/bin/mypy --strict --ignore-missing-imports integration/scripts

integration: build
	$(INSTALL) $(SERVERS) spark
	$(INTEGRATION) -timeout 15m -skip '^Test(Conformance|Soak|Bench)'

conformance: build
	$(INSTALL) $(SERVERS) spark java
	$(INTEGRATION) -timeout 2h -v -run '^TestConformance'

soak: build
	$(INSTALL) $(SERVERS)
	$(INTEGRATION) -timeout 1h -v -run '^TestSoak'

bench: build
	$(INSTALL) $(SERVERS) spark
	$(INTEGRATION) -timeout 2h -v -p 1 -run '^TestBench'

clean:
	rm -rf bin dist examples/*/out
