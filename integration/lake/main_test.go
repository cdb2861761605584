//go:build integration

// Package lake tests Delta tables through the built binary, against other engines and a real S3 server.
package lake

import (
	"os"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
