package txlog

import (
	"fmt"
	"strings"
)

// Mark names the last batch that a stream committed. The zero Mark means none. A table stores it as three Txn actions.
// Marks are compared for equality only: batches without output leave gaps.
type Mark struct {
	// Generation counts from 1, and grows when the stream starts over.
	Generation int64 `json:"generation"`
	// Batch counts from 0, and keeps counting through a new generation.
	Batch int64 `json:"batch"`
	// Attempt is random and positive. It tells apart two tries at one batch.
	Attempt int64 `json:"attempt"`
}

func (m Mark) String() string {
	if m == (Mark{}) {
		return "no batch"
	}
	return fmt.Sprintf("batch %d of generation %d (attempt %x)", m.Batch, m.Generation, m.Attempt)
}

// The app ids of a mark are these prefixes, each followed by the stream's name.
const (
	batchApp      = "ingest:"
	generationApp = "ingest.generation:"
	attemptApp    = "ingest.attempt:"
)

// Txns returns the actions that make m the mark of a stream.
func (m Mark) Txns(stream string) []Txn {
	return []Txn{
		{AppID: batchApp + stream, Version: m.Batch},
		{AppID: generationApp + stream, Version: m.Generation},
		{AppID: attemptApp + stream, Version: m.Attempt},
	}
}

// Mark returns a stream's mark.
func (s *Snapshot) Mark(stream string) Mark {
	generation, _ := s.txns.Get(generationApp + stream)
	batch, _ := s.txns.Get(batchApp + stream)
	attempt, _ := s.txns.Get(attemptApp + stream)
	return Mark{Generation: generation.Version, Batch: batch.Version, Attempt: attempt.Version}
}

// Streams returns, sorted, the names of the streams that have a mark.
func (s *Snapshot) Streams() []string {
	var streams []string
	for txn := range values(s.txns) {
		if stream, ok := strings.CutPrefix(txn.AppID, batchApp); ok {
			streams = append(streams, stream)
		}
	}
	return streams
}
