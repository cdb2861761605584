package repair

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/report/words"
	"lakehouse.example/ingest/sinks"
)

// Backfill is a range that has been recomputed, and is about to replace the sink's.
type Backfill struct {
	Inputs []Input
	// Old is what the sink holds.
	Old sinks.Contents
	// Rows would be put back. Sum adds up their count(*), if the query has one and Old has its sum.
	Rows, Sum int64
	// Rejected counts the records of the range that the query leaves out.
	Rejected int64
	// Aggregates says that a row stands for many records, and Overwrites that a row may replace another by key.
	Aggregates, Overwrites bool
	// Written counts the rows that the job has added to the sink, or is Uncounted if it has also replaced some.
	Written int64
}

// Input is one source of a Backfill. Survey is nil if it has no event time of its own, and Loss is then all that is
// known.
type Input struct {
	Survey  *Survey
	Loss    Loss
	History History
}

// Concerns are the reasons not to go on with a command.
type Concerns struct {
	// Losses cannot be undone from the source. They take --force.
	Losses []string
	// Questions are about what the user may well intend. They take a yes.
	Questions []string
}

// Settle fails unless the user accepts every concern. ask may be nil.
func (c Concerns) Settle(force bool, ask func(questions []string) error) error {
	all := strings.Join(slices.Concat(c.Losses, c.Questions), "\n")
	switch {
	case force || all == "":
		return nil
	case len(c.Losses) == 0 && ask != nil:
		return ask(c.Questions)
	default:
		return failure.Permanentf("%s\nNothing was changed. To go on all the same, add --force", all)
	}
}

func (c *Concerns) lose(format string, args ...any) {
	c.Losses = append(c.Losses, fmt.Sprintf(format, args...))
}

func (c *Concerns) ask(format string, args ...any) {
	c.Questions = append(c.Questions, fmt.Sprintf(format, args...))
}

// Concerns weighs what would be removed against what would be put back.
func (b Backfill) Concerns() Concerns {
	var c Concerns
	mayHoldRange := func(in Input) bool { return in.Survey == nil || in.Survey.within.count > 0 }
	if !slices.ContainsFunc(b.Inputs, mayHoldRange) {
		c.lose("the source holds no record of that range, so the backfill would only delete rows")
	}
	doubts := int64(0)
	for _, in := range b.Inputs {
		if in.Survey != nil {
			doubts += in.Survey.doubts
			b.weighMoves(&c, in.Survey.moves)
		}
		if len(c.Losses) == 0 {
			b.weighLoss(&c, in)
		}
	}
	if b.Old.Undated > 0 {
		c.lose("%s of the sink lack the time by which a range is found, so they would stay beside their new copies; "+
			"write the table again with ingest reset --truncate-output", words.Count(b.Old.Undated, "row"))
	}
	if b.Rows < b.Old.Rows {
		c.ask("the range would lose %s: the sink holds %s, and the query now gives %s",
			words.Count(b.Old.Rows-b.Rows, "row"), words.Number(b.Old.Rows), words.Number(b.Rows))
	}
	b.weighRejects(&c)
	b.weighEdits(&c)
	before, after, isCounted := b.records()
	if doubts > 0 && (!isCounted || before != after) {
		c.ask("%s came more than watermark.delay from another with the same dedupe key, in batches that the "+
			"checkpoint no longer describes; "+
			"the backfill may keep some that the job dropped, or drop some that it kept",
			words.Count(doubts, "record"))
	}
	return c
}

// history is for the counts of rejects, which are the output's and so the same in each input.
func (b Backfill) history() History { return b.Inputs[0].History }

// records returns how many records are behind the old rows and the new ones, if the rows show that.
func (b Backfill) records() (before, after int64, isCounted bool) {
	switch {
	case b.Overwrites:
	case !b.Aggregates:
		return b.Old.Rows, b.Rows, true
	case b.Old.HasSum:
		return b.Old.Sum, b.Sum, true
	}
	return b.Old.Rows, b.Rows, false
}

func (b Backfill) weighLoss(c *Concerns, in Input) {
	v := in.Survey
	if v == nil {
		v = &Survey{loss: in.Loss}
		if in.Loss.Any() {
			v.reach = possible
		}
	}
	before, after, isCounted := b.records()
	mayHaveLost := v.loss.Any() || v.loss.Trimmed || v.hasSkips || in.History.Partial
	// A record that the job rejected could take the place of a lost one in the count.
	isCleared := isCounted && after == before && in.History.Rejected == 0
	const wayOn = "put them back, or choose another range"
	switch {
	case !mayHaveLost || isCleared:
	case after < before:
		c.lose("%s, and the range would count %s where it has %s; %s",
			v.loss, words.Number(after), words.Number(before), wayOn)
	case v.reach == likely:
		c.lose("%s, from in or near the range; %s", v.loss, wayOn)
	case v.reach == possible && !isCounted:
		c.lose("%s, and the output has no count(*) to show that none was of the range", v.loss)
	}
}

func (b Backfill) weighMoves(c *Concerns, m moves) {
	const edit = "the event time was edited (by watermark, timezone or a time's format) after rows were written"
	const rebuild = "write the table again with ingest reset --truncate-output"
	switch {
	case m.untraced != nil:
		c.lose("%s, and their old times cannot be found (%v), so rows may be lost at one edge of the range "+
			"and doubled at the other; %s", edit, m.untraced, rebuild)
	case m.lost+m.doubled > 0:
		wayOn := rebuild
		if !b.Aggregates {
			wayOn = fmt.Sprintf("backfill them all at once with --from %s --to %s, or %s",
				formatSecond(m.times.earliest, 0), formatSecond(m.times.latest, time.Second), rebuild)
		}
		c.lose("%s, so at the edges of this range %s would be lost and %s doubled; %s",
			edit, words.Count(m.lost, "record"), words.Number(m.doubled), wayOn)
	}
}

func formatSecond(micros int64, later time.Duration) string {
	return time.UnixMicro(micros).Add(later).UTC().Format(time.RFC3339)
}

// weighRejects notices records that the job took and the edited one does not. A group that loses some stays one row.
func (b Backfill) weighRejects(c *Concerns) {
	before, after, isCounted := b.records()
	if b.Rows < b.Old.Rows || isCounted && after >= before {
		return
	}
	if earlier := b.history().Rejected - b.history().Late; b.Rejected > earlier {
		c.ask("the job as it is now rejects %s of the range, where its runs rejected %s in all",
			words.Count(b.Rejected, "record"), words.Number(earlier))
	}
}

func (b Backfill) weighEdits(c *Concerns) {
	const undone = "the backfill would write them again as the query gives them"
	surplus := b.Rows - b.Old.Rows
	edited := b.Old.Edited
	if surplus <= 0 {
		edited -= b.Old.EditedBefore
	}
	switch {
	case edited > 0:
		c.ask("others have deleted or changed %s of the range; %s", words.Count(edited, "row"), undone)
	case b.Old.HasHistory || surplus <= 0:
	case b.Written > b.Old.Total:
		c.ask("others have deleted %s of the sink, and the range would gain %s; %s",
			words.Count(b.Written-b.Old.Total, "row"), words.Number(surplus), undone)
	case b.Written == Uncounted && surplus > b.history().Rejected:
		c.ask("the range would gain %s, which others may have deleted; %s", words.Count(surplus, "row"), undone)
	}
}
