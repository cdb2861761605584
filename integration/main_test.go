//go:build integration

// Package integration tests the built binary against real servers and other engines.
package integration

import (
	"os"
	"testing"

	"lakehouse.example/ingest/integration/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
