// Package callback is the source that asks a Go program's own code for each batch's rows.
package callback

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/value/column"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

// Reader is the program's part. Package stream describes it.
type Reader interface {
	Schema() *arrow.Schema
	Read(ctx context.Context, after string, emit func(arrow.RecordBatch) error) (next string, err error)
	Close() error
}

const (
	blockRows = 4096
	// longestPosition keeps the checkpoint's records small.
	longestPosition = 64 << 10
)

type callback struct {
	open    func(context.Context) (Reader, error)
	reader  Reader
	columns []schema.Field
	wanted  []schema.Field
	at      position
}

// position is a stored format.
type position struct {
	Position []byte `json:"position"`
	// Rows counts those before it, so that a reject has a place.
	Rows int64 `json:"rows"`
}

// New returns a source that opens its reader when it is first asked for its columns.
func New(open func(context.Context) (Reader, error)) source.Source { return &callback{open: open} }

func (c *callback) Columns(ctx context.Context) (data, metadata []schema.Field, err error) {
	if c.reader, err = c.open(ctx); err != nil {
		return nil, nil, err
	}
	c.columns, err = schema.FromArrow(c.reader.Schema().Fields())
	return c.columns, nil, failure.Permanent(err)
}

func (c *callback) Resume(_ context.Context, from source.Start) error {
	c.wanted = from.Wanted
	if from.Offset == nil {
		return nil
	}
	return failure.Permanent(json.Unmarshal(from.Offset, &c.at))
}

func (c *callback) Plan(ctx context.Context) (*source.Range, error) {
	input := &blocks{source: c, rows: c.at.Rows}
	next, err := c.reader.Read(ctx, string(c.at.Position), input.add)
	switch hasRows := len(input.all) > 0; {
	case err != nil || input.err != nil:
		return nil, cmp.Or(input.err, err)
	case len(next) > longestPosition:
		return nil, failure.Permanentf("the source returned a position of %d bytes, past the limit of 64 KB", len(next))
	case hasRows && next == string(c.at.Position):
		return nil, failure.Permanentf("the source gave rows and returned the position %q that it was given, "+
			"so it would give them for ever; return the position after them", next)
	}
	hasMoved := next != string(c.at.Position)
	c.at = position{[]byte(next), input.rows}
	end, _ := json.Marshal(c.at) // It holds only a number and bytes.
	return &source.Range{
		Empty: len(input.all) == 0, End: end, Pinned: hasMoved,
		NewReader: func() source.Reader { return &reader{input: input} },
	}, nil
}

func (*callback) Committed(context.Context, json.RawMessage) {}

func (c *callback) Close() {
	if c.reader != nil {
		_ = c.reader.Close() // All that it gave is accounted for.
	}
}

// blocks are one range's rows.
type blocks struct {
	source  *callback
	all     []block
	claimed int
	// rows counts the source's up to the last block's end.
	rows int64
	// err stays even if the program drops it.
	err error
}

type block struct {
	columns []*column.Vector
	rows    int
	first   int64
}

func (b *blocks) add(record arrow.RecordBatch) error {
	fields := b.source.columns
	got, err := schema.FromArrow(record.Schema().Fields())
	if err != nil || !schema.StructOf(got...).Equal(schema.StructOf(fields...)) {
		b.err = failure.Permanentf("the source gave rows of %s, and its Schema is %s", record.Schema(),
			schema.DDL(fields))
		return b.err
	}
	lent := column.FromRecord(fields, record)
	rows := int(record.NumRows())
	for start := 0; start < rows; start += blockRows {
		one := block{columns: column.NewAll(fields), rows: min(blockRows, rows-start), first: b.rows + 1}
		for i, v := range one.columns {
			v.AppendRange(lent[i], start, start+one.rows)
			if err := v.CheckValues(); err != nil {
				b.err = failure.Permanent(fmt.Errorf("the source's column %s: %w", fields[i].Name, err))
				return b.err
			}
		}
		b.all, b.rows = append(b.all, one), b.rows+int64(one.rows)
	}
	return nil
}

type reader struct {
	input   *blocks
	current block
}

func (r *reader) Claim(context.Context) (bool, error) {
	if r.input.claimed == len(r.input.all) {
		return false, nil
	}
	r.current = r.input.all[r.input.claimed]
	r.input.claimed++
	return true, nil
}

func (r *reader) Decode(context.Context) (*source.Block, error) {
	own, rows := r.input.source, r.current.rows
	decoded := &source.Block{Columns: source.Project(own.columns, r.current.columns, rows, own.wanted), Read: rows}
	for record := range int32(rows) {
		decoded.Records = append(decoded.Records, record)
	}
	return decoded, nil
}

func (r *reader) Place(record int) source.Position {
	return source.Position{Line: r.current.first + int64(record)}
}

func (r *reader) Record(record int) (source.Position, []byte) {
	return r.Place(record), render.AppendJSONRow(nil, r.input.source.columns, r.current.columns, record)
}
