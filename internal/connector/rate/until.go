package rate

import (
	"encoding/json"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
)

// resumeUntil takes the schedule of the reading that is to be caught up with, so that rows get the times it gave them.
func (s *rate) resumeUntil(from source.Start) error {
	until, own := position{RowsPerSecond: s.rowsPerSecond}, position{}
	isValid := (from.Until.Offset == nil || json.Unmarshal(from.Until.Offset, &until) == nil) &&
		(from.Offset == nil || json.Unmarshal(from.Offset, &own) == nil)
	if !isValid || until.RowsPerSecond < 1 {
		return failure.Permanentf("the checkpoint's position is not that of a rate source")
	}
	s.at, s.until = until, until.Next
	s.at.Next = own.Next
	return nil
}
