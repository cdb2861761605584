//go:build integration

package sinks

import (
	"testing"

	"lakehouse.example/ingest/internal/testkit/sinktest"
)

func TestContract(t *testing.T) {
	for _, kind := range everyKind {
		t.Run(kind.name, func(t *testing.T) { sinktest.Run(t, kind.sinkType, kind.newTarget) })
	}
}
