package table

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/txlog"
)

// remover takes out of a table the rows that a batch replaces. It remembers what
// it found in each file, so that a plan which lost a race is mended by reading
// only the newer files. Starting over, it might never get in beside a busy stream.
type remover struct {
	writer *Writer
	batch  staged

	// to is the table for which the rest holds. keys is replaced, if the batch goes by key.
	to       target
	replaced rowSet
	keys     *keySet
	found    map[*txlog.Add]*finding
	// rests holds, for each file that was rewritten, the files with its other rows.
	rests map[*txlog.Add][]*txlog.Add

	// These serve one plan only: files that got a deletion vector, and other files that were written.
	marked, written []*txlog.Add
	// isRestaged is set if the plan adds copies of the batch's files in their place.
	isRestaged bool
}

// plan adds to tx what it must read, remove and rewrite in base.
func (r *remover) plan(ctx context.Context, base *txlog.Snapshot, to target, tx *txlog.Transaction) error {
	tx.KeepsRowIDs = true
	if r.batch.replacesAll() {
		tx.Reads, tx.Remove = anyFile, slices.Collect(base.Files())
		return nil
	}
	r.discardPlan(ctx)
	if err := r.aim(ctx, to); err != nil {
		return err
	}
	tx.Reads = r.replaced.mayMatch
	found, err := r.search(ctx, base)
	if err != nil || len(found) == 0 {
		return err
	}
	if r.batch.Mode == Merge && to.folder.TracksRows() {
		if tx.Add, err = r.inheritRowIDs(ctx, found); err != nil {
			return err
		}
	}
	if to.hasChangeFeed() {
		if tx.Changes, err = r.writeFeed(ctx, found); err != nil {
			return err
		}
	}
	return r.takeOut(ctx, found, tx)
}

// aim starts afresh if the table is not the one of the last plan.
func (r *remover) aim(ctx context.Context, to target) (err error) {
	if r.found != nil && reflect.DeepEqual(to.definition, r.to.definition) {
		return nil
	}
	r.discard(ctx)
	if r.batch.isKeyed() {
		r.keys, err = r.writer.replacedKeys(ctx, to, r.batch)
		r.replaced = r.keys
	} else {
		r.replaced, err = newCondition(r.batch.Where, to.folder.Layout)
	}
	if err == nil {
		r.to, r.found, r.rests = to, map[*txlog.Add]*finding{}, map[*txlog.Add][]*txlog.Add{}
	}
	return err
}

// search returns the files of base that hold replaced rows.
func (r *remover) search(ctx context.Context, base *txlog.Snapshot) (matched []*finding, err error) {
	var candidates, unknown []*txlog.Add
	for file := range base.Files() {
		if !r.replaced.mayMatch(file) {
			continue
		}
		candidates = append(candidates, file)
		if r.found[file] == nil {
			unknown = append(unknown, file)
		}
	}
	findings, err := findAll(ctx, r.to.folder, r.replaced, unknown)
	if err != nil {
		return nil, err
	}
	known := r.found
	for _, found := range findings {
		known[found.file] = found
	}
	r.found = make(map[*txlog.Add]*finding, len(candidates))
	for _, file := range candidates {
		r.found[file] = known[file]
		if !known[file].rows.IsEmpty() {
			matched = append(matched, known[file])
		}
	}
	maps.DeleteFunc(r.rests, func(file *txlog.Add, rest []*txlog.Add) bool {
		if r.found[file] == nil {
			r.to.folder.Discard(ctx, rest)
		}
		return r.found[file] == nil
	})
	return matched, nil
}

// takeOut removes each file, and puts back its other rows: by a deletion vector, or in new files.
func (r *remover) takeOut(ctx context.Context, found []*finding, tx *txlog.Transaction) (err error) {
	var markings []datafile.Marking
	for _, f := range found {
		tx.Remove = append(tx.Remove, f.file)
		switch {
		case f.isWholeFile():
		case r.to.allowsVectors() && !r.batch.RewritesFiles:
			deleted := f.deleted.Clone()
			deleted.Or(f.rows)
			markings = append(markings, datafile.Marking{File: f.file, Deleted: deleted, Rows: f.stored})
		default:
			rest, err := r.restOf(ctx, f)
			if err != nil {
				return err
			}
			tx.Add = append(tx.Add, rest...)
		}
	}
	r.marked, err = r.to.folder.Mark(ctx, markings)
	tx.Add = append(tx.Add, r.marked...)
	return err
}

func (r *remover) restOf(ctx context.Context, f *finding) ([]*txlog.Add, error) {
	if rest, isWritten := r.rests[f.file]; isWritten {
		return rest, nil
	}
	rest, err := r.to.folder.Rewrite(ctx, r.format(), r.newStem(), []*txlog.Add{f.file}, datafile.Without(f.rows))
	if err == nil {
		r.rests[f.file] = rest
	}
	return rest, err
}

func (r *remover) format() datafile.Format { return r.writer.options.format() }

func (r *remover) newStem() string { return datafile.NewStem(r.batch.Stream, r.batch.Mark) }

// keep gives up the files that were written to a commit that may hold them.
func (r *remover) keep() { r.found, r.rests, r.marked, r.written = nil, nil, nil, nil }

// discard deletes the files that were written and not kept.
func (r *remover) discard(ctx context.Context) {
	r.discardPlan(ctx)
	for _, rest := range r.rests {
		r.to.folder.Discard(ctx, rest)
	}
	r.found, r.rests = nil, nil
}

func (r *remover) discardPlan(ctx context.Context) {
	if r.to.folder != nil {
		r.to.folder.DiscardVectors(ctx, r.marked)
		r.to.folder.Discard(ctx, r.written)
	}
	r.marked, r.written, r.isRestaged = nil, nil, false
}
