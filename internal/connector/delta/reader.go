package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/format/datafile"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
	"lakehouse.example/ingest/txlog"
)

// feed yields the chunks of a range's files, in order, to whichever reader claims next.
type feed struct {
	folder       *datafile.Folder
	wanted, data []schema.Field
	undeclared   []string
	next         func() (piece, error, bool)
	stop         func()
	cancel       context.CancelFunc
}

type piece struct {
	datafile.Chunk
	origin
	work int64
}

// origin is what the rows of a piece have in their metadata columns.
type origin struct {
	file, changeType string
	committed        int64
}

func (o origin) fill(name string, v *column.Vector, rows int) {
	for v.Len < rows {
		switch name {
		case fileColumn:
			v.AppendString(o.file)
		case spec.ChangeType:
			v.AppendString(o.changeType)
		case spec.ChangeTime:
			v.AppendInt(o.committed)
		default:
			v.AppendNulls(rows)
		}
	}
}

func newFeed(ctx context.Context, s *deltaSource, files []input) *feed {
	f := &feed{folder: s.folder, wanted: s.start.Wanted, data: s.data(), undeclared: s.undeclared}
	// The reading outlives Plan. A Claim passes on the end of its own context.
	ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if len(files) > 0 {
		f.next, f.stop = iter.Pull2(f.pieces(ctx, files))
	}
	return f
}

func (f *feed) close() {
	f.cancel()
	if f.stop != nil {
		f.stop()
	}
}

func (f *feed) pieces(ctx context.Context, inputs []input) iter.Seq2[piece, error] {
	return func(yield func(piece, error) bool) {
		for more := true; more && len(inputs) > 0; {
			plain := slices.IndexFunc(inputs, func(in input) bool { return in.difference != nil })
			switch {
			case plain == 0:
				more, inputs = f.yieldDifference(ctx, inputs[0], yield), inputs[1:]
			case plain > 0:
				more, inputs = f.yieldFiles(ctx, inputs[:plain], yield), inputs[plain:]
			default:
				more, inputs = f.yieldFiles(ctx, inputs, yield), nil
			}
		}
	}
}

// yieldFiles reports whether reading goes on.
func (f *feed) yieldFiles(ctx context.Context, inputs []input, yield func(piece, error) bool) bool {
	files := make([]*txlog.Add, len(inputs))
	for i, in := range inputs {
		files[i] = in.Add
	}
	for file, err := range f.folder.OpenEach(ctx, files) {
		in := inputs[0]
		inputs = inputs[1:]
		if err != nil {
			yield(piece{}, f.explain(in, err))
			return false
		}
		name := file.Name()
		bytesPerRow := float64(in.Size) / float64(max(1, file.Rows()))
		for chunk, err := range file.Read(f.data) {
			next := piece{chunk, origin{name, in.changeType, in.committed}, int64(bytesPerRow * float64(chunk.Rows))}
			if !yield(next, f.explain(in, err)) || err != nil {
				return false
			}
		}
	}
	return true
}

// yieldDifference reports whether reading goes on.
func (f *feed) yieldDifference(ctx context.Context, in input, yield func(piece, error) bool) bool {
	work := in.Size
	for changes, err := range in.difference.Read(ctx) {
		if err != nil {
			yield(piece{}, f.explain(in, err))
			return false
		}
		next := piece{changes.Chunk.Chunk, origin{changes.Name, spec.Upserted, in.committed}, work}
		next.Columns = source.Project(f.folder.Fields, next.Columns, next.Rows, f.data)
		work = 0
		if changes.AreDeletes {
			next.changeType = spec.Deleted
		}
		if !yield(next, nil) {
			return false
		}
	}
	return true
}

func (f *feed) explain(in input, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("version %d of %s cannot be read: %w; %s", in.version, f.folder, err, startOver)
	}
	return err
}

type reader struct {
	feed *feed
	origin
	positions []int64
	block     source.Block
	// records are the block's columns before any row was rejected.
	records []*column.Vector
}

func (f *feed) newReader() source.Reader {
	return &reader{feed: f, block: source.Block{Columns: column.NewAll(f.wanted), Undeclared: f.undeclared}}
}

func (r *reader) Claim(ctx context.Context) (bool, error) {
	if r.feed.next == nil {
		return false, nil
	}
	defer context.AfterFunc(ctx, r.feed.cancel)()
	p, err, more := r.feed.next()
	if !more || err != nil {
		return false, err
	}
	column.ResetAll(r.block.Columns)
	for i, field := range r.feed.data {
		r.block.Columns[schema.Index(r.feed.wanted, field.Name)].AppendRange(p.Columns[i], 0, p.Rows)
	}
	r.positions = slices.Grow(r.positions[:0], p.Rows)[:p.Rows]
	for row := range r.positions {
		r.positions[row] = p.Position(row)
	}
	r.origin, r.block.Read, r.block.Work = p.origin, p.Rows, p.work
	return true, nil
}

func (r *reader) Decode(context.Context) (*source.Block, error) {
	r.block.Records, r.block.Malformed = r.block.Records[:0], nil
	for row := range int32(r.block.Read) {
		r.block.Records = append(r.block.Records, row)
	}
	for i, field := range r.feed.wanted {
		r.fill(field.Name, r.block.Columns[i], r.block.Read)
	}
	r.records = r.block.RejectNotText(r.feed.wanted)
	return &r.block, nil
}

func (r *reader) Place(row int) source.Position {
	return source.Position{File: r.file, Line: r.positions[row] + 1}
}

func (r *reader) Record(row int) (source.Position, []byte) {
	return r.Place(row), render.AppendJSONRow(nil, r.feed.wanted, r.records, row)
}
