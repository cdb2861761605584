package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/driver/pipeline"
	"lakehouse.example/ingest/internal/driver/record"
	"lakehouse.example/ingest/internal/exec/state"
	"lakehouse.example/ingest/internal/query/plan"
	"lakehouse.example/ingest/internal/report/progress"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/internal/spec"
)

// explain answers "why is my table empty, or stale?", the likeliest cause first.
func (s *inquiry) explain() (findings []string) {
	add := func(subject string, count int, texts ...string) {
		for _, text := range texts {
			if text != "" && count > 1 {
				text = subject + ": " + text
			}
			if text != "" {
				findings = append(findings, text)
			}
		}
	}
	if s.isPending && !s.isRunning {
		add("", 1, fmt.Sprintf("Batch %d is decided, and not yet in every sink. A run finishes it first.", s.BatchID))
	}
	for i, source := range s.Sources {
		add("Source "+source.Name, len(s.Sources), s.explainInput(i))
		add("Source "+source.Name, len(s.Sources), explainRecords(source)...)
	}
	for i, o := range s.Outputs {
		add("Output "+o.Name, len(s.Outputs), s.explainStart(i), s.explainOutput(i), s.explainWatermark(i))
	}
	add("", 1, s.explainRejects())
	return findings
}

// String says how much input waits.
func (l Lag) String() string {
	if l.Files > 0 {
		return fmt.Sprintf("%s (%s)", words.Count(l.Files, "file"), words.Size(l.Bytes))
	}
	return words.Count(l.Records, "record")
}

func (s *inquiry) explainInput(index int) string {
	source, lastInput := s.Sources[index], s.last.Sources[index].LastInput
	lastBatch, _ := time.Parse(time.RFC3339, s.LastBatch)
	silence, lag := s.now.Sub(lastBatch), source.Lag
	inputWaits := lag != nil && *lag != Lag{}
	// A batch that is under way may take as long as several before it.
	usual := s.job.Trigger.Interval + time.Duration(s.last.Progress.DurationMs.AddBatch)*time.Millisecond
	switch {
	case !s.last.Exists() && inputWaits && s.isRunning:
		return fmt.Sprintf("The job has not committed a batch yet. The source holds %s for it.", lag)
	case !s.last.Exists() && inputWaits:
		return fmt.Sprintf("The job has not committed a batch yet. The source holds %s for it; "+
			"start it with ingest run.", lag)
	case !s.last.Exists() && lag != nil:
		return fmt.Sprintf("The job has not committed a batch yet, and %s holds nothing for it to read.", source.Source)
	case !s.last.Exists():
		return "The job has not committed a batch yet."
	case inputWaits && !s.isRunning && silence > time.Minute+3*usual:
		return fmt.Sprintf("The job is behind by %s, and its last batch was %s ago. It seems not to be running; "+
			"start it with ingest run.", lag, words.About(silence))
	case inputWaits && source.WaitsFor != "":
		return fmt.Sprintf("Its %s wait until %s, which it is joined to, has caught up in event time.",
			lag, source.WaitsFor)
	case inputWaits:
		return fmt.Sprintf("The job is behind by %s. Its last batch was %s ago.", lag, words.About(silence))
	case lag != nil && !lastInput.IsZero():
		return fmt.Sprintf("The job has read all of its input. The last came %s ago.",
			words.About(s.now.Sub(lastInput)))
	case lag != nil:
		return "No input has arrived since the job's starting position."
	}
	return ""
}

// explainRecords says what has changed in a source's input.
func explainRecords(source SourceStatus) (findings []string) {
	const mostFiles = 10
	for _, name := range source.NullColumns {
		findings = append(findings, "The column "+name+" used to be filled, and has turned null. If its field was "+
			"renamed, declare the new one too, use coalesce, and backfill.")
	}
	if len(source.NewFields) > 0 {
		findings = append(findings, "The records have new fields, which the schema lacks: "+
			strings.Join(source.NewFields, ", ")+".")
	}
	if changed := source.ChangedFiles; len(changed) > 0 {
		findings = append(findings, fmt.Sprintf("%s changed after being read, and a file is read only once: %s. "+
			"Put new records in a new file, or backfill their times.",
			words.Count(int64(len(changed)), "file"), strings.Join(changed[:min(len(changed), mostFiles)], ", ")))
	}
	return findings
}

func (s *inquiry) explainStart(index int) string {
	switch o := s.Outputs[index]; {
	case o.IsCatchingUp:
		return "It is reading again what the job has read. The other outputs wait until it has caught up."
	case o.WithheldUpTo != "":
		return "It began in mid-stream, so it withholds the windows that an event up to " + o.WithheldUpTo +
			" could have fallen in. Once they have closed, ingest backfill writes them."
	}
	return ""
}

// heldBack names what an output waits to write, or is empty.
func (s *inquiry) heldBack(index int) string {
	clock := &s.last.Outputs[index].Clock
	switch {
	case s.job.Outputs[index].Mode != spec.Append || s.holders[index].settings == nil || clock.NextClose == state.Never:
		return ""
	case clock.Holder == plan.KindJoin || clock.Holder == plan.KindOver:
		return "row"
	default:
		return "window"
	}
}

func (s *inquiry) explainOutput(index int) string {
	rows, settings := s.Outputs[index].Rows, s.holders[index].settings
	switch {
	case rows.Written > 0:
		return ""
	case s.heldBack(index) == "window":
		return "Nothing is written yet because no window has closed: append mode writes a window once, " +
			"when the watermark passes its end. To see open windows, use output_mode: update."
	case s.heldBack(index) == "row":
		return "Nothing is written yet because no row is final: append mode writes a row once, " +
			"when the watermark shows that nothing can change it."
	case rows.Read == 0 || s.Outputs[index].WithheldUpTo != "":
		return ""
	case rows.Read == progress.Rejects(rows)+rows.Duplicate+rows.Tombstone:
		return "Nothing is written because every record was rejected, a duplicate or a tombstone."
	case settings != nil && settings.EmitAfter != "":
		return "Nothing is written: watermark.emit_after withholds the windows up to " + settings.EmitAfter + "."
	default:
		return fmt.Sprintf("Nothing is written because the query kept none of the %s read; "+
			"check its conditions and joins with ingest check.", words.Count(rows.Read, "record"))
	}
}

func (s *inquiry) explainWatermark(index int) string {
	o, clock, h := s.Outputs[index], &s.last.Outputs[index].Clock, s.holders[index]
	var text string
	switch s.heldBack(index) {
	case "":
		return ""
	case "window":
		text = "The next window ends at "
		if slices.ContainsFunc(s.last.Outputs[index].Steps, holdsRowsBack) {
			text = "With the time for which rows are held back before it, the next window is final at "
		}
	default:
		text = "The next row that is held back is final at "
	}
	text += fmt.Sprintf("%s, and the watermark is %s. ", o.NextWindowEnd, describeWatermark(clock.Watermark))
	if h.Watermark >= clock.NextClose {
		return text + "The job's next batch will close it."
	}
	if len(clock.Inputs) > 1 {
		text += h.name + " holds it back, since its watermark is the least. "
	}
	return text + h.explain(clock.NextClose)
}

func holdsRowsBack(step record.Step) bool {
	return step.Kind == plan.KindJoin || step.Kind == plan.KindOver
}

// explain says what must happen for the watermark to reach a time.
func (h holder) explain(due int64) string {
	needed := progress.FormatMicros(due + h.settings.Delay.Microseconds())
	latest := progress.FormatMicros(h.clock.Latest)
	switch reached, known := h.clock.Partitions[h.Partition]; {
	case h.Partition != "" && known:
		return fmt.Sprintf("Partition %s holds it back: it has a backlog, and has been read only up to the event time "+
			"%s. The window closes when that reaches %s.", h.Partition, progress.FormatMicros(reached), needed)
	case h.Partition != "":
		return fmt.Sprintf("Partition %s holds it back: it has a backlog, and has given no event time yet.",
			h.Partition)
	case h.ByClock:
		return fmt.Sprintf("The clock holds it back, since events are dated up to %s, in the future. "+
			"The window closes once the clock reaches %s.", latest, needed)
	}
	soFar := "the latest so far is dated " + latest
	if latest == "" {
		soFar = "none has been read so far"
	}
	text := fmt.Sprintf("It closes when an event dated %s or later is read (its end plus the delay of %s); %s. ",
		needed, words.Duration(*h.settings.Delay), soFar)
	if timeout := h.settings.IdleTimeout; timeout != nil {
		return text + fmt.Sprintf("After %s without input, the watermark follows the clock.", words.Duration(*timeout))
	}
	return text + "If the stream may go quiet, set watermark.idle_timeout; " +
		"if it has ended, run with --available-now --finalize."
}

func describeWatermark(watermark int64) string {
	return cmp.Or(progress.FormatMicros(watermark), "not set yet")
}

func (s *inquiry) explainRejects() string {
	var texts []string
	for _, o := range s.Outputs {
		rows := o.Rows
		var counts []string
		for i, n := range []int64{rows.Malformed, rows.Future, rows.Error, rows.Late} {
			if n > 0 {
				counts = append(counts, words.Number(n)+" "+string(pipeline.AllReasons[i]))
			}
		}
		subject := "The job"
		if len(s.Outputs) > 1 {
			subject = "The output " + o.Name
		}
		if len(counts) > 0 {
			texts = append(texts, fmt.Sprintf("%s rejected %s of %s: %s.", subject,
				words.Number(progress.Rejects(rows)), words.Count(rows.Read, "record"), strings.Join(counts, ", ")))
		}
	}
	if len(texts) == 0 {
		return ""
	}
	for _, batch := range slices.Backward(s.RecentBatches) {
		if len(batch.Rejected) > 0 {
			first := batch.Rejected[0]
			texts = append(texts, fmt.Sprintf("In batch %d, at %s: %s.", batch.BatchID, first.Position, first.Detail))
			break
		}
	}
	return strings.Join(texts, " ") + " See them all with: ingest table cat " + s.job.Rejects.Path
}
