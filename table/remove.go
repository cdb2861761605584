package table

import (
	"context"
	"reflect"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/format/deltaschema"
	"lakehouse.example/ingest/txlog"
)

// remover takes out of a table the rows that a batch replaces. It remembers what
// it found in each file, so that a plan which lost a race is mended by reading
// only the newer files. Starting over, it might never get in beside a busy stream.
type remover struct {
	batch  staged
	format datafile.Format

	// to is the table for which replaced and found hold.
	to       target
	replaced rowSet
	found    map[*txlog.Add]finding
}

// finding says whether a file holds replaced rows. If so, rest holds its others.
type finding struct {
	matched bool
	rest    []*txlog.Add
}

// plan adds to tx what it must read, remove and rewrite in base.
func (r *remover) plan(ctx context.Context, base *txlog.Snapshot, to target, tx *txlog.Transaction) error {
	if r.batch.replacesAll() {
		tx.Reads, tx.Remove = anyFile, slices.Collect(base.Files())
		return nil
	}
	if err := r.aim(ctx, to); err != nil {
		return err
	}
	for file, found := range r.found {
		if !base.Has(file) {
			to.folder.Discard(ctx, found.rest)
			delete(r.found, file)
		}
	}
	tx.Reads = r.replaced.mayMatch
	for file := range base.Files() {
		if !r.replaced.mayMatch(file) {
			continue
		}
		found, err := r.examine(ctx, file)
		if err != nil {
			return err
		}
		if found.matched {
			tx.Remove, tx.Add = append(tx.Remove, file), append(tx.Add, found.rest...)
		}
	}
	return nil
}

// aim starts afresh if the table is not the one of the last plan.
func (r *remover) aim(ctx context.Context, to target) (err error) {
	if r.found != nil && reflect.DeepEqual(to.Metadata, r.to.Metadata) {
		return nil
	}
	r.discard(ctx)
	if r.batch.isKeyed() {
		r.replaced, err = replacedKeys(ctx, to, r.batch)
	} else {
		r.replaced, err = newCondition(r.batch.Where, to.folder.Layout)
	}
	if err == nil {
		r.to, r.found = to, map[*txlog.Add]finding{}
	}
	return err
}

func (r *remover) examine(ctx context.Context, file *txlog.Add) (finding, error) {
	if found, known := r.found[file]; known {
		return found, nil
	}
	matched, others, err := survey(ctx, r.to.folder, file, r.replaced)
	found := finding{matched: matched}
	if err == nil && matched && others {
		stem := datafile.NewStem(r.batch.Stream, r.batch.Mark)
		found.rest, err = r.to.folder.Rewrite(ctx, r.format, stem, []*txlog.Add{file}, without(r.replaced))
	}
	if err == nil {
		r.found[file] = found
	}
	return found, err
}

// keep gives up the rewritten files to a commit that may hold them.
func (r *remover) keep() { r.found = nil }

// discard deletes the rewritten files that were not kept.
func (r *remover) discard(ctx context.Context) {
	for _, found := range r.found {
		r.to.folder.Discard(ctx, found.rest)
	}
	r.found = nil
}

// survey reads as little of a file as shows whether it has rows in set, and rows outside it.
func survey(
	ctx context.Context, folder *datafile.Folder, file *txlog.Add, set rowSet,
) (inside, outside bool, err error) {
	indexes, matches := set.columns(), set.matcher()
	for chunk, err := range folder.Read(ctx, deltaschema.Pick(folder.Fields, indexes), file) {
		if err != nil {
			return false, false, err
		}
		match, err := matches(spread(chunk.Columns, indexes), chunk.Rows)
		if err != nil {
			return false, false, err
		}
		for row := range chunk.Rows {
			matched := match(row)
			inside, outside = inside || matched, outside || !matched
			if inside && outside {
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
