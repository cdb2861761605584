package sink

import (
	"fmt"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/txlog"
)

// Mark names the last batch that a job published, to a sink of any type.
type Mark = txlog.Mark

// StagingPrefix starts the name of every file that an attempt puts in Config.Staging.
func StagingPrefix(m Mark) string { return fmt.Sprintf("%020d-%016x", m.Batch, m.Attempt) }

// FencedError means that the sink's mark is not the one that the checkpoint expects.
type FencedError struct{ Found, Expected Mark }

func (e *FencedError) Error() string {
	return fmt.Sprintf("the sink holds %s of this job, but the checkpoint expects %s", e.Found, e.Expected)
}

// CheckNoReset fails if the job's mark has gone on to another generation since a backfill began.
// The job then reads its input anew, and would write the backfill's rows a second time.
func CheckNoReset(began, now Mark) error {
	const firstGeneration = 1
	if now.Generation > max(began.Generation, firstGeneration) {
		return failure.Permanentf("the job was reset meanwhile, so nothing was changed; " +
			"let it catch up, and run the backfill again if it is still needed")
	}
	return nil
}

// ErrSpanChanged stops a backfill whose commit would remove rows that were written after it began.
var ErrSpanChanged = failure.Permanentf("rows of the range were written or deleted meanwhile, " +
	"so nothing was changed; run the backfill again")
