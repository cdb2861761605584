package table

import (
	"context"
	"slices"

	"lakehouse.example/ingest/internal/datafile"
	"lakehouse.example/ingest/internal/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// planRemovals makes tx take out of base the rows that a batch replaces.
func (w *Writer) planRemovals(ctx context.Context, base *txlog.Snapshot, to target, s staged, tx *txlog.Transaction) (err error) {
	if s.Mode == Append {
		return nil
	}
	if err := to.checkRewrites(s.Where != ""); err != nil {
		return w.explain(err)
	}
	var replaced rowSet
	switch {
	case s.Mode == Merge:
		replaced, err = readKeys(ctx, to.folder, to.key, s.Files)
	case s.Where != "":
		replaced, err = newCondition(s.Where, to.folder.Layout)
	default:
		tx.Reads, tx.Remove = anyFile, slices.Collect(base.Files())
		return nil
	}
	if err != nil {
		return err
	}
	tx.Reads = replaced.mayMatch
	for file := range base.Files() {
		if !replaced.mayMatch(file) {
			continue
		}
		matched, others, err := survey(ctx, to.folder, file, replaced)
		if err == nil && matched && others {
			var rest []*txlog.Add
			rest, err = to.folder.Rewrite(ctx, w.options.format(), datafile.NewStem(s.Stream, s.Mark), []*txlog.Add{file}, without(replaced))
			tx.Add = append(tx.Add, rest...)
		}
		if err != nil {
			to.folder.Discard(ctx, tx.Add[len(s.Files):])
			return err
		}
		if matched {
			tx.Remove = append(tx.Remove, file)
		}
	}
	return nil
}

// survey reads as little of a file as shows whether it has rows in set, and rows outside it.
func survey(ctx context.Context, folder *datafile.Folder, file *txlog.Add, set rowSet) (inside, outside bool, err error) {
	places, matches := set.columns(), set.matcher()
	for chunk, err := range folder.Read(ctx, file, deltaschema.Pick(folder.Fields, places)) {
		if err != nil {
			return false, false, err
		}
		match, err := matches(spread(chunk.Columns, places), chunk.Rows)
		if err != nil {
			return false, false, err
		}
		for row := range chunk.Rows {
			matched := match(row)
			if inside, outside = inside || matched, outside || !matched; inside && outside {
				return true, true, nil
			}
		}
	}
	return inside, outside, nil
}

func without(set rowSet) datafile.Filter {
	matches := set.matcher()
	return func(chunk datafile.Chunk) (func(int) bool, error) {
		match, err := matches(chunk.Columns, chunk.Rows)
		return func(row int) bool { return !match(row) }, err
	}
}
