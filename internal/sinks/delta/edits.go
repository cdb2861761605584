package delta

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"regexp"
	"slices"
	"sync"

	"lakehouse.example/ingest/internal/format/deltachange"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/sinks/sink"
	"lakehouse.example/ingest/internal/value/keytable"
	"lakehouse.example/ingest/txlog"
)

// countEdits finds in the log the rows of a span that others have deleted or changed.
func (d *deltaSink) countEdits(ctx context.Context, head int64, rows *spanRows, c *sink.Contents) (err error) {
	var where string
	if rows.path != nil {
		if where, err = condition(d.columns, rows.Span); err != nil {
			return err
		}
	}
	c.HasHistory = true
	isReplaced := false
	for change, err := range d.changesBackFrom(ctx, head) {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			c.HasHistory = false
			return nil
		case err != nil:
			return err
		case change.ByJob():
			isReplaced = isReplaced || change.ReplacesAll() || covers(change.Range(), where)
			continue
		case change.Operation == txlog.OperationRestore:
			continue
		}
		edited, err := rows.editedBy(ctx, d.log, change)
		if err != nil {
			return err
		}
		c.Edited += edited
		if isReplaced {
			c.EditedBefore += edited
		}
	}
	return nil
}

// changesBackFrom yields the commits that remove rows, newest first. A stream's log is long, so it reads ahead.
func (d *deltaSink) changesBackFrom(ctx context.Context, head int64) iter.Seq2[*deltachange.Change, error] {
	const ahead = 32
	return func(yield func(*deltachange.Change, error) bool) {
		for newest := head; newest >= 0; newest -= ahead {
			count := min(ahead, newest+1)
			commits := make([]*txlog.Commit, count)
			errs := make([]error, count)
			var reading sync.WaitGroup
			for i := range count {
				reading.Go(func() { commits[i], errs[i] = d.log.Read(ctx, newest-i) })
			}
			reading.Wait()
			for i, commit := range commits {
				if errs[i] != nil {
					yield(nil, errs[i])
					return
				}
				if change := deltachange.Of(commit); change != nil && !yield(change, nil) {
					return
				}
			}
		}
	}
}

var conditionParts = regexp.MustCompile(`^(.*) >= \w+ '(.*)' AND .* < \w+ '(.*)'$`)

// covers reports whether one result of condition takes in all of another. Their times sort as text.
func covers(outer, inner string) bool {
	a := conditionParts.FindStringSubmatch(outer)
	b := conditionParts.FindStringSubmatch(inner)
	return a != nil && b != nil && a[1] == b[1] && a[2] <= b[2] && a[3] >= b[3]
}

// editedBy counts the span's rows that a change removed and did not put back as they were.
func (r *spanRows) editedBy(ctx context.Context, log *txlog.Log, change *deltachange.Change) (int64, error) {
	if err := change.FindStats(ctx, log); err != nil {
		return 0, err
	}
	if !slices.ContainsFunc(change.Removed, r.mayHold) {
		return 0, nil
	}
	if r.path != nil {
		edited, err := r.compare(ctx, change)
		if !isUnreadable(err) {
			return edited, err
		}
	}
	// Only the log is left to go by. It does not say which rows went, nor how many were changed in place.
	growth, err := change.Growth(ctx, log, r.folder)
	if isUnreadable(err) {
		return 1, nil
	}
	return max(-growth, 1), err
}

func isUnreadable(err error) bool { return errors.Is(err, fs.ErrNotExist) || failure.IsPermanent(err) }

func (r *spanRows) compare(ctx context.Context, change *deltachange.Change) (edited int64, err error) {
	copies := map[uint64]int64{}
	if err := r.eachHash(ctx, change.Removed, func(hash uint64) { copies[hash]++ }); err != nil {
		return 0, err
	}
	if err := r.eachHash(ctx, change.Added, func(hash uint64) { copies[hash]-- }); err != nil {
		return 0, err
	}
	for _, n := range copies {
		edited += max(n, 0)
	}
	return edited, nil
}

// eachHash visits a hash of each of the span's rows in files.
func (r *spanRows) eachHash(ctx context.Context, files []*txlog.Add, visit func(uint64)) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file *txlog.Add) bool { return !r.mayHold(file) })
	var keys keytable.Keys
	for chunk, err := range r.folder.Read(ctx, r.folder.Fields, files...) {
		if err != nil {
			return err
		}
		keys.Encode(chunk.Columns, chunk.Rows)
		for row := range chunk.Rows {
			if _, isWithin := r.locate(chunk.Columns[r.path[0]], row); isWithin {
				visit(keys.Hashes[row])
			}
		}
	}
	return nil
}
