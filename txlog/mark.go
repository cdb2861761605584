package txlog

import "strings"

// Mark names the last batch that a stream committed. The zero Mark means none.
// It is stored as three Txn actions.
type Mark struct {
	// Generation grows when the stream starts over, and Batch with each batch.
	Generation, Batch int64
	// Attempt tells apart two tries at one batch.
	Attempt int64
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
