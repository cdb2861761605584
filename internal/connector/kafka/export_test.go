package kafka

import (
	"time"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/spec"
)

// OpenImpatient is Open for a source that soon gives up on a stalled fetch.
func OpenImpatient(settings spec.Source, env source.Env) (source.Source, error) {
	opened, err := Open(settings, env)
	if err == nil {
		opened.(*kafka).patience = 200 * time.Millisecond
	}
	return opened, err
}
