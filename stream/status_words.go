package stream

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/exec/operator"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/spec"
)

// explain answers "why is my table empty, or stale?", the likeliest cause first.
func (s *inquiry) explain() []string {
	findings := []string{s.explainInput(), s.explainOutput(), s.explainWatermark(), s.explainRejects()}
	return slices.DeleteFunc(findings, func(finding string) bool { return finding == "" })
}

// String says how much input waits.
func (l Lag) String() string {
	if l.Files > 0 {
		return fmt.Sprintf("%s (%s)", words.Count(l.Files, "file"), words.Size(l.Bytes))
	}
	return words.Count(l.Records, "record")
}

func (s *inquiry) inputWaits() bool { return s.Lag != nil && *s.Lag != Lag{} }

func (s *inquiry) explainInput() string {
	lastBatch, _ := time.Parse(time.RFC3339, s.LastBatch)
	silence := s.now.Sub(lastBatch)
	// A batch that is under way may take as long as several before it.
	overdue := silence > time.Minute+3*(s.job.Trigger.Interval+time.Duration(s.last.Progress.DurationMs.AddBatch)*time.Millisecond)
	switch {
	case !s.last.exists() && s.inputWaits():
		return fmt.Sprintf("The job has not committed a batch yet. The source holds %s for it; start it with ingest run.", s.Lag)
	case !s.last.exists() && s.Lag != nil:
		return fmt.Sprintf("The job has not committed a batch yet, and %s holds nothing for it to read.", s.Source)
	case !s.last.exists():
		return "The job has not committed a batch yet."
	case s.inputWaits() && overdue:
		return fmt.Sprintf("The job is behind by %s, and its last batch was %s ago. It seems not to be running; start it with ingest run.", s.Lag, words.About(silence))
	case s.inputWaits():
		return fmt.Sprintf("The job is behind by %s. Its last batch was %s ago.", s.Lag, words.About(silence))
	case s.Lag != nil && !s.last.Clock.LastInput.IsZero():
		return fmt.Sprintf("The job has read all of its input. The last came %s ago.", words.About(s.now.Sub(s.last.Clock.LastInput)))
	case s.Lag != nil:
		return "No input has arrived since the job's starting position."
	}
	return ""
}

func (s *inquiry) waitsForWindows() bool {
	return s.job.OutputMode == spec.Append && s.job.Watermark != nil && s.last.Clock.NextClose != operator.Never
}

func (s *inquiry) explainOutput() string {
	rows := s.Rows
	switch {
	case s.waitsForWindows() && rows.Written == 0:
		return "Nothing is written yet because no window has closed: append mode writes a window once, when the watermark passes its end. " +
			"To see open windows, use output_mode: update."
	case rows.Read == 0 || rows.Written > 0:
		return ""
	case rows.Read == rows.rejected()+rows.Duplicate+rows.Tombstone:
		return "Nothing is written because every record was rejected, a duplicate or a tombstone."
	case s.job.Watermark != nil && s.job.Watermark.EmitAfter != "":
		return "Nothing is written: watermark.emit_after withholds the windows up to " + s.job.Watermark.EmitAfter + "."
	default:
		return fmt.Sprintf("Nothing is written because the query kept none of the %s read; check its conditions and joins with ingest check.", words.Count(rows.Read, "record"))
	}
}

func (s *inquiry) explainWatermark() string {
	if !s.waitsForWindows() {
		return ""
	}
	c, settings := &s.last.Clock, s.job.Watermark
	needed := formatMicros(c.NextClose + settings.Delay.Microseconds())
	text := fmt.Sprintf("The next window ends at %s, and the watermark is %s. ", s.NextWindowEnd, describeWatermark(c.Watermark))
	switch latest, known := c.Partitions[s.limit.partition]; {
	case s.limit.watermark >= c.NextClose:
		return text + "The job's next batch will close it."
	case s.limit.partition != "" && known:
		return text + fmt.Sprintf("Partition %s holds it back: it has a backlog, and has been read only up to the event time %s. The window closes when that reaches %s.",
			s.limit.partition, formatMicros(latest), needed)
	case s.limit.partition != "":
		return text + fmt.Sprintf("Partition %s holds it back: it has a backlog, and has given no event time yet.", s.limit.partition)
	case s.limit.byClock:
		return text + fmt.Sprintf("The clock holds it back, since events are dated up to %s, in the future. The window closes once the clock reaches %s.", s.LatestEventTime, needed)
	}
	text += fmt.Sprintf("It closes when an event dated %s or later is read (its end plus the delay of %s); the latest so far is dated %s. ",
		needed, words.Duration(*settings.Delay), s.LatestEventTime)
	if settings.IdleTimeout != nil {
		return text + fmt.Sprintf("After %s without input, the watermark follows the clock.", words.Duration(*settings.IdleTimeout))
	}
	return text + "If the stream may go quiet, set watermark.idle_timeout; if it has ended, run with --available-now --finalize."
}

func (s *inquiry) explainRejects() string {
	rows := s.Rows
	if rows.rejected() == 0 {
		return ""
	}
	var counts []string
	for i, n := range []int64{rows.Malformed, rows.Future, rows.Error, rows.Late} {
		if n > 0 {
			counts = append(counts, words.Number(n)+" "+string(allReasons[i]))
		}
	}
	text := fmt.Sprintf("The job rejected %s of %s: %s.", words.Number(rows.rejected()), words.Count(rows.Read, "record"), strings.Join(counts, ", "))
	var newest string
	for _, batch := range s.RecentBatches {
		if len(batch.Rejected) > 0 {
			newest = fmt.Sprintf(" In batch %d, at %s: %s.", batch.BatchID, batch.Rejected[0].Position, batch.Rejected[0].Detail)
		}
	}
	return text + newest + " See them all with: ingest table cat " + s.job.Rejects.Path
}
