package sink

import (
	"encoding/json"
	"fmt"

	"lakehouse.example/ingest/internal/report/failure"
)

// Receipt is the receipt of a sink whose marks are void once its table or topic has been dropped.
func Receipt(m Mark) json.RawMessage { return fmt.Appendf(nil, `{"batch":%d}`, m.Batch) }

// CheckReceipt fails if the sink, which holds the mark found, has lost the batch of a [Receipt].
func CheckReceipt(since json.RawMessage, found Mark, sinkName string) error {
	if len(since) == 0 {
		return nil
	}
	var receipt struct{ Batch *int64 }
	const startOver = "run `ingest reset` to start the job over"
	switch err := json.Unmarshal(since, &receipt); {
	case err != nil || receipt.Batch == nil:
		return failure.Permanentf("the checkpoint was written for another type of sink; change sink.type back, or %s",
			startOver)
	case found == Mark{}:
		return failure.Permanentf("%s is not the one that this job wrote up to batch %d: "+
			"it was dropped or created again, its mark was deleted, "+
			"or the job now names another. Put it back, or %s", sinkName, *receipt.Batch, startOver)
	case found.Batch < *receipt.Batch:
		return failure.Permanentf("%s holds %s, but this job wrote up to batch %d: "+
			"it was restored from an older copy, so rows are missing; %s",
			sinkName, found, *receipt.Batch, startOver)
	}
	return nil
}
