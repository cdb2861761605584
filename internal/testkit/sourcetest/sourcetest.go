// Package sourcetest reads a source in tests as the driver does in a job.
package sourcetest

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"lakehouse.example/ingest/internal/connector/source"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/value/render"
	"lakehouse.example/ingest/internal/value/schema"
)

const workers = 3

// Opener is a source's Open.
type Opener func(spec.Source, source.Env) (source.Source, error)

// Driver reads batches, and keeps the position between them as a checkpoint would.
// A change to its fields counts from the next Restart.
type Driver struct {
	Settings spec.Source
	// Select names the wanted columns. With none, they are all the data's.
	Select             []string
	Bounded, Unlimited bool
	Zone               *time.Location
	Until              *source.Place
	// Moved holds until a range has been stored, which the first one is even if it is empty.
	Moved bool

	t       testing.TB
	open    Opener
	running source.Source
	wanted  []schema.Field
	offset  json.RawMessage
	seen    []string
	log     lockedBuffer
	// exactly, unless nil, stands in for Select. Each block is also narrowed to each of parts.
	exactly []schema.Field
	parts   [][]schema.Field
}

// New returns a driver for a new job. It opens the source at the first batch.
func New(t testing.TB, open Opener, settings spec.Source) *Driver {
	d := &Driver{Settings: settings, Zone: time.UTC, t: t, open: open}
	t.Cleanup(d.Restart)
	return d
}

// Batch is a range and all that was read from it.
type Batch struct {
	*source.Range
	// Rows are lines of JSON, in source order.
	Rows             []string
	Rejects          []Reject
	Read, Tombstones int
	// WorkDone adds up the Work of the blocks.
	WorkDone int64
	// Undeclared has each name that a block reported, once.
	Undeclared []string

	narrowed []Batch
}

func (b *Batch) add(block *Batch) {
	b.Rows, b.Rejects = append(b.Rows, block.Rows...), append(b.Rejects, block.Rejects...)
	b.Undeclared = slices.Compact(slices.Sorted(slices.Values(append(b.Undeclared, block.Undeclared...))))
	b.Read += block.Read
	b.Tombstones += block.Tombstones
	b.WorkDone += block.WorkDone
	for i := range block.narrowed {
		b.narrowed[i].add(&block.narrowed[i])
	}
}

// Reject is a malformed record.
type Reject struct {
	source.Position
	Record, Detail string
}

// Restart closes the source, so that the next batch opens and resumes it anew.
func (d *Driver) Restart() {
	if d.running != nil {
		d.running.Close()
		d.running = nil
	}
}

// ResumeFrom makes the next batch go on from a position as a checkpoint holds it.
func (d *Driver) ResumeFrom(position string) {
	d.Restart()
	d.offset = json.RawMessage(position)
}

// Log returns what the source has logged.
func (d *Driver) Log() string {
	d.log.Lock()
	defer d.log.Unlock()
	return d.log.text.String()
}

// Columns opens the source, and returns the wanted columns.
func (d *Driver) Columns() ([]schema.Field, error) {
	if d.running != nil {
		return d.wanted, nil
	}
	opened, err := d.open(d.Settings, source.Env{Zone: d.Zone, Log: slog.New(slog.NewTextHandler(&d.log, nil))})
	if err != nil {
		return nil, err
	}
	if err := d.resume(opened); err != nil {
		opened.Close()
		return nil, err
	}
	d.running = opened
	return d.wanted, nil
}

func (d *Driver) resume(opened source.Source) error {
	data, metadata, err := opened.Columns(d.t.Context())
	if err != nil {
		return err
	}
	d.wanted = data
	if d.Select != nil {
		all := slices.Concat(data, metadata)
		d.wanted = nil
		for _, name := range d.Select {
			d.wanted = append(d.wanted, all[schema.Index(all, name)])
		}
	}
	if d.exactly != nil {
		d.wanted = d.exactly
	}
	return opened.Resume(d.t.Context(), source.Start{
		Offset: d.offset, Seen: d.seen, Wanted: d.wanted, Bounded: d.Bounded, Unlimited: d.Unlimited,
		Until: d.Until, Moved: d.Moved,
	})
}

// Plan plans a range, for a test that acts before it is read.
func (d *Driver) Plan() (*source.Range, error) {
	if _, err := d.Columns(); err != nil {
		return nil, err
	}
	planned, err := d.running.Plan(d.t.Context())
	if err != nil {
		d.Restart()
	}
	return planned, err
}

// Read reads a range on several workers, and commits it.
func (d *Driver) Read(planned *source.Range) (Batch, error) {
	blocks, err := d.readBlocks(planned)
	if planned.Release != nil {
		planned.Release()
	}
	if err != nil {
		d.Restart()
		return Batch{}, err
	}
	whole := Batch{Range: planned, narrowed: make([]Batch, len(d.parts))}
	for _, block := range blocks {
		whole.add(block)
	}
	counted := len(whole.Rows) + len(whole.Rejects) + whole.Tombstones
	if counted != whole.Read {
		d.t.Errorf("%d records were read, and %d are accounted for", whole.Read, counted)
	}
	workIsWrong := planned.Work <= 0 || whole.WorkDone <= 0 || whole.WorkDone > planned.Work
	if whole.Read > 0 && workIsWrong || (planned.WorkAfter > 0) != (planned.Backlog > 0) {
		d.t.Errorf("blocks did %d of the range's work of %d, and a backlog of %d is work of %d",
			whole.WorkDone, planned.Work, planned.Backlog, planned.WorkAfter)
	}
	if !planned.Empty || planned.Pinned || d.Moved {
		d.Moved = false
		d.offset, d.seen = planned.End, append(d.seen, planned.Seen...)
		d.running.Committed(d.t.Context(), planned.End)
	}
	return whole, nil
}

func (d *Driver) readBlocks(planned *source.Range) (blocks []*Batch, err error) {
	if planned.Empty {
		return nil, nil
	}
	var claiming sync.Mutex
	group, ctx := errgroup.WithContext(d.t.Context())
	for range workers {
		reader := planned.NewReader()
		group.Go(func() error {
			for {
				block := &Batch{}
				claiming.Lock()
				more, err := reader.Claim(ctx)
				blocks = append(blocks, block)
				claiming.Unlock()
				if !more || err != nil {
					return err
				}
				if err := d.decode(ctx, reader, block); err != nil {
					return err
				}
			}
		})
	}
	err = group.Wait()
	return blocks, err
}

func (d *Driver) decode(ctx context.Context, reader source.Reader, into *Batch) error {
	block, err := reader.Decode(ctx)
	if err != nil {
		return err
	}
	into.narrowed, err = d.narrow(ctx, reader)
	d.collect(reader, d.wanted, block, into)
	return err
}

func (d *Driver) collect(reader source.Reader, wanted []schema.Field, block *source.Block, into *Batch) {
	for i, v := range block.Columns {
		if v.Len != len(block.Records) {
			d.t.Errorf("column %s has %d rows, and its block %d", wanted[i].Name, v.Len, len(block.Records))
		}
	}
	into.Read, into.Tombstones, into.WorkDone = block.Read, block.Tombstones, block.Work
	into.Undeclared = slices.Clone(block.Undeclared)
	for row := range block.Records {
		into.Rows = append(into.Rows, string(render.AppendJSONRow(nil, wanted, block.Columns, row)))
	}
	for _, malformed := range block.Malformed {
		position, record := reader.Record(malformed.Record)
		into.Rejects = append(into.Rejects, Reject{position, string(record), malformed.Detail})
	}
}

// Try plans and reads the next batch.
func (d *Driver) Try() (Batch, error) {
	planned, err := d.Plan()
	if err != nil {
		return Batch{}, err
	}
	return d.Read(planned)
}

// Next is Try for a batch that must not fail.
func (d *Driver) Next() Batch {
	d.t.Helper()
	batch, err := d.Try()
	if err != nil {
		d.t.Fatal(err)
	}
	return batch
}

// Want reads the next batch, which must hold exactly these rows and no malformed record.
func (d *Driver) Want(rows ...string) Batch {
	d.t.Helper()
	batch := d.Next()
	diff := cmp.Diff(rows, batch.Rows, cmpopts.EquateEmpty())
	if diff != "" || len(batch.Rejects) > 0 {
		d.t.Errorf("rows (-want +got):\n%.2000s\nrejects: %.200v", diff, batch.Rejects[:min(3, len(batch.Rejects))])
	}
	return batch
}

// Refuses checks that the next batch needs a person, with a message that holds each of mentions.
func (d *Driver) Refuses(mentions ...string) {
	d.t.Helper()
	_, err := d.Try()
	if !failure.IsPermanent(err) {
		d.t.Fatalf("the error is %v, want a permanent one", err)
	}
	Mentions(d.t, err.Error(), mentions...)
}

// Mentions checks that text holds each of mentions.
func Mentions(t testing.TB, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q is not in: %s", mention, text)
		}
	}
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}
