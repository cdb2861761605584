package sink

import "fmt"

// Mark names the last batch that a job published. The zero Mark means none.
// Marks are compared for equality only: batches without output leave gaps.
type Mark struct {
	// Generation counts from 1, and grows with each reset.
	Generation int64
	// Batch counts from 0, and keeps counting through a reset.
	Batch int64
	// Attempt is random and positive. It tells apart two tries at one batch.
	Attempt int64
}

func (m Mark) String() string {
	if m == (Mark{}) {
		return "no batch"
	}
	return fmt.Sprintf("batch %d of generation %d (attempt %x)", m.Batch, m.Generation, m.Attempt)
}

// StagingPrefix starts the name of every file that the attempt puts in Config.Staging.
func (m Mark) StagingPrefix() string { return fmt.Sprintf("%020d-%016x", m.Batch, m.Attempt) }

// FencedError means that the sink's mark is not the one that the checkpoint expects.
type FencedError struct{ Found, Expected Mark }

func (e *FencedError) Error() string {
	return fmt.Sprintf("the sink holds %s of this job, but the checkpoint expects %s", e.Found, e.Expected)
}
