package socket_test

import (
	"testing"

	"lakehouse.example/ingest/internal/connector/socket"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/testkit/sourcetest"
)

func TestASocketCannotBeReadAgain(t *testing.T) {
	sourcetest.New(t, socket.Open, spec.Source{Address: serve(t, "a\n")}).Again().Refuses("cannot be read again")
}
